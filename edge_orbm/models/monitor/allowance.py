"""Widening a monitor's limits by as much as accepted rows need, and no more."""

import numpy as np

from edge_orbm.kernels.library import step
from edge_orbm.kernels.monitor.constants import CLIP, QUICK, SLACK, SLOW
from edge_orbm.kernels.padding import Floats
from edge_orbm.models.monitor.memory import Doubles, Memory
from edge_orbm.models.monitor.replaying import Mask, replay


def rely_less(m: Memory, rows: Floats, chosen: Mask) -> None:
    """The network must know what a shift leaves over, or the others would alarm in its place."""
    deviation, noise = _settled(replay(m, rows, ("deviation", "noise"), m.undone))
    variance, usual, before = np.mean(deviation**2, 0), noise.mean(0), 1 / m.precision
    extra = 2 * variance * (chosen & (variance > 2 * m.spread * usual))
    jitter = np.minimum(extra, _mean_step(deviation))
    m.unexplained += extra * m.mass
    m.spread_beyond += jitter / CLIP
    for spread, squares in (
        (m.spread, extra),
        (m.spread_quick, jitter / (2 * QUICK)),
        (m.spread_slow, jitter / (2 * SLOW)),
        (m.spread_sudden, jitter / SLACK),  # jumps need only stay under the threshold
    ):
        wider = np.maximum(spread * usual, squares) / (usual + extra)
        spread[extra > 0] = wider[extra > 0]
    _renew_with_new_floors(m)
    # What they used to explain of the others is now error, and of a kind that does not average out.
    lost = np.maximum(1 / m.precision - before, 0) * ~chosen
    for spread in (m.spread, m.spread_quick, m.spread_slow):
        spread += np.maximum(1 - spread, 0) * lost / (usual + lost)


def allow_range_and_jitter(m: Memory, rows: Floats, chosen: Mask) -> None:
    names = ("scaled", "watched", "step")
    scaled, watched, steps = _settled(replay(m, rows, names, m.undone, chosen))
    extend_range(m, np.where(watched > 0, scaled, m.lowest), chosen)
    jitter = np.mean(steps**2, 0)
    m.spread_step = np.where(chosen & (jitter > 2 * m.spread_step), 2 * jitter, m.spread_step)
    m.spread_shake[chosen] = np.maximum(m.spread_shake, m.shake**2 / 2)[chosen]
    _renew_with_new_floors(m)


def _mean_step(values: Doubles) -> Doubles:
    return np.asarray(np.sum(np.diff(values, axis=0) ** 2, 0) / max(len(values) - 1, 1))


def allow_wander(m: Memory, rows: Floats, chosen: Mask) -> None:
    """Allow twice the deviation that is left in the rows and no more, or the channel goes blind."""
    quick, jolt = _settled(replay(m, rows, ("quick", "jolt"), m.undone, chosen))
    lasting = (2 * quick) ** 2 * (1 / m.spread_quick + 1 / m.spread_slow)  # were it to last
    for spread, scores in (
        (m.spread_quick, lasting / m.threshold),
        (m.spread_slow, lasting / m.threshold),
        (m.spread_sudden, jolt / m.sudden_threshold),
    ):
        spread *= np.maximum(scores.max(0) * m.sensitivity * chosen, 1)
    _renew_with_new_floors(m)


def _settled(values: Doubles) -> Doubles:
    return values[:, values.shape[1] // 4 :]  # the first rows may be the change itself


def _renew_with_new_floors(m: Memory) -> None:
    m.studied_then = -1
    step.renew_judge(m.array)


def extend_range(m: Memory, scaled: Doubles, which: Mask) -> None:
    values = m.origin + scaled / m.gain
    m.low = np.where(which, np.minimum(m.low, values.min(0)), m.low)
    m.high = np.where(which, np.maximum(m.high, values.max(0)), m.high)
