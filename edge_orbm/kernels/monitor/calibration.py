"""How large deviations and scores are on healthy rows that the judge has not seen."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels.jit import Floats, inline
from edge_orbm.kernels.lanes import fill, maximum, minimum, sqrt, total, where
from edge_orbm.kernels.layer import flushed
from edge_orbm.kernels.monitor.constants import (
    BINS_PER_DOUBLING,
    BULK,
    CHANCE,
    CLIP,
    FEW,
    HORIZON,
    LAG,
    LEAST_SPREAD,
    MARGIN,
    MISMATCH,
    QUANTILE,
    QUICK,
    RAISE,
    RECENCY,
    RECORD,
    RIDGE,
    SLACK,
    SLOW,
    SUDDEN_MARGIN,
    WILD,
)
from edge_orbm.kernels.monitor.state import BINS
from edge_orbm.kernels.monitor.view import View, channels


@inline
def recent_rate(m: View, count: float, rows: float) -> Any:
    """The weight of `rows` rows in an average of `count`.

    Once ready, a recent row counts no more than an old one, or the limits would outrun a fault.
    """
    count = min(count, SLOW * HORIZON * m.pace)
    if m.ready:
        return np.float32(rows / max(count, HORIZON * m.pace))
    return np.float32(rows * RECENCY / (count + RECENCY + FEW))


@inline
def calibrate(m: View, rows: float) -> None:
    noise = count = fill(0)
    for c in channels(m):
        noise += minimum(m.noise[c] * m.precision[c] - 1, SLACK) * m.trusted[c]
        count += m.trusted[c]
    if not total(count):
        return
    # A quiet regime says little about a lively one, so a night parked must not set the threshold.
    liveliness = total(noise) / total(count) + RIDGE
    rows *= min(2 * liveliness / (m.liveliness + RIDGE), 1) ** 2
    m.calibrated += rows
    rate = recent_rate(m, m.calibrated, rows)
    m.liveliness += (liveliness - m.liveliness) * rate

    # Averages of pure noise have twice the least spread that is allowed here.
    least_quick, least_slow = 1 / (2 * 2 * QUICK * m.pace), 1 / (2 * 2 * SLOW * m.pace)
    # The range is already wide after a short learning period, and a ramp must not widen it further.
    evidence = min(m.studied / (HORIZON * m.pace), 1) ** 2 if m.ready else 1.0
    for c in channels(m):
        own, floor = m.trusted[c] * rate, m.floor[c] / m.noise[c]
        _follow(m.spread, c, m.surprise[c], own, m.studied_spread[c] + floor, fill(LEAST_SPREAD))
        usual, tiny = m.spread[c], m.spread[c] * (1 / RECORD)
        quick, slow = m.studied_spread_quick[c] + floor, m.studied_spread_slow[c] + floor
        _follow(m.spread_quick, c, m.quick[c], own, quick, usual * least_quick)
        _follow(m.spread_slow, c, m.slow[c], own, slow, usual * least_slow)
        _follow(m.spread_sudden, c, m.sudden[c], own, m.studied_spread_sudden[c] + floor, tiny)
        step = m.studied_spread_step[c] + m.floor[c]
        _follow(m.spread_step, c, m.step[c], own, step, tiny / m.precision[c])
        beyond = m.studied_spread_beyond[c] + FEW / RECORD
        _follow(m.spread_beyond, c, m.beyond[c], own * evidence, beyond, fill(RIDGE**2))
        _follow(m.spread_shake, c, m.shake[c], own, fill(1), fill(0))
        m.restlessness[c] += flushed(minimum(m.move[c] * m.move[c], 1) - m.restlessness[c]) * own
    m.fading *= 1 - rate
    m.lasting_counts[_bin(m.lasting_rest)] += rate / m.fading
    m.sudden_counts[_bin(m.sudden_rest)] += rate / m.fading


@inline
def learn_jumps(m: View) -> None:
    """Such as the change of a filter, which is too rare to move a quantile, but is no accident."""
    is_over = m.sudden_rest * 2 > m.sudden_threshold and m.studied > HORIZON / LAG
    m.jump_rows = m.jump_rows + 1 if is_over else 0
    if m.jump_rows == np.ceil(max(RAISE, m.pace)):
        for c in channels(m):
            jumps = (m.jolt[c] * 2 > m.sudden_rest) & ~(m.reading[c] == 0)  # and is no dropout
            jump = where(jumps, m.sudden[c] * m.sudden[c], 0)
            m.jump_twice[c] = maximum(m.jump_twice[c], minimum(jump, m.jump_once[c]))
            m.jump_once[c] = maximum(m.jump_once[c], jump)


@inline
def learn_warm_up(m: View) -> None:
    if m.gated and m.learned - m.started_at < FEW * m.pace and m.studied > HORIZON / LAG:
        for c in channels(m):
            m.warm_up[c] = maximum(m.warm_up[c], abs(m.deviation[c]) / m.gain[c])


@inline
def _follow(spread: Floats, c: Any, value: Any, rate: Any, known: Any, least: Any) -> None:
    """Squares are clipped by the spread that the judge knows, or novelty would feed on itself."""
    seen = minimum(value * value, known * CLIP)
    spread[c] = maximum(spread[c] + (seen - spread[c]) * rate, least)


@inline
def _bin(score: float) -> int:
    return int(min(np.log2(score) * BINS_PER_DOUBLING, BINS - 1)) if score > 1 else 0


@inline
def set_limits(m: View) -> None:
    """Turn what was measured into the judge's limits. They are wider while little is known."""
    for at in range(BINS):
        m.lasting_counts[at] *= m.fading
        m.sudden_counts[at] *= m.fading
    m.fading = 1
    peak, sudden_peak = _usual_peak(m.lasting_counts), _usual_peak(m.sudden_counts)
    _keep_floors(m, peak, sudden_peak)
    ticks = m.learned / m.pace + 1
    doubt, range_doubt = 1 + HORIZON / LAG / ticks, 1 + HORIZON / ticks
    judged = fill(0)
    for c in channels(m):
        judged += m.used[c] * m.judged[c]
        # A channel with rare peaks will soon top them by more than its standard deviation.
        peaks = (m.highest[c] - m.lowest[c]) * (1 / (2 * SLACK))
        usual = 1 + m.floor[c] * CLIP + m.spread_beyond[c] * RECORD
        m.allowance[c] = usual * range_doubt + peaks * peaks
        m.shake_limit[c] = sqrt(m.spread_shake[c] * (CLIP / SLACK * doubt * doubt) + 1 / 2)
        # Where every row is a move, the spreads have already measured what moves cost.
        m.lateness[c] = maximum(1 - m.restlessness[c] * 2, 0) * (MISMATCH / SLOW)
        m.start_move[c] = minimum(m.warm_up[c] * m.gain[c], CLIP) * (2 * FEW)
    chance = CHANCE * (1 + 1 / max(total(judged), 1))
    m.threshold = (max(peak, m.studied_peak) * MARGIN + chance) * doubt
    m.sudden_threshold = (max(sudden_peak, m.studied_sudden_peak) * SUDDEN_MARGIN + chance) * doubt
    for c in channels(m):
        known_jump = m.jump_twice[c] * (2 * m.ready / m.sudden_threshold)
        m.spread_sudden[c] = maximum(m.spread_sudden[c], known_jump)


@inline
def _keep_floors(m: View, peak: float, sudden_peak: float) -> None:
    """Limits may widen later, but a long calm spell must not narrow them below what was studied."""
    has_studied, m.studied_then = m.studied != m.studied_then, m.studied
    if has_studied:
        m.studied_peak, m.studied_sudden_peak = peak, sudden_peak
    for spread, studied in (
        (m.spread, m.studied_spread),
        (m.spread_quick, m.studied_spread_quick),
        (m.spread_slow, m.studied_spread_slow),
        (m.spread_sudden, m.studied_spread_sudden),
        (m.spread_step, m.studied_spread_step),
        (m.spread_beyond, m.studied_spread_beyond),
        (m.spread_shake, m.studied_spread_shake),
    ):
        for c in channels(m):
            if has_studied:
                studied[c] = spread[c]
            spread[c] = maximum(spread[c], studied[c])


@inline
def _usual_peak(counts: NDArray[np.float64]) -> float:
    return min(_quantile(counts, QUANTILE), _quantile(counts, BULK) * WILD)


@inline
def _quantile(counts: NDArray[np.float64], share: float) -> float:
    left = 0.0
    for count in counts:
        left += count * share
    for at in range(BINS):
        if left < counts[at]:
            return float(2 ** ((at + left / counts[at]) / BINS_PER_DOUBLING))
        left -= counts[at]
    return 0.0
