"""Renewing the judge from what has been learned since it was last renewed.

Rows are scored by a judge that lags behind. Its errors are then those on unseen rows, which is what
the thresholds need, and a fault cannot be learned before it has been scored.
"""

import numpy as np

from edge_orbm.kernels.jit import inline, routine
from edge_orbm.kernels.lanes import fill, minimum, where
from edge_orbm.kernels.linear import dot
from edge_orbm.kernels.monitor.calibration import set_limits
from edge_orbm.kernels.monitor.constants import (
    CLIP,
    CONSTANT,
    FEW,
    HORIZON,
    LAG,
    LIMIT,
    REVERSALS,
    RIDGE,
    SLACK,
    SLOW,
    STEP,
    WILD,
)
from edge_orbm.kernels.monitor.couplings import renew_couplings
from edge_orbm.kernels.monitor.network import gradient
from edge_orbm.kernels.monitor.state import ANGLE, CONTEXT, HALF_TURN, JUDGED, LEFT_OUT
from edge_orbm.kernels.monitor.survey import is_angle
from edge_orbm.kernels.monitor.view import View, channels

_SMALLEST = float(np.finfo(np.float32).tiny) * LIMIT  # of a scale, and 1 / the largest


@routine
def renew(m: View) -> None:
    resize = m.say  # what each channel's scaled values are multiplied by
    for c in channels(m):
        resize[c] = fill(1)
    m.counters = 0
    for i in range(int(m.width)):
        _assign_role(m, i)
        resize[i] = _choose_scale(m, i) * m.used[i]
    for c in channels(m):
        factor = resize[c]
        m.row_before[c] *= factor
        m.filled[c] *= minimum(factor, 1)
        m.squares[c] *= factor * factor
        m.spread_step[c] = where(factor > 0, minimum(m.spread_step[c] * factor * factor, CLIP), 1)
        m.unexplained[c] *= factor * factor
        for regime in range(len(m.centres)):
            m.known_centres[regime, c] = m.centres[regime, c] = m.centres[regime, c] * factor
            noise = minimum(m.noises[regime, c] * factor * factor, LIMIT**2)
            # A regime that was last visited before a channel joined knows nothing of it.
            m.noises[regime, c] = noise
            m.known_noises[regime, c] = where(m.readings[regime, c] > 0, noise, SLACK)
    m.known_regimes = m.regimes
    renew_couplings(m, resize)
    _weigh_shifts(m)
    set_limits(m)
    m.age = m.surprises = 0
    m.due = max((HORIZON * m.pace if m.ready else m.studied) / LAG, FEW)


@inline
def _weigh_shifts(m: View) -> None:
    """With a margin, or noise would flip a small shift back and forth and look like more noise."""
    for shift in range(int(m.shifts)):
        for c in channels(m):
            m.gap[c] = m.shift_back[shift, c] * m.gain[c]
        gradient(m, m.gap, m.pull)
        m.shift_energy[shift] = dot(m.gap, m.pull, len(m.gap)) / 2 + SLACK


@inline
def _assign_role(m: View, i: int) -> None:
    rises, falls, low, high = m.rises[i], m.falls[i], m.low[i], m.high[i]
    counts = rises + falls >= FEW and min(rises, falls) < (rises + falls) * REVERSALS
    # An angle that goes all the way round has no place in a linear model.
    circles = is_angle(m, i) and high - low > HALF_TURN
    known = m.seen[i] > 0 and m.role[i] != LEFT_OUT and not circles
    m.used[i], m.judged[i] = known and not counts, known and m.role[i] != CONTEXT
    m.trend[i] = (1 if rises > falls else -1) * (known and counts)
    m.counters += known and counts
    # A saw has gone back at least twice, and by nearly its whole range each time.
    teeth = min(m.risen[i], m.fallen[i]) / (np.float64(high) - low)
    m.saws[i] = known and counts and teeth > max(min(rises, falls), 2) * (1 - 1 / FEW)
    m.saw_end[i] = high if rises > falls else low
    # Nothing but an angle goes from about 180 to about -180.
    at_seam = abs(max(-low, high) - HALF_TURN) < FEW and high - low < HALF_TURN
    m.wraps[i] = np.inf if is_angle(m, i) else (HALF_TURN + 1) * (at_seam and m.ready > 0)

    # Only a channel that is seen to jitter shows how long it can stay put.
    limit = m.most_repeats[i] * WILD + SLOW
    may_die = m.judged[i] or (circles and m.role[i] in (JUDGED, ANGLE))
    lively = may_die and not counts and m.turns[i] > SLOW * WILD
    m.stuck_after[i] = limit if lively else np.inf
    patience = SLOW * m.pace + min(2 * m.longest_absence[i], HORIZON * m.pace)
    m.silent_after[i] = patience if may_die or m.gate[i] else np.inf


@inline
def _choose_scale(m: View, i: int) -> float:
    """Set a channel's gain and what depends on it. Returns the new gain over the old."""
    changes = m.rises[i] + m.falls[i]
    if changes:
        floor = min(m.resolution[i], 1 / _SMALLEST) * STEP * max(1 - changes / m.seen[i], 0) ** 2
    else:  # a constant has no scale but its value, and one at zero is taken for a flag
        floor = CONSTANT * (abs(m.mean[i]) or 1.0)
    span = (np.float64(m.high[i]) - m.low[i]) / (2 * CLIP)  # the range may have grown by drift
    size = min(max(np.sqrt(m.variance[i]), floor, span, _SMALLEST), 1 / _SMALLEST)
    before, m.gain[i] = np.float64(m.gain[i]), 1 / size
    m.floor[i] = min(floor / size, 1) ** 2
    m.lowest[i] = max((np.float64(m.low[i]) - m.origin[i]) / size, -LIMIT)
    m.highest[i] = min((np.float64(m.high[i]) - m.origin[i]) / size, LIMIT)
    return float(min(max(m.gain[i] / before, RIDGE**2), LIMIT))
