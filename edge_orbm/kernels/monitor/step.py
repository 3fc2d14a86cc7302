"""One row through a monitor: score it, then learn it if it is healthy."""

import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels.jit import Floats, bulk_kernel, inline, kernel, routine
from edge_orbm.kernels.lanes import blocks, fill, largest, maximum, total, where
from edge_orbm.kernels.layer import copy_row, is_finite
from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.kernels.monitor.alarm import conclude, latch
from edge_orbm.kernels.monitor.calibration import calibrate
from edge_orbm.kernels.monitor.channels import scaled, survey
from edge_orbm.kernels.monitor.layout import Scalars
from edge_orbm.kernels.monitor.network import learn_network, weigh_evidence
from edge_orbm.kernels.monitor.regimes import follow_drift, place, settle, study_regime
from edge_orbm.kernels.monitor.scoring import score
from edge_orbm.kernels.monitor.stuck import count_repeats, learn_repeats


@kernel
def step_one(s: Scalars, t: Floats, u: Floats) -> tuple[float, int, int]:
    """Take the row in INPUT. Returns its score, state and top channel."""
    copy_row(t[at.INPUT], t[at.X], t.shape[1])
    _step(s, t, u)
    return s[at.SCORE], int(s[at.STATE]), int(s[at.TOP])


@bulk_kernel
def step_many(
    s: Scalars,
    t: Floats,
    u: Floats,
    rows: Floats,
    held: NDArray[np.bool_],
    verdicts: Floats,
    details: Floats,
    stop_at_change: bool,
) -> int:
    """Take rows, and return how many. `held`, `verdicts` and `details` may each be empty.

    verdicts[:, row] is score, state and top channel; details[:, row] is expected, share and status.
    """
    width, state = rows.shape[1], s[at.STATE]
    for i in range(len(rows)):
        copy_row(rows[i], t[at.X], width)
        for channel in range(held.shape[1]):
            t[at.HELD, channel] = held[i, channel]
        _step(s, t, u)
        if verdicts.size:
            verdicts[0, i], verdicts[1, i], verdicts[2, i] = s[at.SCORE], s[at.STATE], s[at.TOP]
        if details.size:
            _explain(t, details, i)
        if stop_at_change and s[at.STATE] != state:
            return i + 1
    return len(rows)


@routine
def _step(s: Scalars, t: Floats, u: Floats) -> None:
    s[at.SAMPLES] += 1
    if not _is_running(s, t):
        _switch_off(s, t)
        return
    studying = s[at.LEARNED] < s[at.LEARN_UNTIL] and not s[at.PAUSED]
    count_repeats(s, t)
    if studying:
        survey(s, t, u)
        learn_repeats(s, t)
    has_readings = _select(t, studying)
    place(s, t, u)
    weigh_evidence(s, t, u)
    settle(s, t, u)
    raw = score(s, t, studying)
    conclude(s, t, raw)
    # A row with no sound reading can raise an alarm, by being stuck, but cannot clear one.
    if s[at.LEARNED] >= s[at.LEARN_UNTIL] and (has_readings or s[at.SCORE] > 1):
        latch(s)

    healthy = s[at.SCORE] <= 1 and not (s[at.RAISED] or s[at.STILL] or s[at.PAUSED])
    if has_readings and (studying or healthy):
        _learn(s, t, u, raw, studying)
    if s[at.LEARNED] < s[at.LEARN_UNTIL]:
        s[at.STATE] = at.LEARNING
    else:
        s[at.STATE], s[at.READY] = at.ALARM if s[at.RAISED] else at.NORMAL, True


@inline
def _is_running(s: Scalars, t: Floats) -> bool:
    """While the channel that tells is missing, its last answer stands."""
    if s[at.GATE] < 0:
        return True
    value = t[at.X, int(s[at.GATE])]
    if np.isfinite(value):
        s[at.RUNNING] = (s[at.GATE_LOW] <= value <= s[at.GATE_HIGH]) == (s[at.GATE_INSIDE] > 0)
    return bool(s[at.RUNNING])


@inline
def _switch_off(s: Scalars, t: Floats) -> None:
    for scalar in range(at.RUNNING, at.SCALAR_COUNT):
        s[scalar] = 0
    s[at.STATE] = at.OFF
    for c in blocks(t.shape[1]):
        for row in range(at.PREVIOUS, at.X):
            t[row, c] = fill(0)
        t[at.BLAME, c] = t[at.HELD, c] = fill(0)
        present = is_finite(t[at.X, c])
        t[at.EXPECTED, c] = where(present, t[at.X, c], t[at.ORIGIN, c])
        t[at.STATUS, c] = where(present, at.FINE, at.MISSING)


@inline
def _select(t: Floats, studying: bool) -> bool:
    """Set Z, TAKEN and WATCHED. Returns whether the row has any sound reading."""
    readings = fill(0)
    for c in blocks(t.shape[1]):
        sound = where(t[at.STATUS, c] == at.FINE, 1, 0)
        if not studying:
            t[at.TAKEN, c] = sound * t[at.USED, c]
        t[at.WATCHED, c] = t[at.TAKEN, c] * t[at.USED, c]
        t[at.Z, c] = scaled(t, c) * t[at.TAKEN, c]
        readings = maximum(readings, sound)
    return bool(largest(readings) > 0)


@inline
def _learn(s: Scalars, t: Floats, u: Floats, raw: float, studying: bool) -> None:
    s[at.LEARNED] += 1
    taken = fill(0)
    for c in blocks(t.shape[1]):
        filled = t[at.CENTRE, c] + t[at.OFFSET, c]
        t[at.Z, c] = where(t[at.TAKEN, c] > 0, t[at.Z, c], filled)
        taken = maximum(taken, t[at.TAKEN, c])
    if largest(taken) == 0:
        return
    if studying:
        study_regime(s, t, u, raw)
        calibrate(s, t, raw)
        s[at.STUDIED] += 1
        weight = 1.0
    else:
        follow_drift(s, t, u)
        # The nearer the threshold, the likelier a fault that has not been raised yet.
        weight = min(s[at.MASS] / tuning.NETWORK_HORIZON, 1) * (1.01 - s[at.SCORE]) ** 4
    # A familiar regime counts for less and less, so that a month of it drowns no other.
    learn_network(s, t, u, weight * min(tuning.FAMILIAR / u[at.VISITS, int(s[at.NEAREST])], 1))


@inline
def _explain(t: Floats, details: Floats, i: int) -> None:
    blames = fill(0)
    for c in blocks(t.shape[1]):
        blames += t[at.BLAME, c]
    for c in blocks(t.shape[1]):
        t[at.RESPONSE, c] = t[at.BLAME, c] / (total(blames) + tuning.NO_BLAME)
    for part, row in enumerate((at.EXPECTED, at.RESPONSE, at.STATUS)):
        copy_row(t[row], details[part, i], details.shape[2])
