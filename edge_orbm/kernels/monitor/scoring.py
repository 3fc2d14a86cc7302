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
    caution = 0 if studying else tuning.CAUTION / (s[at.STUDIED] + 50)
    blames = peak = energy = watched = fill(0)
    for c in blocks(t.shape[1]):
        deviation = t[at.EVIDENCE, c] / t[at.PRECISION, c] * t[at.WATCHED, c]
        likely = t[at.ORIGIN, c] + (t[at.CENTRE, c] + t[at.OFFSET, c] - deviation) / t[at.GAIN, c]
        ignored = (t[at.USED, c] == 0) & is_finite(t[at.X, c])
        t[at.EXPECTED, c] = where(ignored, t[at.X, c], likely)

        now = flushed(deviation / sqrt(t[at.NOISE, c]))
        quick = _follow(s, t[at.QUICK, c], now, tuning.QUICK_RATE, now, t[at.SPREAD, c])
        slow = _follow(s, t[at.SLOW, c], now, tuning.SLOW_RATE, quick, t[at.SPREAD_QUICK, c])
        t[at.SURPRISE, c], t[at.QUICK, c], t[at.SLOW, c] = now, quick, slow

        # A channel that wanders slowly has shown little of its range in a short learning period.
        wander = t[at.SPREAD_SLOW, c] / t[at.SPREAD_BAND, c] * caution
        doubt, floor = 1 + wander * wander, t[at.FLOOR, c] * t[at.FLOOR, c] / t[at.NOISE, c]
        first = now * now / (t[at.SPREAD, c] * doubt + floor)
        second = quick * quick / (t[at.SPREAD_QUICK, c] * doubt + floor) * t[at.WATCHED, c]
        third = slow * slow / (t[at.SPREAD_SLOW, c] * doubt + floor) * t[at.WATCHED, c]
        energy += minimum(first, tuning.ENERGY_CLIP)
        first *= tuning.INSTANT_SHARE
        t[at.BLAME, c] = first + second + third
        blames += t[at.BLAME, c]
        peak = maximum(maximum(peak, first), maximum(second, third))
        watched += t[at.WATCHED, c]

    # Squares are averaged as well, for faults that shake every channel a little but shift none.
    count = max(total(watched), 1)
    s[at.ENERGY_QUICK] += (
        total(energy) / count + tuning.NEGLIGIBLE - s[at.ENERGY_QUICK]
    ) * tuning.QUICK_RATE
    slow = s[at.ENERGY_SLOW] + (total(energy) / count - s[at.ENERGY_SLOW]) * tuning.ENERGY_RATE
    s[at.ENERGY_SLOW] = min(slow + tuning.NEGLIGIBLE, s[at.ENERGY_QUICK] * tuning.ENERGY_SLACK)
    shifts = total(blames) / (3 * count) + largest(peak) * tuning.PEAK
    return float(shifts + s[at.ENERGY_SLOW] * tuning.ENERGY)


@inline
def _follow(s: Scalars, average: Any, value: Any, rate: float, faster: Any, spread: Any) -> Any:
    """A moving average, never much larger than the next faster one, so it ends with the fault."""
    bound = abs(faster) + sqrt(spread) * tuning.SLACK
    return flushed(minimum(maximum(average + (value - average) * rate, -bound), bound))


@inline
def recent_rate(s: Scalars, count: float) -> float:
    """The rate of an average that favours later rows, which met a better network."""
    return tuning.RECENCY / (count + tuning.RECENCY + 10)


@inline
def calibrate(s: Scalars, t: Floats, raw: float) -> None:
    """Learn how large surprises and scores are on rows that have not been learned yet."""
    rate = recent_rate(s, s[at.STUDIED])
    for c in blocks(t.shape[1]):
        now, quick, slow = t[at.SURPRISE, c], t[at.QUICK, c], t[at.SLOW, c]
        _spread(s, t, at.SPREAD, c, now, rate, fill(tuning.LEAST_SPREAD))
        usual = t[at.SPREAD, c]  # averaging white noise leaves twice these floors
        _spread(s, t, at.SPREAD_QUICK, c, quick, rate, usual * (tuning.QUICK_RATE / 4))
        _spread(s, t, at.SPREAD_SLOW, c, slow, rate, usual * (tuning.SLOW_RATE / 4))
        _spread(s, t, at.SPREAD_BAND, c, quick - slow, rate, usual * 1e-3)
    if not s[at.READY]:
        excess = min(np.log(raw + 0.1) - s[at.SCORE_MEAN], 3)
        s[at.SCORE_MEAN] += excess * rate
        s[at.SCORE_TAIL] += (max(excess, 1e-6) ** 2 - s[at.SCORE_TAIL]) * rate
        usual = max(
            np.exp(s[at.SCORE_MEAN] + tuning.TAIL * np.sqrt(s[at.SCORE_TAIL])), tuning.LEAST_SCORE
        )
        s[at.THRESHOLD] = usual * tuning.MARGIN * (1 + tuning.FEW_CHANNELS / s[at.WIDTH])


@inline
def _spread(s: Scalars, t: Floats, row: int, c: Any, value: Any, rate: float, least: Any) -> None:
    usual = t[row, c]
    seen = minimum(value * value, usual * tuning.SPREAD_CLIP)
    # After `accept` there are few rows to learn from, so what is plainly larger counts for more.
    hurry = (value * value > usual * 9) & (fill(s[at.READY]) > 0)
    t[row, c] = maximum(usual + (seen - usual) * t[at.WATCHED, c] * where(hurry, 0.02, rate), least)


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
