"""What can be said of each reading without the others: absent, stuck, past a red line, scaled."""

from typing import Any

from edge_orbm.kernels.jit import inline
from edge_orbm.kernels.lanes import fill, largest, maximum, minimum, rint, where
from edge_orbm.kernels.layer import flushed, is_finite
from edge_orbm.kernels.monitor.constants import FEW, LIMIT, SLOW
from edge_orbm.kernels.monitor.state import FINE, HALF_TURN, MISSING, STUCK, TURN
from edge_orbm.kernels.monitor.view import View, channels


@inline
def within(values: Any, bound: Any) -> Any:
    return minimum(maximum(values, -bound), bound)


@inline
def is_present(m: View, c: Any) -> Any:
    return is_finite(m.reading[c]) & ~(m.reading[c] == m.code[c])


@inline
def is_far_out(m: View, c: Any) -> Any:
    """Beyond its known range by half as much as raises an alarm."""
    return (2 * m.beyond[c]) * (2 * m.beyond[c]) > m.allowance[c]


@inline
def is_running(m: View) -> bool:
    """While a channel of the condition is missing, its last answer stands."""
    halted = fill(0)
    for c in channels(m):
        x = m.reading[c]
        meets = (x >= m.gate_low[c]) & (x <= m.gate_high[c]) & ~(x == m.gate_not[c])
        m.runs[c] = where(is_present(m, c), where(meets, m.gate[c], 0), m.runs[c])
        halted = maximum(halted, m.gate[c] - m.runs[c])
    return bool(largest(halted) == 0)


@inline
def take_readings(m: View, learning: bool) -> bool:
    """Count repeats and absences, and watch the red lines. Returns whether any reading is sound."""
    changed = sound = fill(0)
    for c in channels(m):
        changed = where(is_present(m, c) & ~(m.reading[c] == m.previous[c]), 1, changed)
    m.still = m.still + 1 if largest(changed) == 0 else 0
    if learning and not m.ready and m.still >= SLOW:
        m.parks = 1
    # On a machine that is known to stand still at times, standing still sticks no sensor.
    tick = 0.0 if m.still and m.parks else 1.0
    for c in channels(m):
        x, present, started = m.reading[c], is_present(m, c), m.repeats[c] > 0
        if learning:
            ended = where(present & (m.flags[c] * m.ready == 0), m.absence[c], 0)
            m.longest_absence[c] = maximum(m.longest_absence[c], ended)
            moved = present & ~(x == m.previous[c]) & ~(m.previous[c] == m.rest[c])
            ended = where(moved & (m.stuck[c] == 0), m.repeats[c] * m.ready, 0)
            m.most_repeats[c] = maximum(m.most_repeats[c], ended)
        m.absence[c] = where(present, 0, m.absence[c] + 1)

        longer = m.repeats[c] + (1 - m.held[c]) * tick
        repeats = where(present, where(started & (x == m.previous[c]), longer, 1), m.repeats[c])
        m.repeats[c] = repeats
        latest = where(present, x, m.previous[c])
        step = latest - m.previous[c]
        step = where((m.wraps[c] > 0) & (abs(step) > HALF_TURN), 0, step)
        slope = flushed(within(step * (m.gain[c] * (1 / 2)), LIMIT))
        m.bend[c], m.slope[c], m.previous[c] = slope - m.slope[c], slope, latest
        stuck = (repeats * m.ready > m.stuck_after[c]) & ~(m.previous[c] == m.rest[c])
        m.stuck[c] = where(stuck, 1, 0)
        m.status[c] = where(present, where(stuck, STUCK, FINE), MISSING)
        m.sound[c] = where(present & ~stuck, 1, 0)
        sound = maximum(sound, m.sound[c])

        m.crossed[c] = still_crossed(m, c, (x < m.line_low[c]) | (x > m.line_high[c]))
    return bool(largest(sound) > 0)


@inline
def still_crossed(m: View, c: Any, crosses: Any) -> Any:
    """The calm readings that a red line still needs before it is cleared."""
    calmer = maximum(m.crossed[c] - 1, 0)
    return where(is_present(m, c), where(crosses, FEW * m.pace, calmer), m.crossed[c])


@inline
def learn_repeats(m: View) -> None:
    """Learn how long each channel stays put, apart from at its resting value, such as zero."""
    for c in channels(m):
        x, record = m.previous[c], m.rest_repeats[c]
        repeats = m.repeats[c] * m.sound[c]
        elsewhere = where(x == m.rest[c], 0, minimum(repeats, record))
        m.most_repeats[c] = maximum(m.most_repeats[c], elsewhere)
        m.rest[c] = where(repeats > record, x, m.rest[c])
        m.rest_repeats[c] = maximum(repeats, record)


@inline
def scale(m: View) -> None:
    """Scale the row, and choose the channels to judge (`watched`) and to rely on (`trusted`)."""
    for c in channels(m):
        x = m.reading[c]
        middle = m.origin[c] + (m.lowest[c] + m.highest[c]) / (2 * m.gain[c])
        turned = where(abs(x) < m.wraps[c], rint((x - middle) * (1 / TURN)) * TURN, 0)
        for shift in range(int(m.shifts)):
            turned += m.shift_back[shift, c] * m.undone[shift]
        m.turned[c] = turned
        watched = where(x == m.excused[c], 0, m.sound[c] * m.used[c])
        scaled = where(watched > 0, within((x - m.turned[c] - m.origin[c]) * m.gain[c], LIMIT), 0)
        beyond = maximum(maximum(scaled - m.highest[c], m.lowest[c] - scaled), 0) * watched
        m.scaled[c], m.watched[c], m.beyond[c] = scaled, watched, beyond
        # Context cannot be blamed, so it must not lead the others astray when it runs wild.
        astray = (m.judged[c] == 0) & (beyond * beyond * m.ready > m.allowance[c])
        m.trusted[c] = where((m.blamed[c] > 0) | astray, 0, watched)
