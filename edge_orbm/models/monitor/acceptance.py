"""An operator's word that some rows are normal.

The model is changed at once, from those rows alone, so there is no spell in which it is blind.
A change to a few channels is a shift, which holds in every regime. A wider one is a new regime.
Either way, what was normal before stays normal.
"""

import numpy as np

from edge_orbm.kernels.library import step
from edge_orbm.kernels.monitor.constants import CODE, FEW, RAISE, SLACK, WILD
from edge_orbm.kernels.monitor.state import (
    ALARM,
    BEHAVIOUR_FLAG,
    LATEST,
    NORMAL,
    SHIFTS,
    SILENT_FLAG,
    STUCK_FLAG,
)
from edge_orbm.kernels.padding import Floats
from edge_orbm.models.monitor.allowance import (
    allow_range_and_jitter,
    allow_wander,
    extend_range,
    rely_less,
)
from edge_orbm.models.monitor.memory import Doubles, Memory
from edge_orbm.models.monitor.pooling import covariance_of
from edge_orbm.models.monitor.replaying import Mask, replay, without_spikes


def accept(m: Memory, wanted: Mask) -> None:
    """Take the latest rows as normal, in those of the `wanted` channels that are in alarm."""
    at_fault = (m.blamed > 0) | (m.stuck > 0)
    if m.state != ALARM or not (wanted & at_fault).any():
        return
    count = int(min(m.alarm_rows + RAISE - 1, LATEST))
    last = int(m.samples)
    rows = without_spikes(m.latest[np.arange(last - count + 1, last + 1) % LATEST])
    # Another fault, even one that is yet to be raised, must not be taken with it.
    rows[:, (at_fault | (m.own_score > 1)) & ~wanted] = np.nan
    chosen = wanted & at_fault
    flat = chosen & ((m.stuck > 0) | is_flat(m, m.previous, m.repeats, len(rows)))
    # A sensor that has died is missing from now on. Zero is a reading, at which it may rest.
    m.code = np.where(flat & (m.previous != 0), m.previous, m.code)
    zeros = flat & (m.previous == 0)
    m.rest[zeros] = 0
    excuse(m, rows, zeros, m.previous)
    is_dealt_with = (m.previous == m.code) | (m.previous == m.excused)
    take_as_normal(m, rows, chosen & ~is_dealt_with, m.undone.copy())
    withdraw_blame(m, chosen)


def is_few(m: Memory, chosen: Mask) -> bool:
    return int(chosen.sum()) <= max(int(m.used.sum()) // 3, 1)


def move_origin(m: Memory, offsets: Doubles) -> None:
    m.origin, m.mean, m.last = m.origin + offsets, m.mean + offsets, m.last + offsets
    m.low, m.high = m.low + offsets, m.high + offsets


def is_flat(m: Memory, value: Floats, repeats: Doubles, count: int) -> Mask:
    """Channels that held `value` for most of `count` rows, and not just because they are coarse."""
    is_code = abs(value) >= np.maximum(np.maximum(-m.low, m.high) * WILD, CODE)
    is_dead = (m.turns > FEW) & ((repeats > 2 * m.most_repeats) | (value == 0))
    return np.asarray((repeats > count / 2) & (is_code | is_dead))


def excuse(m: Memory, rows: Floats, flat: Mask, value: Floats) -> bool:
    """A channel that went flat by itself no longer follows the load, so no shift would fit it.

    Several that changed together, as when a pump stops, must still alarm one at a time.
    """
    if flat.sum() != 1:
        return False
    trial = m.copy()
    trial.excused[flat] = value[flat]
    blamed, score = replay(trial, rows, ("blamed", "own_score"), m.undone)
    if blamed.any() or score[-1].max() > 1:
        return False
    m.excused = trial.excused
    return True


def take_as_normal(m: Memory, rows: Floats, chosen: Mask, undone: Doubles) -> None:
    allow_leaps(m, rows, chosen & (m.trend != 0))
    chosen = chosen & (m.used > 0)
    if not chosen.any():
        step.renew_judge(m.array)
        return
    if (shifted := _shift_a_few(m, rows, chosen, undone)) is None:
        add_regime(m, rows, undone)  # which has a noise level of its own
    else:
        chosen = shifted
        rely_less(m, rows, chosen)
    allow_range_and_jitter(m, rows, chosen)
    allow_wander(m, rows, chosen)


def _shift_a_few(m: Memory, rows: Floats, chosen: Mask, undone: Doubles) -> Mask | None:
    """Shift these, and any not blamed yet that moved with them. Returns which, unless too many."""
    chosen = chosen.copy()
    while is_few(m, chosen) and chosen.sum() <= FEW:
        trial, state = m.copy(), undone.copy()
        _add_shift(trial, rows, chosen, state)
        others = replay(trial, rows, ["own_score"], state, chosen)[0][-1] * ~chosen
        if others.max() <= 1:
            m.array[...] = trial.array
            return chosen
        chosen[others.argmax()] = True
    return None


def allow_leaps(m: Memory, rows: Floats, counters: Mask) -> None:
    m.low = np.where(counters, np.fmin.reduce([m.low, *rows]), m.low)
    m.high = np.where(counters, np.fmax.reduce([m.high, *rows]), m.high)
    m.record[counters] = 0


def _add_shift(m: Memory, rows: Floats, chosen: Mask, undone: Doubles) -> None:
    names = ("scaled", "centre", "offset", "watched")
    scaled, centre, offset, watched = replay(m, rows, names, undone, blamed=chosen)
    gaps = np.ma.masked_where(watched * chosen == 0, scaled - centre - offset)
    shift = np.ma.median(gaps, 0).filled(0)  # type: ignore[no-untyped-call]
    shift[abs(shift) * np.sqrt(len(rows)) < SLACK * gaps.std(0).filled(0)] = 0  # only noisier
    if not shift.any():
        return
    if m.shifts == SHIFTS:  # the oldest goes, and stays as it is now
        move_origin(m, m.shift_back[0] * undone[0])
        for values in (m.shift_back, m.undone, undone):
            values[:] = np.roll(values, -1, 0)
        m.shifts -= 1
    at = int(m.shifts)
    m.shift_back[at], m.undone[at], m.shifts = -shift / m.gain, 0, at + 1
    move_origin(m, shift / m.gain)
    step.renew_judge(m.array)


def add_regime(m: Memory, rows: Floats, undone: Doubles) -> int:
    """Returns its place."""
    names = ("scaled", "centre", "offset", "noise", "watched")
    scaled, centre, offset, noise, watched = replay(m, rows, names, undone)
    scaled = np.where(watched > 0, scaled, centre + offset)
    at = step.add_regime(m.array)
    m.centres[at], m.noises[at], m.visits[at] = np.median(scaled, 0), noise.min(0), len(rows)
    m.readings[at] = len(rows)
    reach = np.sqrt(np.diag(covariance_of(m))) * SLACK  # as far as other regimes are left
    extend_range(m, np.vstack([scaled - reach, scaled + reach]), m.used > 0)
    step.renew_judge(m.array)
    # A few rows place it only roughly, and the relations in it may differ from those learned.
    [deviation] = replay(m, rows, ["deviation"], undone)
    m.noises[at] = np.maximum(m.noises[at], np.mean(deviation**2, 0)) * 2 * FEW
    step.renew_judge(m.array)
    return at


def withdraw_blame(m: Memory, chosen: Mask) -> None:
    for values in (m.blamed, m.stuck, m.blame, m.repeats):
        values[chosen] = 0
    for average in (m.quick, m.slow, m.shake, m.shake_quick, m.surprise, m.filled):
        average[m.blamed == 0] = 0
    flags = m.flags.astype(int)
    flags[chosen] &= ~(BEHAVIOUR_FLAG | STUCK_FLAG)
    m.flags, m.streak, m.trusted_before, m.changes = flags, 0, -1, m.changes + 1
    if m.state == ALARM and not (flags & ~SILENT_FLAG).any():
        m.state, m.score, m.alarm_rows = NORMAL, 0, 0
