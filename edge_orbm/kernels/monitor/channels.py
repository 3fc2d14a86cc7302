"""What is learned of each channel by itself: its scale, its dropouts and whether it counts."""

import math
from typing import Any

import numpy as np

from edge_orbm.kernels.jit import Floats, inline, routine
from edge_orbm.kernels.lanes import blocks, fill, largest, maximum, minimum, sqrt, where
from edge_orbm.kernels.layer import is_finite
from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.kernels.monitor.layout import Scalars
from edge_orbm.kernels.monitor.network import tend

_LEAST_GAIN, _MOST_GAIN = 1e-37, 1e30  # within float32's normal range


@inline
def scaled(t: Floats, c: Any) -> Any:
    z = (t[at.X, c] - t[at.ORIGIN, c]) * t[at.GAIN, c]
    return minimum(maximum(z, -tuning.LIMIT), tuning.LIMIT)


@routine
def survey(s: Scalars, t: Floats, u: Floats) -> None:
    """Take a row of the learning period into each channel's statistics. Sets TAKEN."""
    worst = fill(0)
    for c in blocks(t.shape[1]):
        taken = _screen(t, c)
        t[at.TAKEN, c] = where(taken, 1, 0)
        worst = maximum(worst, where(taken, abs(scaled(t, c)), 0))
    if largest(worst) >= tuning.LIMIT:
        _make_room(s, t, u)
    worst = fill(0)
    for c in blocks(t.shape[1]):
        taken = t[at.TAKEN, c] > 0
        rate = where(taken, 1 / (t[at.SEEN, c] - tuning.WARM_UP + 1), 0)
        gap = where(taken, scaled(t, c) - t[at.AVERAGE, c], 0)
        t[at.AVERAGE, c] += gap * rate
        t[at.VARIANCE, c] = (1 - rate) * (t[at.VARIANCE, c] + gap * gap * rate)
        spread = maximum(sqrt(t[at.VARIANCE, c]), t[at.FLOOR, c])
        first_change = t[at.RISES, c] + t[at.FALLS, c] <= 1
        adrift = abs(spread - 1) > where(first_change, 1e-3, tuning.DRIFTED)
        t[at.RESIZE, c] = where(taken & adrift & (spread > 0), spread, 0)
        worst = maximum(worst, t[at.RESIZE, c])
    if largest(worst) > 0:
        for channel in range(t.shape[1]):
            if t[at.RESIZE, channel] > 0:
                _rescale(s, t, u, channel, 1 / t[at.RESIZE, channel])


@inline
def _screen(t: Floats, c: Any) -> Any:
    """Follow a block's range and steps. Returns which of its readings are fit to learn from."""
    x = t[at.X, c]
    warming = t[at.SEEN, c] < tuning.WARM_UP
    _vote_on_sentinel(t, c)
    present = ~(t[at.STATUS, c] == at.MISSING)
    taken = present & (warming | ~_is_dropout(t, c, present))
    change = where(taken & (t[at.SEEN, c] > 0), x - t[at.LAST, c], 0)
    moved = abs(change) > 0
    finest = moved & ((abs(change) <= t[at.RESOLUTION, c]) | (t[at.RESOLUTION, c] == 0))
    t[at.RESOLUTION, c] = where(finest, abs(change), t[at.RESOLUTION, c])
    stride = where(taken & (t[at.EMPHASIS, c] > 0), t[at.JUMP, c], 0)
    t[at.STRIDE, c] = maximum(stride, t[at.STRIDE, c])
    t[at.LAST, c] = where(taken, x, t[at.LAST, c])
    t[at.RISES, c] += where(~warming & (change > 0), 1, 0)
    t[at.FALLS, c] += where(~warming & (change < 0), 1, 0)

    # A stream may open with a dropout, so the origin is where its first readings agree best.
    anchor = taken & warming & (finest | (t[at.SEEN, c] == 0))
    origin = where(anchor, x, t[at.ORIGIN, c])
    t[at.ORIGIN, c] = origin
    t[at.LOW, c] = where(warming, origin, minimum(t[at.LOW, c], t[at.LAST, c]))
    t[at.HIGH, c] = where(warming, origin, maximum(t[at.HIGH, c], t[at.LAST, c]))
    t[at.SEEN, c] += where(taken, 1, 0)

    # A constant has no scale of its own: take a flag's step, or a share of any other value.
    is_flag = (origin == 0) | (origin == 1)
    guess = where(is_flag, tuning.FLOOR_STEPS, abs(origin) * tuning.CONSTANT_SHARE)
    t[at.GAIN, c] = where(anchor, minimum(1 / guess, _MOST_GAIN), t[at.GAIN, c])
    changes = t[at.RISES, c] + t[at.FALLS, c]
    steadiness = 1 - changes / maximum(t[at.SEEN, c], 1)
    floor = t[at.RESOLUTION, c] * tuning.FLOOR_STEPS * steadiness * steadiness
    t[at.FLOOR, c] = minimum(where(changes > 0, floor, guess) * t[at.GAIN, c], tuning.LIMIT)
    one_way = minimum(t[at.RISES, c], t[at.FALLS, c]) < changes * tuning.REVERSALS
    counts = one_way & (changes >= tuning.COUNTER_STEPS)
    t[at.USED, c] = where((t[at.SEEN, c] > tuning.WARM_UP) & ~counts, 1, 0)
    return taken & ~warming


@inline
def _is_dropout(t: Floats, c: Any, present: Any) -> Any:
    """Far outside the range is a dropout, until it goes on, and sooner if it varies meanwhile."""
    x = t[at.X, c]
    width = maximum(t[at.HIGH, c] - t[at.LOW, c], t[at.RESOLUTION, c])
    outside = maximum(x - t[at.HIGH, c], t[at.LOW, c] - x)
    wild = present & (width > 0) & (outside > width * tuning.WILD)
    absurd = (outside > width * tuning.ABSURD) & (t[at.SEEN, c] > tuning.ESTABLISHED)
    credit = where(x == t[at.WILD_VALUE, c], tuning.WILD_REPEAT, where(absurd, 0.1, 1))
    alike = outside < abs(t[at.WILD_VALUE, c] - t[at.LAST, c]) * 10  # no wilder than the last
    longer = where(alike, t[at.WILD_RUN, c], 0) + credit
    t[at.WILD_RUN, c] = where(wild, longer, maximum(t[at.WILD_RUN, c] - 0.01, 0))
    t[at.WILD_VALUE, c] = where(wild, x, t[at.WILD_VALUE, c])
    dropout = wild & (t[at.WILD_RUN, c] < tuning.WILD_ROWS)
    t[at.WILD_RUN, c] = where(wild & ~dropout, 0, t[at.WILD_RUN, c])
    return dropout


@inline
def _vote_on_sentinel(t: Floats, c: Any) -> None:
    """Each leap away from the usual values votes for where it lands; the majority stays."""
    x, votes = t[at.X, c], t[at.VOTES, c]
    least = maximum(tuning.LEAP / t[at.GAIN, c], t[at.RESOLUTION, c] * tuning.LEAP)
    far = abs(scaled(t, c) - t[at.AVERAGE, c]) > tuning.LEAP
    leaps = is_finite(x) & far & (t[at.JUMP, c] > least)
    t[at.SENTINEL, c] = where(leaps & (votes == 0), x, t[at.SENTINEL, c])
    t[at.VOTES, c] = votes + where(leaps, where(x == t[at.SENTINEL, c], 1, -1), 0)


@inline
def _make_room(s: Scalars, t: Floats, u: Floats) -> None:
    """Widen the scale of each channel whose reading does not fit in it."""
    for channel in range(t.shape[1]):
        gap = abs(np.float64(t[at.X, channel]) - t[at.ORIGIN, channel]) * t[at.GAIN, channel]
        if t[at.TAKEN, channel] > 0 and gap >= tuning.LIMIT:
            _rescale(s, t, u, channel, tuning.LIMIT / gap / 2)


@routine
def _rescale(s: Scalars, t: Floats, u: Floats, channel: int, factor: float) -> None:
    """Multiply a channel's scaled values by `factor`, in all that has been learned of it."""
    gain = np.float64(t[at.GAIN, channel])
    factor = max(min(factor, 1e12, _MOST_GAIN / gain), _LEAST_GAIN / gain)
    for row in (at.GAIN, at.AVERAGE, at.FLOOR, at.BIAS, at.BEFORE):
        t[row, channel] *= factor
    t[at.VARIANCE, channel] *= factor * factor
    for regime in range(at.REGIMES):
        t[at.CENTRES + regime, channel] *= factor
        t[at.NOISES + regime, channel] *= factor * factor
    steps = math.ceil(abs(math.log2(factor)) / 2)  # small ones keep float32 accurate
    for _ in range(steps):
        tend(s, t, u, channel, factor ** (1 / steps))
