"""An operator's word that the present behaviour is the new normal."""

import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.models.memory import Memory

Vector = NDArray[np.float64]

_PLAIN = 3.0  # standard deviations
_MAX_SHIFTED = 64
_REGIMES_TRIED = 6


def take_as_normal(memory: Memory) -> None:
    """Shift the channels that have moved, in every regime, and study the next rows.

    When much has moved, and far, the machine is in a new regime instead, and the old ones stand.
    """
    s, rows = memory.s, memory.rows
    shift = _fewest_shifts(memory)
    is_few = np.count_nonzero(shift) <= max(len(shift) // 3, 1)
    if is_few or np.mean(shift**2) < tuning.REGIME_NOVELTY:
        for row in (at.ORIGIN, at.LOW, at.HIGH):
            rows[row] += shift / rows[at.GAIN]
    else:
        s[at.UNREST] = np.inf
    stuck = rows[at.STATUS] == at.STUCK
    rows[at.SENTINEL, stuck], rows[at.VOTES, stuck] = rows[at.X, stuck], np.inf  # now missing
    rows[at.SURPRISE : at.X] = 0
    s[at.STREAK : at.STATE] = 0
    s[at.LEARN_UNTIL] = s[at.LEARNED] + tuning.ACCEPT_ROWS
    s[at.STATE] = at.OFF if s[at.STATE] == at.OFF else at.LEARNING


def _fewest_shifts(memory: Memory) -> Vector:
    """Scaled offsets of as few channels as explain the latest rows, seen from a regime near them.

    The change may have carried the rows closer to another regime than to their own.
    """
    rows, precision = memory.rows.astype(np.float64), memory.precision()
    now, quick = rows[at.SURPRISE], rows[at.QUICK]
    is_sudden = np.any(abs(now - quick) > 1.5 * _PLAIN * np.sqrt(rows[at.SPREAD]))
    surprise, spread = (now, rows[at.SPREAD]) if is_sudden else (quick, rows[at.SPREAD_QUICK])
    unit = np.sqrt(rows[at.NOISE] * max(memory.s[at.STRETCH], 1)) * rows[at.PRECISION]
    watched = (rows[at.STATUS] == at.FINE) & (rows[at.USED] > 0)
    plain = np.where(watched, _PLAIN * np.sqrt(spread) * unit, np.inf)

    z = (np.where(watched, rows[at.X], rows[at.EXPECTED]) - rows[at.ORIGIN]) * rows[at.GAIN]
    offsets = (z - memory.regimes()[0]) * rows[at.USED]
    nearest = offsets[np.argsort(np.sum(offsets**2, 1))[:_REGIMES_TRIED]]
    views = [surprise * unit, *(nearest @ precision + (surprise - now) * unit)]
    return min((_explain(view, plain, precision) for view in views), key=np.count_nonzero)


def _explain(evidence: Vector, plain: Vector, precision: Vector) -> Vector:
    """Add the most telling channel until what is left is plain, then drop any not needed."""

    def fit(chosen: list[int]) -> tuple[Vector, Vector]:
        shift = np.zeros(len(evidence))
        shift[chosen] = np.linalg.solve(precision[np.ix_(chosen, chosen)], evidence[chosen])
        left = evidence - shift[chosen] @ precision[chosen]
        return shift, np.where(abs(left) > plain, left**2 / np.diag(precision), 0)

    chosen: list[int] = []
    while len(chosen) < _MAX_SHIFTED and (unexplained := fit(chosen)[1]).any():
        chosen.append(int(np.argmax(unexplained)))
    for channel in list(chosen):
        others = [other for other in chosen if other != channel]
        chosen = chosen if fit(others)[1].any() else others
    return fit(chosen)[0]
