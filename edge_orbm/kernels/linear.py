"""Products with `weights[neuron, channel]`, of which the first `count` neurons exist.

Both axes are padded to whole blocks. Weights are zero in the padding and past `count`.
"""

from typing import Any

from edge_orbm.kernels.jit import Floats, inline
from edge_orbm.kernels.lanes import blocks, fill, total


@inline
def dot(a: Floats, b: Floats, length: int) -> Any:
    products = fill(0)
    for c in blocks(length):
        products += a[c] * b[c]
    return total(products)


@inline
def project_range(weights: Floats, start: int, stop: int, x: Floats, out: Floats) -> None:
    """out[start:stop] = weights[start:stop] @ x, rounded up to a multiple of four neurons."""
    for j in range(start, stop, 4):  # four sums at once hide the latency of each
        first = second = third = fourth = fill(0)
        for c in blocks(weights.shape[1]):
            values = x[c]
            first += weights[j, c] * values
            second += weights[j + 1, c] * values
            third += weights[j + 2, c] * values
            fourth += weights[j + 3, c] * values
        out[j], out[j + 1] = total(first), total(second)
        out[j + 2], out[j + 3] = total(third), total(fourth)


@inline
def project(weights: Floats, count: int, x: Floats, out: Floats) -> None:
    """out = weights @ x"""
    project_range(weights, 0, count, x, out)


@inline
def add_combination(weights: Floats, start: int, stop: int, h: Floats, out: Floats) -> None:
    """out += h[start:stop] @ weights[start:stop], rounded up to a multiple of four neurons."""
    for j in range(start, stop, 4):
        first, second, third, fourth = h[j], h[j + 1], h[j + 2], h[j + 3]
        for c in blocks(weights.shape[1]):
            pair = weights[j, c] * first + weights[j + 1, c] * second
            out[c] += pair + weights[j + 2, c] * third + weights[j + 3, c] * fourth


@inline
def combine(weights: Floats, count: int, h: Floats, out: Floats) -> None:
    """out = h @ weights"""
    for c in blocks(weights.shape[1]):
        out[c] = fill(0)
    add_combination(weights, 0, count, h, out)


@inline
def add_outer(weights: Floats, count: int, h: Floats, x: Floats) -> None:
    """weights += outer(h, x)"""
    for j in range(count):
        gain = h[j]
        for c in blocks(weights.shape[1]):
            weights[j, c] += x[c] * gain
