"""Recursive least squares in square-root form (Gentleman's Givens rotations), in float64.

The usual recursion on P = inv(H'H) squares H's condition number; this one keeps a triangular
factor of H itself. A sample is its targets followed by its features. Row i of `factor` belongs to
feature i: with k targets, its first k + i values are the multipliers and the next is the scale.
Features are eliminated last first, so that a new one joins without touching the others.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels.jit import bulk_kernel, inline, kernel

Doubles = NDArray[np.float64]

_NEGLIGIBLE = 1e-100  # keeps products clear of denormals


@inline
def add_sample(
    factor: Doubles, count: int, sample: Doubles, weight: float, forgetting: float, ridge: float
) -> None:
    """Take in a sample with `count` features, using it up. No scale falls below `ridge`."""
    targets = factor.shape[1] - len(factor)
    for i in range(count - 1, -1, -1):
        row, length = factor[i], targets + i
        value, before = sample[length], max(row[length] * forgetting, ridge)
        pull = weight * value
        gained = pull * value
        if not gained > _NEGLIGIBLE:
            row[length] = before
            continue
        row[length] = before + gained
        keep, take = before / (before + gained), pull / (before + gained)
        weight *= keep
        for j in range(np.uint64(length)):
            old, new = row[j], sample[j]
            sample[j] = new - value * old
            row[j] = keep * old + take * new
        for j in range(np.uint64(targets)):  # a target that stays 0 would decay to denormals
            row[j] = row[j] if abs(row[j]) > _NEGLIGIBLE else 0.0


@bulk_kernel
def add_samples(
    factor: Doubles, samples: Doubles, weights: Doubles, forgetting: float, ridge: float
) -> None:
    """Take in samples whose features stop at the first NaN."""
    targets = factor.shape[1] - len(factor)
    for i in range(len(samples)):
        count = len(factor)
        while math.isnan(samples[i, targets + count - 1]):
            count -= 1
        add_sample(factor, count, samples[i], weights[i], forgetting, ridge)


@kernel
def solve(factor: Doubles, out: Doubles) -> None:
    """The least-squares weights, as `out[feature, target]`, by substitution."""
    count, targets = out.shape
    for i in range(count):
        for target in range(targets):
            out[i, target] = factor[i, target]
        for j in range(i):
            multiplier = factor[i, targets + j]
            for target in range(targets):
                out[i, target] -= multiplier * out[j, target]
