"""An operator's word that a whole alarm was false, though it may be long past.

`acceptance` takes the present state as normal. A stored alarm may have passed through several.
"""

from collections.abc import Iterator

import numpy as np

from edge_orbm.kernels.library import step
from edge_orbm.kernels.monitor.constants import CLEAR_BELOW, RAISE, REGIME_NOVELTY, SLACK
from edge_orbm.kernels.monitor.state import SHIFTS
from edge_orbm.kernels.padding import Floats
from edge_orbm.models.monitor.acceptance import (
    add_regime,
    allow_leaps,
    excuse,
    is_few,
    is_flat,
    take_as_normal,
    withdraw_blame,
)
from edge_orbm.models.monitor.memory import Doubles, Memory
from edge_orbm.models.monitor.replaying import Mask, replay, without_spikes

_MOST_REGIMES = 8  # that one dismissal may add
_MOST_DOUBLINGS = 8  # of the noise that such a regime allows
_FOR_GOOD = 1e6  # a run of one value that no other will outlast


def dismiss(m: Memory, rows: Floats, wanted: Mask) -> None:
    """Take these rows as normal, in the `wanted` channels in which they raise an alarm."""
    rows = without_spikes(rows)
    rests = _allow_rest(m, rows, wanted)
    over = (replay(m, rows, ["own_score"])[0] > 1) & wanted
    chosen = over.any(0)
    if chosen.any():
        allow_leaps(m, rows, chosen & (m.trend != 0))
        flat = chosen & is_flat(m, m.rest, (rows == m.rest).sum(0), len(rows))
        is_excused = excuse(m, rows, flat, m.rest)
        if not (is_excused or (is_few(m, chosen) and _try_shift(m, rows, over))):
            _add_regimes(m, rows, over)
    withdraw_blame(m, chosen | rests)


def _try_shift(m: Memory, rows: Floats, over: Mask) -> bool:
    """Several channels that a shift alone does not quiet have not moved as one. It is not kept."""
    shifted, chosen = m.copy(), np.asarray(over.any(0))
    take_as_normal(shifted, rows[over.any(1)], chosen, np.zeros(SHIFTS))
    dulled = shifted.spread_quick / shifted.precision > m.spread_quick / m.precision * SLACK
    if chosen.sum() > 2 and (dulled.any() or replay(shifted, rows, ["blamed"])[0][:, chosen].any()):
        return False
    m.array[...] = shifted.array
    return True


def _allow_rest(m: Memory, rows: Floats, wanted: Mask) -> Mask:
    """A channel that held one value through most of the rows is not stuck when it does so again."""
    middle = np.sort(rows, 0)[len(rows) // 2]
    rests = wanted & ((rows == middle).sum(0) > max(len(rows) / 2, RAISE))
    m.rest = np.where(rests, middle, m.rest)
    m.rest_repeats = np.where(rests, _FOR_GOOD, m.rest_repeats)
    return np.asarray(rests)


def _add_regimes(m: Memory, rows: Floats, over: Mask) -> None:
    """A long alarm may pass through several states, such as cooling, standing and warming up."""
    [scaled], alarming, chosen = replay(m, rows, ["scaled"]), over.any(1), over.any(0)
    learned, added = m.centres[: int(m.regimes)].copy(), list[int]()
    # Regimes blend over a distance that grows with the noise of the channels that did not move.
    reach = REGIME_NOVELTY + SLACK * np.mean(np.var(scaled, 0) * ~chosen)
    for group in _groups(scaled[alarming][:, chosen]):  # other channels' noise would split them
        centre, own = np.median(scaled[alarming][group], 0), rows[alarming][group]
        apart = np.mean((learned - centre) ** 2, 1).min()
        if apart > reach or not added:  # a nearer one would bend what is expected there
            added.append(add_regime(m, own, np.zeros(SHIFTS)))
    for passing in added[1:]:  # the machine never passes through in quite the same way twice
        m.noises[passing, chosen] = np.maximum(m.noises[passing, chosen], 1)
    step.renew_judge(m.array)
    _allow_steps(m, rows, np.asarray(alarming), added)


def _allow_steps(m: Memory, rows: Floats, alarming: Mask, added: list[int]) -> None:
    """The way from one regime to the next must pass too, which only the rows in order show."""
    for _ in range(_MOST_DOUBLINGS):
        score, scaled = replay(m, rows, ("own_score", "scaled"))
        growth = np.ones(m.noises.shape)
        for at in np.flatnonzero(alarming & (score > CLEAR_BELOW).any(1)):
            nearest = np.sum((m.centres[: int(m.regimes)] - scaled[at]) ** 2, 1).argmin()
            if nearest in added:
                growth[nearest, score[at] > CLEAR_BELOW] = 2
        if growth.max() == 1:
            break
        m.noises = m.noises * growth
        step.renew_judge(m.array)


def _groups(scaled: Doubles) -> Iterator[Mask]:
    """The largest groups of rows that are alike, largest first."""
    lengths = np.sum(scaled**2, 1)
    alike = lengths[:, None] + lengths - 2 * scaled @ scaled.T < REGIME_NOVELTY * scaled.shape[1]
    for _ in range(_MOST_REGIMES):
        if not alike.any():
            return
        yield (group := alike[alike.sum(1).argmax()].copy())
        alike[group] = alike[:, group] = False
