"""How large surprises and scores are on healthy rows, measured before each row is learned."""

from typing import Any

import numpy as np

from edge_orbm.kernels.jit import Floats, inline
from edge_orbm.kernels.lanes import blocks, fill, maximum, minimum, total, where
from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.kernels.monitor.layout import Scalars


@inline
def recent_rate(count: float) -> float:
    """The rate of an average that favours later rows, which met a better network."""
    return tuning.RECENCY / (count + tuning.RECENCY + 10)


@inline
def calibrate(s: Scalars, t: Floats, raw: float) -> None:
    """Learn each channel's spreads and, in the learning period, the threshold."""
    noise = lasting = watched = fill(0)
    for c in blocks(t.shape[1]):
        share = t[at.NOISE, c] * t[at.PRECISION, c] - tuning.NOISE_PRIOR
        noise += minimum(share, 4) * t[at.WATCHED, c]
        lasting += t[at.SPREAD_SLOW, c] / t[at.SPREAD, c] * t[at.WATCHED, c]
        watched += t[at.WATCHED, c]
    if s[at.STILL] or total(watched) == 0:
        return

    # A quiet regime says little about a lively one, so a night parked must not set the threshold.
    liveliness = total(noise) / total(watched) + 1e-4
    weight = min(liveliness / (s[at.LIVELINESS] * tuning.QUIET + 1e-9), 1) ** 2
    s[at.CALIBRATED] += weight
    rate = weight * recent_rate(s[at.CALIBRATED])
    s[at.LIVELINESS] += (liveliness - s[at.LIVELINESS]) * rate

    for c in blocks(t.shape[1]):
        now, quick, slow = t[at.SURPRISE, c], t[at.QUICK, c], t[at.SLOW, c]
        _follow_spread(s, t, at.SPREAD, c, now, rate, fill(tuning.LEAST_SPREAD))
        usual = t[at.SPREAD, c]  # averaging white noise leaves twice these floors
        _follow_spread(s, t, at.SPREAD_QUICK, c, quick, rate, usual * (tuning.QUICK_RATE / 4))
        _follow_spread(s, t, at.SPREAD_SLOW, c, slow, rate, usual * (tuning.SLOW_RATE / 4))
        _follow_spread(s, t, at.SPREAD_BAND, c, quick - slow, rate, usual * 1e-3)
    excess = min(s[at.ENERGY] / s[at.USUAL_ENERGY] - 1, tuning.TAIL_CLIP)
    s[at.USUAL_ENERGY] = max(s[at.USUAL_ENERGY] * (1 + excess * rate), tuning.LEAST_ENERGY)
    if not s[at.READY]:
        _set_threshold(s, raw, rate, total(lasting) / total(watched), total(watched))


@inline
def _follow_spread(
    s: Scalars, t: Floats, row: int, c: Any, value: Any, rate: float, least: Any
) -> None:
    usual = t[row, c]
    seen = minimum(value * value, usual * tuning.SPREAD_CLIP)
    # After `accept` there are few rows to learn from, so what is plainly larger counts for more.
    hurry = (seen > usual * 9) & (fill(s[at.READY]) > 0)
    t[row, c] = maximum(usual + (seen - usual) * t[at.WATCHED, c] * where(hurry, 0.02, rate), least)


@inline
def _set_threshold(s: Scalars, raw: float, rate: float, lasting: float, channels: float) -> None:
    excess = min(raw / s[at.SCORE_MEAN] - 1, tuning.TAIL_CLIP)
    mean = s[at.SCORE_MEAN] * (1 + min(excess, tuning.MEAN_CLIP) * rate)
    s[at.SCORE_MEAN] = max(mean, tuning.LEAST_SCORE)
    s[at.SCORE_TAIL] += (max(excess, 1e-6) ** 2 - s[at.SCORE_TAIL]) * rate
    margin = tuning.MARGIN + tuning.TAIL * np.sqrt(s[at.SCORE_TAIL])
    margin += tuning.FEW_CHANNELS / channels + tuning.LASTING * min(lasting, 1) ** 2
    s[at.THRESHOLD] += (s[at.SCORE_MEAN] * margin - s[at.THRESHOLD]) * max(rate, 0.02)
