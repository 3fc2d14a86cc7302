"""From each channel's evidence to one score, and from scores to an alarm."""

from typing import Any

import numpy as np

from edge_orbm.kernels.jit import Floats, inline
from edge_orbm.kernels.lanes import (
    blocks,
    fill,
    largest,
    maximum,
    minimum,
    positions,
    sqrt,
    total,
    where,
)
from edge_orbm.kernels.layer import flushed, is_finite
from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.kernels.monitor.layout import Scalars


@inline
def score(s: Scalars, t: Floats, studying: bool) -> float:
    """Smooth each channel's surprise, set EXPECTED and BLAME, and return the raw score.

    The surprise keeps its sign while it is smoothed, so a small bias adds up and noise cancels.
    """
    caution = 0 if studying else tuning.CAUTION / (s[at.STUDIED] + 50) + tuning.LEAST_CAUTION
    sums = peak = watched = fill(0)
    for c in blocks(t.shape[1]):
        deviation = t[at.EVIDENCE, c] / t[at.PRECISION, c] * t[at.WATCHED, c]
        likely = t[at.ORIGIN, c] + (t[at.CENTRE, c] + t[at.OFFSET, c] - deviation) / t[at.GAIN, c]
        ignored = (t[at.USED, c] == 0) & is_finite(t[at.X, c])
        t[at.EXPECTED, c] = where(ignored, t[at.X, c], likely)
        now = flushed(deviation / sqrt(t[at.NOISE, c] * s[at.STRETCH]))
        quick, slow = _smooth(t, c, now)

        # A channel that wanders slowly has shown only part of its range, the less the sooner.
        wander = t[at.SPREAD_SLOW, c] / t[at.SPREAD_BAND, c] * caution
        doubt, floor = 1 + wander * wander, t[at.FLOOR, c] * t[at.FLOOR, c]
        step = floor / t[at.NOISE, c]
        instant = now * now / (t[at.SPREAD, c] * doubt + step)
        shift = quick * quick / (t[at.SPREAD_QUICK, c] * doubt + step)
        shift += slow * slow / (t[at.SPREAD_SLOW, c] * doubt + step)
        shake = _shake(t, c, instant)
        alarming = (instant * tuning.INSTANT + shift + shake * tuning.SHAKE) * t[at.WATCHED, c]
        sums += alarming + shake * tuning.SHAKE_ALL * t[at.WATCHED, c]
        peak = maximum(peak, alarming)
        watched += t[at.WATCHED, c]

        # One channel's fault moves the evidence of all, but its own most in the network's measure.
        size = quick * quick + (now * now + shake * t[at.SPREAD, c]) * tuning.BLAME_NOISE
        size *= t[at.NOISE, c] / (1 / t[at.PRECISION, c] + floor)
        t[at.BLAME, c] = size * alarming / (alarming + tuning.BLAME_GATE)
    return float(total(sums) / max(total(watched), 1) + largest(peak) * tuning.PEAK)


@inline
def _smooth(t: Floats, c: Any, now: Any) -> tuple[Any, Any]:
    """Two averages of the surprise, which start anew when it shows that a fault is over."""
    quick, slow = t[at.QUICK, c], t[at.SLOW, c]
    slack = sqrt(t[at.SPREAD, c]) * tuning.SLACK
    over = abs(quick) > abs(now) * tuning.SLACK_SHARE + slack
    reach, t[at.SURPRISE, c] = abs(t[at.SURPRISE, c]) + slack, now
    now = minimum(maximum(now, -reach), reach)  # one wild reading alone leaves no trace
    quick, slow = where(over, 0, quick), where(over, 0, slow)
    t[at.QUICK, c] = quick = flushed(quick + (now - quick) * tuning.QUICK_RATE)
    bound = abs(quick) + sqrt(t[at.SPREAD_QUICK, c]) * tuning.SLOW_SLACK
    slow = minimum(maximum(slow + (now - slow) * tuning.SLOW_RATE, -bound), bound)
    t[at.SLOW, c] = flushed(slow)
    return quick, slow


@inline
def _shake(t: Floats, c: Any, square: Any) -> Any:
    """The average square, for faults that shake a channel and do not shift it. Usually 1."""
    excess = minimum(square, tuning.SHAKE_CLIP) - 1
    quick = flushed(t[at.SHAKE_QUICK, c] + (excess - t[at.SHAKE_QUICK, c]) * tuning.QUICK_RATE)
    slow = t[at.SHAKE, c] + (excess - t[at.SHAKE, c]) * tuning.SHAKE_RATE
    slow = flushed(minimum(slow, (quick + 1) * tuning.SHAKE_SLACK))
    t[at.SHAKE_QUICK, c], t[at.SHAKE, c] = quick, slow
    return slow + 1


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
