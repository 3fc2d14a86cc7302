"""The contrastive-divergence rule."""

from typing import Any

import numpy as np

from edge_orbm.kernels.jit import Floats, inline
from edge_orbm.kernels.lanes import blocks, fill, total
from edge_orbm.kernels.prefetch import prefetch


@inline
def add_contrast(
    weights: Floats,
    start: int,
    stop: int,
    rate: np.float32,
    h: Floats,
    x: Floats,
    h_model: Floats,
    x_model: Floats,
) -> None:
    """weights[start:stop] += rate * (outer(h, x) - outer(h_model, x_model))

    An odd range takes one more neuron with it, whose `h` and `h_model` must be zero.
    """
    for j in range(start, stop, 2):
        up, down = rate * h[j], rate * h_model[j]
        next_up, next_down = rate * h[j + 1], rate * h_model[j + 1]
        for c in blocks(weights.shape[1]):
            data, model = x[c], x_model[c]
            _move(weights, j, c, data * up, model * down)
            _move(weights, j + 1, c, data * next_up, model * next_down)


@inline
def add_contrast_and_project(
    weights: Floats,
    start: int,
    stop: int,
    rate: np.float32,
    contrast: tuple[Floats, Floats, Floats, Floats],
    following: Floats,
    out: Floats,
) -> None:
    """`add_contrast`, then `project_range` of `following`, with one visit to each weight.

    It takes two neurons at a time, since four would not fit in AVX2's registers. Later ones are
    fetched meanwhile, so that the wait for them is spent on arithmetic.
    """
    h, x, h_model, x_model = contrast
    for j in range(start, stop, 2):
        up, down = rate * h[j], rate * h_model[j]
        next_up, next_down = rate * h[j + 1], rate * h_model[j + 1]
        first = second = fill(0)
        for c in blocks(weights.shape[1]):
            prefetch(weights, j + 4, c)
            prefetch(weights, j + 5, c)
            data, model, values = x[c], x_model[c], following[c]
            first += _move(weights, j, c, data * up, model * down) * values
            second += _move(weights, j + 1, c, data * next_up, model * next_down) * values
        out[j], out[j + 1] = total(first), total(second)


@inline
def _move(weights: Floats, j: int, c: Any, up: Any, down: Any) -> Any:
    weights[j, c] = moved = weights[j, c] + up - down
    return moved
