"""Sensors that repeat one value for far longer than they ever did."""

import numpy as np

from edge_orbm.kernels.jit import Floats, inline
from edge_orbm.kernels.lanes import blocks, fill, largest, maximum, where
from edge_orbm.kernels.layer import is_finite
from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.kernels.monitor.layout import Scalars


@inline
def count_repeats(s: Scalars, t: Floats) -> None:
    """Update RUN and STILL, and give each channel its STATUS."""
    changed = fill(0)
    for c in blocks(t.shape[1]):
        x = t[at.X, c]
        changed = where(is_finite(x) & ~(x == t[at.PREVIOUS, c]), 1, changed)
    still = largest(changed) == 0
    s[at.STILL] = s[at.STILL] + 1 if still else 0
    # On a machine that is known to stand still at times, standing still sticks no sensor.
    tick = 0.0 if still and s[at.PARKS] else 1.0
    for c in blocks(t.shape[1]):
        x = t[at.X, c]
        present = is_finite(x)
        longer = t[at.RUN, c] + (1 - t[at.HELD, c]) * tick
        run = where(present, where(x == t[at.PREVIOUS, c], longer, 0), t[at.RUN, c])
        t[at.RUN, c], t[at.HELD, c] = run, fill(0)
        t[at.JUMP, c] = abs(x - t[at.PREVIOUS, c])
        t[at.PREVIOUS, c] = where(present, x, t[at.PREVIOUS, c])
        stuck = (run > t[at.STUCK_AFTER, c]) & ~(x == t[at.REST, c])
        # A known dropout is a missing value, unless it lasts: then it may be the truth.
        known = (x == t[at.SENTINEL, c]) & (t[at.VOTES, c] >= tuning.SENTINEL_VOTES)
        present = present & ~(known & ((run < tuning.STUCK_MARGIN) | ~is_finite(t[at.VOTES, c])))
        t[at.STATUS, c] = where(present, where(stuck, at.STUCK, at.FINE), at.MISSING)


@inline
def learn_repeats(s: Scalars, t: Floats) -> None:
    """Learn how long each channel stays put, apart from at its resting value, such as zero."""
    if s[at.STILL] >= tuning.STUCK_MARGIN:
        s[at.PARKS] = 1
    for c in blocks(t.shape[1]):
        x, run, record = t[at.PREVIOUS, c], t[at.RUN, c], t[at.REST_RUN, c]
        elsewhere = where(x == t[at.REST, c], 0, where(run > record, record, run))
        longest = maximum(t[at.LONGEST_RUN, c], elsewhere)
        t[at.LONGEST_RUN, c] = longest
        t[at.REST, c] = where(run > record, x, t[at.REST, c])
        t[at.REST_RUN, c] = maximum(run, record)
        limit = longest * tuning.STUCK_FACTOR + tuning.STUCK_MARGIN
        # Only a channel that changes often shows how long it can stay put.
        lively = (t[at.RISES, c] + t[at.FALLS, c] > limit * 4) & (t[at.USED, c] > 0)
        t[at.STUCK_AFTER, c] = where(lively, limit, np.inf)
        t[at.STATUS, c] = where(t[at.STATUS, c] == at.STUCK, at.FINE, t[at.STATUS, c])
