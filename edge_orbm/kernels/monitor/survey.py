"""What is learned of each channel by itself: its range, spread and steps, and its garbage."""

import numpy as np

from edge_orbm.kernels.jit import inline, routine
from edge_orbm.kernels.lanes import fill, maximum, minimum, total, where
from edge_orbm.kernels.monitor.constants import CODE, FEW, HORIZON, WILD
from edge_orbm.kernels.monitor.state import ANGLE, HALF_TURN, TURN
from edge_orbm.kernels.monitor.view import View, channels


@routine
def survey(m: View) -> None:
    """Take in a row of the learning period. A reading that is not believed is no longer `sound`."""
    if _find_doubts(m):
        for i in range(int(m.width)):
            if m.doubt[i]:
                _examine(m, i)
    _record(m)


@inline
def _find_doubts(m: View) -> bool:
    """Most readings are plainly to be believed as they are, which is quick to see."""
    doubts = fill(0)
    for c in channels(m):
        x, sound = where(m.sound[c] > 0, m.reading[c], m.last[c]), m.sound[c]
        m.seams[c] = where((sound > 0) & ((x < -HALF_TURN) | (x > TURN)), -np.inf, m.seams[c])
        crosses = (abs(x - m.last[c]) > HALF_TURN) & (m.seams[c] >= 0)
        may_turn = crosses | (m.seams[c] > 0) | (m.role[c] == ANGLE)
        is_near = maximum(x - m.high[c], m.low[c] - x) < m.high[c] - m.low[c]
        m.believed[c], m.doubt[c] = x, where(is_near & ~may_turn, 0, sound)
        m.wild_count[c] = maximum(m.wild_count[c] - (sound - m.doubt[c]) * (FEW / HORIZON), 0)
        doubts += m.doubt[c]
    return bool(total(doubts) > 0)


@inline
def _examine(m: View, i: int) -> None:
    x = _unwrapped(m, i)
    # A stream may open with a code. Nothing else has learned from a constant, so start again.
    if not m.seen[i] or (m.low[i] == m.high[i] and _is_code(m.low[i], abs(x))):
        m.origin[i] = m.mean[i] = m.low[i] = m.high[i] = m.last[i] = x
        m.seen[i] = 0
    m.sound[i] = _is_believed(m, i, x)
    m.believed[i] = x if m.sound[i] else m.last[i]


@inline
def is_angle(m: View, i: int) -> bool:
    return bool(m.seams[i] > 0 or m.role[i] == ANGLE)


@inline
def _unwrapped(m: View, i: int) -> float:
    """An angle gives itself away by a step of nearly a whole turn. Zero may be a dead sensor."""
    x, last = np.float64(m.reading[i]), m.last[i]
    if TURN - FEW < abs(x - last) <= TURN and x and last:
        m.seams[i] += 1
    if is_angle(m, i) and m.seen[i]:
        x -= np.rint((x - (m.low[i] + m.high[i]) / 2) / TURN) * TURN
    return float(x)


@inline
def _is_code(value: float, usual_size: float) -> bool:
    return abs(value) >= CODE and 0 < usual_size * WILD < abs(value)


@inline
def _is_believed(m: View, i: int, x: float) -> bool:
    """Far outside the range is believed once it keeps happening, unless it is always one code."""
    low, high = np.float64(m.low[i]), np.float64(m.high[i])
    if max(x - high, low - x) <= (high - low) * WILD:
        m.wild_count[i] = max(m.wild_count[i] - FEW / HORIZON, 0)
        return True
    suspect = _is_code(x, max(abs(low), abs(high)))
    if suspect and x == m.wild_value[i]:
        m.code[i] = x
        return False
    m.wild_value[i] = x
    m.wild_count[i] += 1
    if m.wild_count[i] < FEW and (suspect or (low < high and m.seen[i] > FEW)):
        return False
    m.wild_count[i] = 0
    m.due = min(m.due, FEW)  # the judge's scale no longer fits
    return True


@inline
def _record(m: View) -> None:
    for c in channels(m):
        x = m.believed[c]
        m.step[c] = step = x - m.last[c]
        m.resolution[c] = where(step == 0, m.resolution[c], minimum(m.resolution[c], abs(step)))
        m.reverses[c] = where(step * m.last_step[c] < 0, 1, 0)
        m.last_step[c], m.last[c] = where(step == 0, m.last_step[c], step), x
        m.low[c] = where(m.sound[c] > 0, minimum(m.low[c], x), m.low[c])
        m.high[c] = where(m.sound[c] > 0, maximum(m.high[c], x), m.high[c])
        if m.trusted_before:  # not from one recording to the next
            m.risen[c] += maximum(step, 0)
            m.fallen[c] += maximum(-step, 0)
    for i in range(np.uint64(m.width)):  # float32 would round these away
        m.rises[i] += m.step[i] > 0
        m.falls[i] += m.step[i] < 0
        m.turns[i] += m.reverses[i]
        m.seen[i] += m.sound[i]
        gap, rate = m.believed[i] - m.mean[i], m.sound[i] / max(m.seen[i], 1)
        m.mean[i] += gap * rate
        m.variance[i] = (1 - rate) * (m.variance[i] + gap * gap * rate)
