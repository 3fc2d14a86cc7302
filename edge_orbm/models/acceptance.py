"""An operator's word that the present behaviour is the new normal."""

import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.models.memory import Memory

_PLAIN = 3.0  # standard deviations
_MAX_SHIFTED = 64


def take_as_normal(memory: Memory) -> None:
    """Shift the channels that have moved, in every regime, and study the next rows.

    When much has moved, and far, the machine is in a new regime instead, and the old ones stand.
    """
    s, rows = memory.s, memory.rows
    shift = _fewest_shifts(memory)
    is_few = np.count_nonzero(shift) <= max(len(shift) // 3, 1)
    if is_few or np.mean(shift**2) < tuning.BLEND:
        for row in (at.ORIGIN, at.LOW, at.HIGH):
            rows[row] += shift / rows[at.GAIN]
    else:
        s[at.UNREST] = np.inf
    stuck = rows[at.STATUS] == at.STUCK
    rows[at.REST, stuck] = rows[at.X, stuck]
    rows[at.REST_RUN, stuck] = np.inf  # so that no other value takes its place
    rows[at.SURPRISE : at.X] = 0
    s[at.STREAK : at.STATE] = 0
    s[at.LEARN_UNTIL] = s[at.LEARNED] + tuning.ACCEPT_ROWS
    s[at.STATE] = at.OFF if s[at.STATE] == at.OFF else at.LEARNING


def _fewest_shifts(memory: Memory) -> NDArray[np.float64]:
    """Scaled offsets of as few channels as explain the evidence, chosen greedily."""
    rows = memory.rows.astype(np.float64)
    now, quick = rows[at.SURPRISE], rows[at.QUICK]
    is_sudden = np.any(abs(now - quick) > 1.5 * _PLAIN * np.sqrt(rows[at.SPREAD]))
    surprise, spread = (now, rows[at.SPREAD]) if is_sudden else (quick, rows[at.SPREAD_QUICK])
    unit = np.sqrt(rows[at.NOISE] * memory.s[at.STRETCH]) * rows[at.PRECISION]
    evidence, usual = surprise * unit, np.sqrt(spread) * unit
    precision = memory.precision()
    watched = (rows[at.STATUS] == at.FINE) & (rows[at.USED] > 0)
    chosen, shift = [], np.zeros(len(unit))
    while len(chosen) < _MAX_SHIFTED:
        unexplained = (evidence - precision @ shift) * watched
        if np.all(abs(unexplained) <= _PLAIN * usual):
            break
        chosen.append(np.argmax(unexplained**2 / rows[at.PRECISION]))
        shift[chosen] = np.linalg.lstsq(precision[np.ix_(chosen, chosen)], evidence[chosen])[0]
    return shift
