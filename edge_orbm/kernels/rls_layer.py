"""A growing linear layer that learns by recursive least squares.

P is kept in `hidden`, in the rows after those that every layer has. All zero, it has been reset.
"""

import numpy as np
from numpy.typing import NDArray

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
    x, residual, h, gain = visible[INPUT], visible[layer.CHAIN], hidden[ACTIVE], hidden[DRAWN]
    covariance, count = hidden[layer.HIDDEN_ROWS :], int(book[layer.COUNT])
    if not layer.impute(visible[RAW], visible[layer.MEAN], x, layer.RLS_RANGE):
        return layer.REFUSED
    project(weights, count, x, h)
    combine(weights, count, h, visible[MODEL])
    for c in blocks(len(x)):
        is_present = layer.is_finite(visible[RAW, c])
        residual[c] = layer.flushed(where(is_present, x[c] - visible[MODEL, c], 0))
    energy = dot(x, x, len(x))
    can_grow = dot(residual, residual, len(x)) > energy * _ROUNDING
    action = layer.decide(book, layer.measure(visible), can_grow)
    if adapt and covariance[0, 0] == 0 and energy > 0:  # after a reset, start at the data's scale
        for j in range(count):
            covariance[j, j] = min(1 / energy, CEILING)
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
    results: tuple[NDArray[np.int8], Floats, Floats],
) -> None:
    """Learn from each row. Without `adapt` the layer only grows."""
    actions, errors, features = results
    for i in range(len(rows)):
        layer.copy_row(rows[i], visible[RAW], rows.shape[1])
        actions[i] = _learn(weights, visible, hidden, book, adapt)
        errors[i] = book[layer.ERROR]
        if features.shape[1]:
            layer.report(hidden, book, features[i])
