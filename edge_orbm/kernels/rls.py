"""The recursive least-squares rule, sample by sample (Yang's PAST subspace tracker).

`covariance` is P: square, padded to whole blocks, and zero past the neurons that exist.
"""

from typing import Any

import numpy as np

from edge_orbm.kernels.jit import Floats, inline
from edge_orbm.kernels.lanes import blocks, fill
from edge_orbm.kernels.linear import dot

# Shortens each step by a little more than float32's rounding, so that P stays positive definite.
_MARGIN = np.float32(1 + 1e-5)


@inline
def apply_covariance(covariance: Floats, count: int, h: Floats, out: Floats) -> Any:
    """out = P @ h. Returns h @ P @ h."""
    for c in blocks(count):
        even = odd = fill(0)
        for j in range(0, count, 2):
            even += covariance[j, c] * h[j]
            odd += covariance[j + 1, c] * h[j + 1]
        out[c] = even + odd
    return dot(h, out, count)


@inline
def step_covariance(
    covariance: Floats, count: int, gain: Floats, leverage: float, forgetting: float, ceiling: float
) -> None:
    """Take in one sample, given what `apply_covariance` made of it, and turn P @ h into the gain.

    P stays exactly symmetric, and no diagonal element stays above `ceiling`.
    """
    if not 0 <= leverage < np.inf:  # rounding has spoilt P: keep its scale and skip the sample
        _keep_diagonal(covariance, count, ceiling)
        for c in blocks(count):
            gain[c] = fill(0)
        return
    root = np.float32(1) / np.sqrt(np.float32(forgetting) + np.float32(leverage) * _MARGIN)
    growth = np.float32(1) / np.float32(forgetting)
    for j in range(count):
        own = gain[j] * root
        for c in blocks(count):
            covariance[j, c] = (covariance[j, c] - (gain[c] * root) * own) * growth
    for c in blocks(count):
        gain[c] *= root * root
    for j in range(count):
        if covariance[j, j] > ceiling:  # flat input: forgetting alone would grow it for ever
            for other in range(count):
                covariance[j, other] *= np.float32(0.5)
                covariance[other, j] *= np.float32(0.5)


@inline
def _keep_diagonal(covariance: Floats, count: int, ceiling: float) -> None:
    for j in range(count):
        size = abs(covariance[j, j])
        for c in blocks(count):
            covariance[j, c] = fill(0)
        covariance[j, j] = size if 0 < size < ceiling else ceiling


@inline
def grow_from_residual(
    weights: Floats, covariance: Floats, count: int, residual: Floats, ceiling: float
) -> Any:
    """Point neuron `count` along a residual that is not zero. Returns the residual's length."""
    energy = dot(residual, residual, weights.shape[1])
    length = np.sqrt(energy)
    for c in blocks(weights.shape[1]):
        weights[count, c] = residual[c] / length
    covariance[count, count] = min(1 / energy, ceiling)
    return length
