"""Which channels are at fault. An alarm is open for as long as any is.

One failed sensor moves what is expected of its neighbours. So the likeliest culprit is blamed,
the others stop relying on it, and they are judged afresh. If they still alarm, the next is blamed.
"""

from typing import Any

import numpy as np

from edge_orbm.kernels.jit import Floats, inline, routine
from edge_orbm.kernels.lanes import fill, largest, maximum, minimum, positions, sqrt, total, where
from edge_orbm.kernels.layer import is_finite
from edge_orbm.kernels.monitor.constants import CLEAR_BELOW, CLIP, FEW, RAISE, RIDGE
from edge_orbm.kernels.monitor.readings import is_far_out
from edge_orbm.kernels.monitor.state import (
    BEHAVIOUR_FLAG,
    RED_LINE_FLAG,
    SILENT_FLAG,
    STUCK_FLAG,
)
from edge_orbm.kernels.monitor.view import View, channels


@inline
def assign_blame(m: View) -> Any:
    """Returns the highest score among the channels that were not blamed."""
    worst = fill(0)
    for c in channels(m):
        blamed, score = m.blamed[c], m.own_score[c]
        worst = maximum(worst, where(blamed > 0, 0, score))
        # Only a sound reading can clear a channel, and less so where no fault would show.
        proof = m.sound[c] * m.clarity[c]
        is_calm = (score < CLEAR_BELOW) & ~is_far_out(m, c)
        calmer = where(is_calm, maximum(blamed - proof, 0), FEW * m.pace)
        m.blamed[c] = where(blamed > 0, calmer, 0)
    rest = largest(worst)
    m.streak = m.streak + 1 if rest > 1 and m.ready else 0
    if m.streak >= max(RAISE, m.pace):
        _blame_likeliest(m)
    return rest


@routine
def _blame_likeliest(m: View) -> None:
    """The likeliest is the one that leaves the least free energy once it is taken out.

    It need not be over the threshold yet: a neighbour that it drags along may get there first.
    Two that fail together outvote a sound one, so being beyond the known range weighs heavily.
    """
    for c in channels(m):
        energy = (m.quick[c] * m.quick[c] + m.sudden[c] * m.sudden[c]) * m.noise[c] * m.precision[c]
        stands_out = (m.own_score[c] >= CLEAR_BELOW) & (_own_part(m, c) * 2 > 1)
        is_suspect = stands_out & (m.blamed[c] == 0)
        beyond = minimum(m.beyond[c] * m.beyond[c] / m.allowance[c], CLIP)
        m.response[c] = where(is_suspect, (energy + 1) * (1 + beyond * CLIP), 0)
    m.blamed[_first_largest(m, m.response)] = FEW * m.pace
    for c in channels(m):
        m.quick[c] = where(m.blamed[c] > 0, m.quick[c], 0)
        m.slow[c] = where(m.blamed[c] > 0, m.slow[c], 0)


@routine
def conclude(m: View) -> bool:
    """Set `flags`, `score`, `blame` and `top`. Returns whether an alarm is open."""
    alarming = changed = worst = sizes = fill(0)
    for c in channels(m):
        alarms = where(m.blamed[c] > 0, BEHAVIOUR_FLAG, 0) + m.stuck[c] * STUCK_FLAG
        alarms += where(m.crossed[c] > 0, RED_LINE_FLAG, 0)
        flags = alarms + silence(m, c)
        alarming, changed = maximum(alarming, alarms), maximum(changed, abs(flags - m.flags[c]))
        m.flags[c], m.response[c] = flags, minimum(alarms, 1)
        outright = (m.stuck[c] > 0) | (m.crossed[c] >= FEW * m.pace)
        m.own_score[c] = maximum(m.own_score[c], where(outright, 2, 0))
        # A fault that swings is still one as it passes zero, so the score falls only as it clears.
        worst = maximum(worst, maximum(m.own_score[c], m.blamed[c] * (1 / (FEW * m.pace))))
        sizes += sqrt(m.own_score[c]) * m.response[c]
    is_open = largest(alarming) > 0
    m.alarm_rows = m.alarm_rows + 1 if is_open else 0
    # Scores are squares. The sizes of the faults add up, so that one does not hide the next.
    m.score = max(largest(worst), total(sizes) ** 2)
    m.changes += largest(changed) > 0
    for c in channels(m):
        m.blame[c] = (m.own_score[c] + RIDGE) * m.response[c] if is_open else _own_part(m, c)
    m.top = _first_largest(m, m.blame)
    return bool(is_open)


@inline
def _own_part(m: View, c: Any) -> Any:
    """Its scores without the mean of all channels. For the worst channel, that is at least half."""
    per_lasting, per_sudden = m.sensitivity / m.threshold, m.sensitivity / m.sudden_threshold
    return m.lasting[c] * per_lasting + m.jolt[c] * per_sudden + m.check[c]


@inline
def silence(m: View, c: Any) -> Any:
    return where(m.absence[c] > m.silent_after[c], SILENT_FLAG, 0)


@inline
def expect(m: View) -> None:
    for c in channels(m):
        likely = m.origin[c] + m.turned[c] + m.likely[c] / m.gain[c]
        unused = where(is_finite(m.reading[c]), m.previous[c], m.origin[c])
        unused = where(m.beyond[c] * m.beyond[c] > m.allowance[c], m.record[c], unused)
        is_predicted = (m.used[c] > 0) & ~(m.reading[c] == m.excused[c])
        m.expected[c] = where(is_predicted, likely, unused)


@inline
def _first_largest(m: View, values: Floats) -> int:
    most, first = fill(0), fill(-np.inf)
    for c in channels(m):
        most = maximum(values[c], most)
    for c in channels(m):
        first = maximum(first, where(values[c] >= largest(most), -positions(c), -np.inf))
    return int(min(-largest(first), m.width - 1))


@inline
def follow_shifts(m: View) -> None:
    """Undo or redo the accepted shift that most lowers the free energy, if any does."""
    best, most = -1, 0.0
    for shift in range(int(m.shifts)):
        pull = fill(0)
        for c in channels(m):
            pull += m.shift_back[shift, c] * m.gain[c] * m.deviation[c] * m.precision[c]
        saved = total(pull) * (1 - 2 * m.undone[shift]) - m.shift_energy[shift]
        if saved > most:
            best, most = shift, saved
    if best >= 0:
        m.undone[best] = 1 - m.undone[best]
        m.trusted_before = -1  # as when a channel comes or goes, the jump is nothing sudden
