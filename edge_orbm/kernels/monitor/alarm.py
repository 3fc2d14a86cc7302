"""From a raw score to a verdict, and from verdicts to an alarm."""

import numpy as np

from edge_orbm.kernels.jit import Floats, inline
from edge_orbm.kernels.lanes import blocks, fill, largest, maximum, positions, where
from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.kernels.monitor.layout import Scalars


@inline
def conclude(s: Scalars, t: Floats, raw: float) -> None:
    """Set SCORE and TOP. A stuck sensor is an alarm by itself, and outweighs the others."""
    worst = stuck = fill(0)
    for c in blocks(t.shape[1]):
        worst = maximum(worst, t[at.BLAME, c])
        stuck = where(t[at.STATUS, c] == at.STUCK, 1, stuck)
    most = largest(worst)
    s[at.SCORE] = np.float32(
        raw * s[at.SENSITIVITY] / s[at.THRESHOLD] + largest(stuck) * tuning.STUCK_SCORE
    )
    if largest(stuck) > 0:
        most = np.float32(most * 2 + tuning.STUCK_BLAME)
        for c in blocks(t.shape[1]):
            t[at.BLAME, c] = where(t[at.STATUS, c] == at.STUCK, most, t[at.BLAME, c])
    first = fill(-np.inf)
    for c in blocks(t.shape[1]):
        first = maximum(first, where(t[at.BLAME, c] == most, -positions(c), -np.inf))
    s[at.TOP] = -largest(first)


@inline
def latch(s: Scalars) -> None:
    """Raise after a few rows over the threshold, and clear after more rows well under it."""
    if s[at.RAISED]:
        speaks, needed = s[at.SCORE] < tuning.CLEAR_BELOW, tuning.CLEAR_AFTER
    else:
        speaks, needed = s[at.SCORE] > 1, tuning.RAISE_AFTER
    s[at.STREAK] = s[at.STREAK] + 1 if speaks else 0
    if s[at.STREAK] >= needed:
        s[at.RAISED], s[at.STREAK] = 1 - s[at.RAISED], 0
