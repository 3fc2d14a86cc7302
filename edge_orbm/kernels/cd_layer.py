"""A growing layer that learns by contrastive divergence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels import layer
from edge_orbm.kernels.cd import add_contrast
from edge_orbm.kernels.jit import Floats, bulk_kernel, inline, kernel
from edge_orbm.kernels.lanes import LANES, block, blocks, where
from edge_orbm.kernels.layer import ACTIVE, BIAS, CHAIN, DRAWN, INPUT, MODEL, RAW, Book
from edge_orbm.kernels.linear import add_combination, project_range
from edge_orbm.kernels.units import sigmoid, uniform

# What a new neuron's weights are a multiple of.
STARTS = ("input", "residual", "random")
_FROM_INPUT, _FROM_RESIDUAL = 0, 1
# The bias of a neuron that does not exist yet, which tells it from one that does.
UNBORN = -np.inf


@inline
def _draw(book: Book) -> Any:
    book[layer.DRAWS] += 1
    return uniform(int(book[layer.SEED]), int(book[layer.DRAWS]))


@inline
def _activate(weights: Floats, bias: Floats, start: int, stop: int, x: Floats, h: Floats) -> Any:
    """The probabilities of one block of neurons, with `h` as scratch."""
    project_range(weights, start, stop, x, h)
    n = block(start)
    return where(bias[n] > UNBORN, sigmoid(h[n] + bias[n]), 0)


@inline
def _gibbs_step(weights: Floats, visible: Floats, hidden: Floats, book: Book, source: int) -> None:
    """Draw the neurons from a row of `visible`, and put the mean of what they generate in MODEL."""
    count = int(book[layer.COUNT])
    for c in blocks(visible.shape[1]):
        visible[MODEL, c] = visible[BIAS, c]
    for start in range(0, count, LANES):  # up and down a block at a time, while it is in cache
        stop, n = min(start + LANES, count), block(start)
        chance = _activate(weights, hidden[BIAS], start, stop, visible[source], hidden[DRAWN])
        if source == INPUT:
            hidden[ACTIVE, n] = chance
        hidden[DRAWN, n] = where(_draw(book) < chance, 1, 0)
        add_combination(weights, start, stop, hidden[DRAWN], visible[MODEL])
    for c in blocks(visible.shape[1]):  # a missing value stays at its stand-in
        is_present = layer.is_finite(visible[RAW, c])
        visible[MODEL, c] = where(is_present, sigmoid(visible[MODEL, c]), visible[INPUT, c])


@inline
def _grow(weights: Floats, visible: Floats, hidden: Floats, book: Book) -> None:
    new = int(book[layer.COUNT]) - 1
    hidden[BIAS, new] = 0
    for c in blocks(visible.shape[1]):
        if book[layer.START] == _FROM_INPUT:
            direction = visible[INPUT, c]
        elif book[layer.START] == _FROM_RESIDUAL:
            direction = visible[INPUT, c] - visible[MODEL, c]
        else:
            direction = _draw(book) * 2 - 1
        is_present = layer.is_finite(visible[RAW, c])
        weights[new, c] = where(is_present, direction * book[layer.START_SCALE], 0)


@inline
def _adapt(weights: Floats, visible: Floats, hidden: Floats, book: Book, into: Any) -> None:
    into_weights, into_visible, into_hidden = into
    count, rate = int(book[layer.COUNT]), np.float32(book[layer.RATE])
    x, x_model, h, h_model = visible[INPUT], visible[MODEL], hidden[ACTIVE], hidden[DRAWN]
    # Backwards, because the blocks that the Gibbs step used last are still in cache.
    for start in range((count - 1) // LANES * LANES, -1, -LANES):
        stop, n = min(start + LANES, count), block(start)
        h_model[n] = _activate(weights, hidden[BIAS], start, stop, x_model, h_model)
        add_contrast(into_weights, start, stop, rate, h, x, h_model, x_model)
        into_hidden[n] += (h[n] - h_model[n]) * rate
    for c in blocks(len(x)):
        into_visible[c] += (x[c] - x_model[c]) * rate


@inline
def _learn(weights: Floats, visible: Floats, hidden: Floats, book: Book, into: Any) -> int:
    if not layer.impute(visible[RAW], visible[layer.MEAN], visible[INPUT], layer.CD_RANGE):
        return layer.REFUSED
    _gibbs_step(weights, visible, hidden, book, INPUT)
    action = layer.decide(book, layer.measure(visible), True)
    if action == layer.IGNORED:
        return action
    if action == layer.ADDED:
        _grow(weights, visible, hidden, book)
    # A new neuron starts the chain again, so that it takes part.
    for step in range(0 if action == layer.ADDED else 1, int(book[layer.GIBBS_STEPS])):
        for c in blocks(visible.shape[1]):
            visible[CHAIN, c] = visible[MODEL, c]
        _gibbs_step(weights, visible, hidden, book, CHAIN if step else INPUT)
    _adapt(weights, visible, hidden, book, into)
    return action


@kernel
def learn_row(weights: Floats, visible: Floats, hidden: Floats, book: Book) -> int:
    """Learn from the sample in RAW, and return what became of it."""
    return _learn(weights, visible, hidden, book, (weights, visible[BIAS], hidden[BIAS]))


@bulk_kernel
def learn_rows(
    weights: Floats,
    visible: Floats,
    hidden: Floats,
    book: Book,
    into: tuple[Floats, Floats, Floats],
    rows: Floats,
    results: tuple[NDArray[np.int8], Floats, Floats],
) -> None:
    """Learn from each row, adding the changes of the weights and of both biases to `into`."""
    actions, errors, features = results
    for i in range(len(rows)):
        layer.copy_row(rows[i], visible[RAW], rows.shape[1])
        actions[i] = _learn(weights, visible, hidden, book, into)
        errors[i] = book[layer.ERROR]
        if features.shape[1]:
            layer.report(hidden, book, features[i])
