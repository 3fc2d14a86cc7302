"""What is learned of each channel by itself: its range, spread and steps, and its garbage."""

import numpy as np

from edge_orbm.kernels.jit import inline, routine
from edge_orbm.kernels.lanes import maximum
from edge_orbm.kernels.monitor.constants import CODE, FEW, HORIZON, WILD
from edge_orbm.kernels.monitor.state import ANGLE, HALF_TURN, TURN
from edge_orbm.kernels.monitor.view import View, channels


@routine
def survey(m: View) -> None:
    """Take in a row of the learning period. A reading that is not believed is no longer `sound`."""
    for i in range(int(m.width)):
        if not m.sound[i]:
            continue
        x = _unwrapped(m, i)
        # A stream may open with a code. Nothing else has learned from a constant, so start again.
        if not m.seen[i] or (m.low[i] == m.high[i] and _is_code(m.low[i], abs(x))):
            m.origin[i] = m.mean[i] = m.low[i] = m.high[i] = m.last[i] = x
            m.seen[i] = 0
        if _is_believed(m, i, x):
            _record(m, i, x)
        else:
            m.sound[i] = 0
    if m.trusted_before:  # not from one recording to the next
        for c in channels(m):
            step = m.slope[c] * m.sound[c] * 2 / m.gain[c]
            m.risen[c] += maximum(step, 0)
            m.fallen[c] += maximum(-step, 0)


@inline
def is_angle(m: View, i: int) -> bool:
    return bool(m.seams[i] > 0 or m.role[i] == ANGLE)


@inline
def _unwrapped(m: View, i: int) -> float:
    """An angle gives itself away by a step of nearly a whole turn. Zero may be a dead sensor."""
    x, last = np.float64(m.reading[i]), m.last[i]
    if not -HALF_TURN <= x <= TURN:
        m.seams[i] = -np.inf
    elif TURN - FEW < abs(x - last) <= TURN and x and last:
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
def _record(m: View, i: int, x: float) -> None:
    step = x - m.last[i]
    if step:
        m.resolution[i] = min(m.resolution[i], abs(step))
        m.rises[i] += step > 0
        m.falls[i] += step < 0
        m.turns[i] += step * m.last_step[i] < 0
        m.last_step[i] = step
    m.last[i], m.low[i], m.high[i] = x, min(m.low[i], x), max(m.high[i], x)
    m.seen[i] += 1
    gap, rate = x - m.mean[i], 1 / m.seen[i]
    m.mean[i] += gap * rate
    m.variance[i] = (1 - rate) * (m.variance[i] + gap * gap * rate)
