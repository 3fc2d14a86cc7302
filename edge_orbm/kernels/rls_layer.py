"""A growing linear layer that learns by recursive least squares.

P is kept in `hidden`, in the rows after those that every layer has. All zero, it has been reset.
"""

from edge_orbm.kernels import layer
from edge_orbm.kernels.jit import Floats, bulk_kernel, inline, kernel
from edge_orbm.kernels.lanes import blocks, where
from edge_orbm.kernels.layer import ACTIVE, DRAWN, INPUT, MODEL, RAW, Book
from edge_orbm.kernels.linear import add_outer, combine, dot, project
from edge_orbm.kernels.rls import apply_covariance, grow_from_residual, step_covariance

CEILING = 1e8  # on P's diagonal
_ROUNDING = 1e-10  # a residual with less than this share of a sample's energy is only rounding


@inline
def _learn(weights: Floats, visible: Floats, hidden: Floats, book: Book, adapt: bool) -> int:
    x, residual, h, gain = visible[INPUT], visible[layer.RESIDUAL], hidden[ACTIVE], hidden[DRAWN]
    covariance, count = hidden[layer.HIDDEN_ROWS :], int(book[layer.COUNT])
    if not layer.impute(visible[RAW], visible[layer.MEAN], x, layer.RLS_RANGE):
        return layer.REFUSED
    project(weights, count, x, h)
    combine(weights, count, h, visible[MODEL])
    for c in blocks(len(x)):
        is_present = layer.is_finite(visible[RAW, c])
        residual[c] = layer.flushed(where(is_present, x[c] - visible[MODEL, c], 0))
    unexplained = dot(residual, residual, len(x))
    has_residual = unexplained > dot(x, x, len(x)) * _ROUNDING
    action = layer.decide(book, layer.measure(visible), has_residual)
    if adapt and has_residual and covariance[0, 0] == 0:  # after a reset, trust what fits well
        for j in range(count):
            covariance[j, j] = min(1 / unexplained, CEILING)
    if action == layer.ADDED:  # the new neuron explains all that was left, so nothing else moves
        h[count] = grow_from_residual(weights, covariance, count, residual, CEILING)
    elif action == layer.ADAPTED and adapt:
        leverage = apply_covariance(covariance, count, h, gain)
        step_covariance(covariance, count, gain, leverage, book[layer.FORGETTING], CEILING)
        add_outer(weights, count, gain, residual)
    return action


@kernel
def learn_row(weights: Floats, visible: Floats, hidden: Floats, book: Book) -> int:
    """Learn from the sample in RAW, and return what became of it."""
    return _learn(weights, visible, hidden, book, True)


@bulk_kernel
def learn_rows(
    weights: Floats,
    visible: Floats,
    hidden: Floats,
    book: Book,
    adapt: bool,
    rows: Floats,
    results: layer.Results,
) -> None:
    """`learn_row` for each of `rows`, which must be in range. Without `adapt` it only grows."""
    for i in range(len(rows)):
        layer.copy_row(rows[i], visible[RAW], rows.shape[1])
        layer.report(hidden, book, _learn(weights, visible, hidden, book, adapt), results, i)
