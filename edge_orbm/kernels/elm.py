"""The online sequential extreme learning machine: fixed random neurons, least squares on top."""

import math

import numpy as np

from edge_orbm.kernels.jit import bulk_kernel, inline, kernel
from edge_orbm.kernels.least_squares import Doubles, add_sample

# Rows of `inputs`. The last is scratch.
MEAN, SEEN, RAW = range(INPUT_ROWS := 3)
# Places in `book`.
SAMPLES, FORGETTING, RIDGE = range(BOOK_SIZE := 3)
LARGEST = float(np.finfo(np.float32).max)  # beyond it a value is missing, as in every other model
SATURATED = 60.0


@inline
def _learn(
    neurons: Doubles, inputs: Doubles, factor: Doubles, book: Doubles, sample: Doubles
) -> None:
    count = len(factor)
    targets = len(sample) - count
    for target in range(targets):
        if not abs(sample[target]) <= LARGEST:
            return
    h = sample[targets:]
    for j in range(count):
        h[j] = neurons[-1, j]
    for i in range(inputs.shape[1]):
        value = inputs[RAW, i]
        if abs(value) <= LARGEST:
            inputs[SEEN, i] += 1
            inputs[MEAN, i] += (value - inputs[MEAN, i]) / inputs[SEEN, i]
        else:
            value = inputs[MEAN, i]
        for j in range(count):
            h[j] += value * neurons[i, j]
    for j in range(count):
        h[j] = 1 / (1 + math.exp(min(-h[j], SATURATED)))
    add_sample(factor, count, sample, 1.0, book[FORGETTING], book[RIDGE])
    book[SAMPLES] += 1


@kernel
def learn_row(
    neurons: Doubles, inputs: Doubles, factor: Doubles, book: Doubles, sample: Doubles
) -> None:
    """Learn from RAW and the targets at the start of `sample`, unless a target is missing.

    `neurons[input, neuron]` has the biases as its last row.
    """
    _learn(neurons, inputs, factor, book, sample)


@bulk_kernel
def learn_rows(
    neurons: Doubles,
    inputs: Doubles,
    factor: Doubles,
    book: Doubles,
    sample: Doubles,
    data: tuple[Doubles, Doubles],
) -> None:
    rows, targets = data
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            inputs[RAW, j] = rows[i, j]
        for j in range(targets.shape[1]):
            sample[j] = targets[i, j]
        _learn(neurons, inputs, factor, book, sample)
