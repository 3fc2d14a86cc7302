"""Channels that nearly always rise, or fall. They are in no relation, but they may not leap."""

from edge_orbm.kernels.jit import routine
from edge_orbm.kernels.lanes import maximum, minimum, where
from edge_orbm.kernels.monitor.constants import LIMIT
from edge_orbm.kernels.monitor.view import View, channels


@routine
def watch_counters(m: View) -> None:
    """Set `beyond`: how far a counter has passed its record by more than its whole known range.

    A step back leaves the record standing, so the return from a dropout is no leap. A saw, which
    is known to start again, keeps the record of the learning period, and its start is a limit too.
    """
    for c in channels(m):
        x, counts = m.reading[c], (m.sound[c] > 0) & (abs(m.trend[c]) * m.ready > 0)
        span, forward = m.highest[c] - m.lowest[c], m.trend[c] * m.gain[c]
        record = where(m.saws[c] > 0, m.saw_end[c], where(m.record[c] == 0, x, m.record[c]))
        gained = (x - record) * forward
        leap = maximum(gained, -gained * m.saws[c]) - span
        leap = where(counts & (leap > 0), minimum(leap, LIMIT), 0)
        m.beyond[c] += leap
        advances = (gained > 0) & (leap * leap <= m.allowance[c])
        record = where(counts, where(advances, x, record), m.record[c])
        # While it is silent or frozen for that long, it may gain anything.
        is_lost = ((m.absence[c] + m.repeats[c]) * 2 > m.studied) & (leap == 0)
        m.record[c] = where(is_lost, 0, record)
