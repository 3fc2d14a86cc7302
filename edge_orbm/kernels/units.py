"""Stochastic sigmoid units, a block at a time."""

import math
from typing import Any

import numpy as np

from edge_orbm.kernels.jit import inline
from edge_orbm.kernels.lanes import maximum, minimum, power_of_two, rint, scramble

_LOG2_E = math.log2(math.e)
_SATURATED = 40.0  # in powers of two; stops short of denormal products
# 2**f for f in [-1/2, 1/2], to 2e-7: Chebyshev interpolation of degree five.
_C0, _C1, _C2, _C3, _C4, _C5 = (
    1.0000001,
    0.69314719,
    0.24022107,
    0.055503571,
    0.0096760319,
    0.0013390863,
)


@inline
def sigmoid(z: Any) -> Any:
    power = minimum(maximum(z * -_LOG2_E, -_SATURATED), _SATURATED)
    whole = rint(power)
    f = power - whole
    square = f * f
    fraction = (_C0 + _C1 * f) + square * ((_C2 + _C3 * f) + square * (_C4 + _C5 * f))
    return 1 / (1 + fraction * power_of_two(whole))


@inline
def uniform(seed: int, counter: int) -> Any:
    """A block of random numbers in [0, 1) that depends on nothing but its two arguments."""
    # SplitMix64, with a stream for each seed.
    key = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    key += np.uint64(seed) * np.uint64(0xD1B54A32D192ED03)
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return scramble(key ^ (key >> np.uint64(31)))
