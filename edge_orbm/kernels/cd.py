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

    The next four neurons are fetched meanwhile, so that the wait for them is spent on arithmetic.
    """
    h, x, h_model, x_model = contrast
    for j in range(start, stop, 4):
        up = (rate * h[j], rate * h[j + 1], rate * h[j + 2], rate * h[j + 3])
        down = (
            rate * h_model[j],
            rate * h_model[j + 1],
            rate * h_model[j + 2],
            rate * h_model[j + 3],
        )
        first = second = third = fourth = fill(0)
        for c in blocks(weights.shape[1]):
            for ahead in range(4, 8):
                prefetch(weights, j + ahead, c)
            data, model, values = x[c], x_model[c], following[c]
            first += _move(weights, j, c, data * up[0], model * down[0]) * values
            second += _move(weights, j + 1, c, data * up[1], model * down[1]) * values
            third += _move(weights, j + 2, c, data * up[2], model * down[2]) * values
            fourth += _move(weights, j + 3, c, data * up[3], model * down[3]) * values
        out[j], out[j + 1] = total(first), total(second)
        out[j + 2], out[j + 3] = total(third), total(fourth)


@inline
def _move(weights: Floats, j: int, c: Any, up: Any, down: Any) -> Any:
    weights[j, c] = moved = weights[j, c] + up - down
    return moved
