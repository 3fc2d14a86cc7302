"""One row through a monitor: score it, then learn from the channels that are healthy."""

import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels.jit import Floats, entry_point, inline, routine
from edge_orbm.kernels.lanes import fill, largest, maximum, minimum, sqrt, total, where
from edge_orbm.kernels.layer import copy_row, is_finite
from edge_orbm.kernels.monitor.blame import assign_blame, conclude, expect, follow_shifts, silence
from edge_orbm.kernels.monitor.calibration import calibrate, learn_jumps, learn_warm_up
from edge_orbm.kernels.monitor.constants import HORIZON, LAG, QUANTILE, RIDGE, SAMPLING, SLOW
from edge_orbm.kernels.monitor.counters import watch_counters
from edge_orbm.kernels.monitor.network import learn_network, weigh_evidence
from edge_orbm.kernels.monitor.readings import (
    is_far_out,
    is_present,
    is_running,
    learn_repeats,
    scale,
    still_crossed,
    take_readings,
)
from edge_orbm.kernels.monitor.regimes import learn_regime, make_room, place
from edge_orbm.kernels.monitor.renewal import renew
from edge_orbm.kernels.monitor.scoring import score_channels
from edge_orbm.kernels.monitor.state import (
    ALARM,
    FINE,
    GOLDEN_RATIO,
    LATEST,
    LEARNING,
    MISSING,
    NORMAL,
    OFF,
)
from edge_orbm.kernels.monitor.survey import survey
from edge_orbm.kernels.monitor.view import View, channels, view


@entry_point("f4[::1]")
def step_one(memory: Floats) -> tuple[float, int, int]:
    """Take the row in `incoming`. Returns its score, state and top channel."""
    m = view(memory)
    copy_row(m.incoming, m.reading, len(m.reading))
    _step(m)
    return m.score, int(m.state), int(m.top)


@entry_point("f4[::1], f4[:, ::1], b1[:, ::1], f4[:, ::1], f4[:, :, ::1], b1", nogil=True)
def step_many(
    memory: Floats,
    rows: Floats,
    held: NDArray[np.bool_],
    verdicts: Floats,
    details: Floats,
    until_change: bool,
) -> int:
    """Take rows, and return how many. `held`, `verdicts` and `details` may each be empty.

    verdicts[:, row] is score, state and top channel.
    details[:, row] is expected, share, status, flags and evidence.
    """
    m = view(memory)
    changes = m.changes
    for i in range(len(rows)):
        copy_row(rows[i], m.reading, rows.shape[1])
        for channel in range(held.shape[1]):
            m.held[channel] = held[i, channel]
        _step(m)
        if verdicts.size:
            verdicts[0, i], verdicts[1, i], verdicts[2, i] = m.score, m.state, m.top
        if details.size:
            _explain(m, details, i)
        if until_change and m.changes != changes:
            return i + 1
    return len(rows)


@entry_point("f4[::1]")
def renew_judge(memory: Floats) -> None:
    renew(view(memory))


@entry_point("f4[::1]")
def add_regime(memory: Floats) -> int:
    """Returns its place, for the caller to fill."""
    return make_room(view(memory))


@routine
def _step(m: View) -> None:
    m.samples += 1
    state = _judge_and_learn(m) if not m.gated or is_running(m) else _switch_off(m)
    m.changes += state != m.state
    m.state = state


@inline
def _judge_and_learn(m: View) -> int:
    learning = not m.paused and not m.ready
    has_readings = take_readings(m, not m.paused)
    if learning:
        survey(m)
    if not m.paused and m.age >= m.due:
        _renew_or_finish(m)
    scale(m)
    if m.counters:
        watch_counters(m)
    place(m, m.known_centres, m.known_noises, int(m.known_regimes))
    weigh_evidence(m)
    score_channels(m)
    rest = assign_blame(m)
    follow_shifts(m)
    expect(m)
    in_alarm = conclude(m)
    copy_row(m.reading, m.latest[int(m.samples) % LATEST], len(m.reading))

    if has_readings and (learning or (rest <= 1 and not m.paused and not m.still)):
        _learn(m, rest)
    if not m.ready and m.studied >= m.learn_most:
        m.ready = 1
        renew(m)
    return ALARM if in_alarm else NORMAL if m.ready else LEARNING


@inline
def _renew_or_finish(m: View) -> None:
    """Learning ends by itself once it has lasted long enough and a whole lag held no surprise."""
    is_calm = m.age * 2 * LAG > m.studied and m.surprises <= m.age * (1 - QUANTILE)
    if m.studied >= m.learn_least and is_calm:
        m.ready = 1
    renew(m)


@inline
def _learn(m: View, rest: float) -> None:
    m.learned += 1
    m.age += 1
    rows = weight = 1.0
    if m.ready:
        if m.learned * GOLDEN_RATIO % 1 >= 1 / SAMPLING or not _is_mostly_trusted(m):
            return
        # However short the learning period was, a later row moves things no faster than drift.
        rows, weight = SAMPLING, SAMPLING * min(m.studied / (HORIZON * m.pace), 1)
        _follow_range(m, rows / (HORIZON * m.pace))
        if m.alarm_rows and _has_straggler(m):
            return
    else:
        m.studied += 1
        learn_repeats(m)
        learn_jumps(m)
        learn_warm_up(m)
        # What keeps surprising the judge is new, and must not be taken for its usual error.
        m.surprises += rest > 1
        if m.surprises >= SLOW * m.pace:
            m.due = 0
    if m.known_regimes and not m.still:
        calibrate(m, rows)
    if m.trusted_before:
        weight = learn_regime(m, rows, weight, rest > 1)
        learn_network(m, weight / m.pace / (LAG if m.ready else 1))  # relations outlast levels


@inline
def _is_mostly_trusted(m: View) -> bool:
    """With many channels at fault, the rest may be wrong in ways that nothing is left to show."""
    margin = fill(0)
    for c in channels(m):
        margin += m.trusted[c] - 2 * (m.watched[c] - m.trusted[c])
    return bool(total(margin) > 0)


@inline
def _has_straggler(m: View) -> bool:
    """During an alarm, a channel that is far out but not blamed may well be part of the fault."""
    stragglers = fill(0)
    for c in channels(m):
        stragglers += where(is_far_out(m, c), m.trusted[c] * m.judged[c], 0)
    return bool(total(stragglers) > 0)


@inline
def _follow_range(m: View, rate: float) -> None:
    for c in channels(m):
        x = m.origin[c] + m.scaled[c] / m.gain[c]
        m.low[c] += minimum(x - m.low[c], 0) * m.trusted[c] * rate
        m.high[c] += maximum(x - m.high[c], 0) * m.trusted[c] * rate


@inline
def _switch_off(m: View) -> int:
    """Nothing is judged, but a channel of the `running` condition can still fall silent.

    If only silent channels say that it is off, it may well be running, so its upper red lines hold.
    The lower ones do not, since a machine at rest is past them.
    """
    halted = fill(0)
    for c in channels(m):
        m.absence[c] = where(is_present(m, c), 0, m.absence[c] + 1) * m.gate[c]
        halted = maximum(halted, where(silence(m, c) > 0, 0, m.gate[c] - m.runs[c]))
        m.gap[c] = still_crossed(m, c, m.reading[c] > m.line_high[c])
    recording = m.recording
    for at in range(len(recording)):
        recording[at] = 0
    m.still = 0
    for c in channels(m):
        m.crossed[c] = m.gap[c] * (1 - largest(halted))
        m.stuck[c] = m.own_score[c] = m.lasting[c] = m.jolt[c] = m.check[c] = fill(0)
        m.expected[c] = where(is_finite(m.reading[c]), m.reading[c], m.origin[c])
        m.status[c] = where(is_present(m, c), FINE, MISSING)
    return ALARM if conclude(m) else OFF


@inline
def _explain(m: View, details: Floats, i: int) -> None:
    blames = fill(0)
    for c in channels(m):
        blames += m.blame[c]
    for c in channels(m):
        m.response[c] = m.blame[c] / max(total(blames), RIDGE)
        m.residual[c] = m.quick[c] / sqrt(m.spread_quick[c] + m.floor[c] * m.precision[c])
    for part, values in enumerate((m.expected, m.response, m.status, m.flags, m.residual)):
        copy_row(values, details[part, i], details.shape[2])
