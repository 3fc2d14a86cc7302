"""Operating regimes: a second group of hidden units, each a centre and a noise level."""

import numpy as np

from edge_orbm.kernels.jit import Floats, inline, kernel, routine
from edge_orbm.kernels.lanes import blocks, fill, maximum, minimum, total
from edge_orbm.kernels.layer import flushed
from edge_orbm.kernels.linear import combine, dot
from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.kernels.monitor.calibration import recent_rate
from edge_orbm.kernels.monitor.layout import Scalars
from edge_orbm.kernels.monitor.network import gradient


@inline
def place(s: Scalars, t: Floats, u: Floats) -> None:
    """Blend the regimes near Z into CENTRE and NOISE, and set OFFSET and NEAREST."""
    count, distance, mix = int(s[at.REGIME_COUNT]), u[at.DISTANCE], u[at.MIX]
    watched = fill(0)
    for c in blocks(t.shape[1]):
        # One step of a flag or a coarse channel is no reason to leave a regime.
        t[at.SAY, c] = t[at.WATCHED, c] / (1 + t[at.FLOOR, c] * t[at.FLOOR, c] * tuning.STEPPY)
        watched += t[at.SAY, c]
    share = np.float32(1) / max(total(watched), np.float32(1))
    nearest, least = 0, np.float32(np.inf)
    for regime in range(count):
        squares = fill(0)
        for c in blocks(t.shape[1]):
            gap = t[at.Z, c] - t[at.CENTRES + regime, c]
            squares += minimum(gap * gap, tuning.FAR) * t[at.SAY, c]
        apart = total(squares) * share
        distance[regime] = apart
        if apart < least:
            nearest, least = regime, apart
    s[at.NEAREST] = nearest
    # Far from a regime's centre its relations are less sure.
    unusual = min(max(least / s[at.USUAL_DISTANCE] - 1, 0), tuning.STRETCH_CLIP)
    s[at.STRETCH] = 1 + unusual * tuning.STRETCH

    reach = tuning.BLEND + tuning.BLEND_FAR * least
    weights = fill(0)
    for r in blocks(at.REGIMES):
        near = maximum(1 - (distance[r] - least) / reach, 0)
        visits = u[at.VISITS, r]
        mix[r] = near * near * near * near * visits / (visits + tuning.REGIME_SHRINK)
        weights += mix[r]
    whole = max(total(weights), np.float32(1e-12))
    for r in blocks(at.REGIMES):
        mix[r] /= whole
    combine(t[at.CENTRES :], count, mix, t[at.CENTRE])
    combine(t[at.NOISES :], count, mix, t[at.NOISE])
    for c in blocks(t.shape[1]):
        t[at.NOISE, c] += tuning.NOISE_PRIOR / t[at.PRECISION, c]
        t[at.OFFSET, c] = (t[at.Z, c] - t[at.CENTRE, c]) * t[at.WATCHED, c]


@inline
def settle(s: Scalars, t: Floats, u: Floats) -> None:
    """Move CENTRE between the blended regimes, one step down the free energy.

    Distance alone can pick the wrong one, for a row that an ordinary cause has carried far.
    """
    for c in blocks(t.shape[1]):
        t[at.DIRECTION, c] = fill(0)
    slope = np.float32(0)
    for regime in range(int(s[at.REGIME_COUNT])):
        share = u[at.MIX, regime]
        if 0 < share < 1:
            pulls = fill(0)
            for c in blocks(t.shape[1]):
                t[at.RESIDUAL, c] = t[at.CENTRES + regime, c] - t[at.CENTRE, c]
                pulls += t[at.RESIDUAL, c] * t[at.EVIDENCE, c]
            pull = total(pulls)
            slope += share * pull * pull
            for c in blocks(t.shape[1]):
                t[at.DIRECTION, c] += t[at.RESIDUAL, c] * (share * pull)
    if slope <= tuning.LEAST_SLOPE:
        return
    gradient(s, t, u, at.DIRECTION, at.RESPONSE)
    bend = max(dot(t[at.DIRECTION], t[at.RESPONSE], t.shape[1]), 0)
    length = min((slope - tuning.LEAST_SLOPE) / (slope + bend), tuning.REACH / np.sqrt(slope))
    for c in blocks(t.shape[1]):
        t[at.CENTRE, c] += t[at.DIRECTION, c] * length
        t[at.OFFSET, c] -= t[at.DIRECTION, c] * length
        t[at.EVIDENCE, c] -= t[at.RESPONSE, c] * length


@inline
def study_regime(s: Scalars, t: Floats, u: Floats, raw: float) -> None:
    """Learn the row into the nearest regime, or into a new one."""
    if _is_restless(s, t, u, raw):
        _grow(s, t, u)
    regime = int(s[at.NEAREST])
    visits = u[at.VISITS, regime]
    _follow(s, t, u, 1 / min(visits + 1, tuning.FAMILIAR))
    rate = recent_rate(visits)
    for c in blocks(t.shape[1]):
        deviation = t[at.EVIDENCE, c] / t[at.PRECISION, c]
        seen = minimum(deviation * deviation, t[at.NOISE, c] * tuning.NOISE_CLIP)
        gap = flushed(seen - t[at.NOISES + regime, c])
        t[at.NOISES + regime, c] += gap * t[at.WATCHED, c] * rate


@inline
def _follow(s: Scalars, t: Floats, u: Floats, rate: float) -> None:
    """Move the nearest regime's centre towards the row. No other regime forgets anything."""
    regime = int(s[at.NEAREST])
    u[at.VISITS, regime] += 1
    # While learning, a channel that joined late has had fewer of the regime's visits.
    studied = 0 if s[at.READY] else s[at.STUDIED]
    for c in blocks(t.shape[1]):
        own = minimum(maximum(studied / (t[at.SEEN, c] + 1), 1) * rate, 1)
        t[at.CENTRES + regime, c] += flushed(t[at.Z, c] - t[at.CENTRES + regime, c]) * own


@inline
def follow_drift(s: Scalars, t: Floats, u: Floats) -> None:
    """Follow so slowly that a fault alarms first. A regime makes up for some of its time away."""
    for r in blocks(at.REGIMES):
        u[at.OWED, r] = minimum(u[at.OWED, r] + 1 / s[at.REGIME_COUNT], tuning.HORIZON)
    regime = int(s[at.NEAREST])
    rows = min(max(u[at.OWED, regime], 1), tuning.CATCH_UP)
    u[at.OWED, regime] = max(u[at.OWED, regime] - rows, 0)
    _follow(s, t, u, rows / tuning.HORIZON)
    for c in blocks(t.shape[1]):  # so that a later study keeps a scale that these rows fit in
        gap = flushed(t[at.Z, c] - t[at.AVERAGE, c])
        t[at.VARIANCE, c] = maximum(t[at.VARIANCE, c], gap * gap / tuning.HORIZON)


@inline
def _is_restless(s: Scalars, t: Floats, u: Floats, raw: float) -> bool:
    """Whether rows have been far from every regime, or puzzling, long enough to add one.

    Being as far as one row is from the next does not count, so noise is not cut into regimes.
    """
    steps = fill(0)
    for c in blocks(t.shape[1]):
        step = flushed(t[at.Z, c] - t[at.BEFORE, c]) * t[at.WATCHED, c]
        steps += minimum(step * step, tuning.FAR)
        t[at.BEFORE, c] = t[at.Z, c]
    if s[at.REGIME_COUNT] == 0:
        return True
    distance, rate = u[at.DISTANCE, int(s[at.NEAREST])], max(2 / (s[at.STUDIED] + 2), 0.01)
    seen = min(distance + 1e-9, s[at.USUAL_DISTANCE] * 10 + 0.01)
    s[at.USUAL_DISTANCE] += (seen - s[at.USUAL_DISTANCE]) * recent_rate(s[at.STUDIED])
    jitter = total(steps) / s[at.WIDTH]
    # One step too small for chance shows that the usual ones are hops between regimes.
    if 0 < jitter < s[at.JITTER] * tuning.STAY and s[at.WIDTH] >= tuning.STAY_CHANNELS:
        rate = max(rate, tuning.STAY_RATE)
    s[at.JITTER] += (jitter + 1e-12 - s[at.JITTER]) * rate
    puzzle = tuning.PUZZLE * (min(raw / s[at.SCORE_MEAN], 10) - tuning.PUZZLING)
    novelty = max(distance - tuning.REGIME_NOVELTY, puzzle) - s[at.JITTER] * tuning.JITTER
    s[at.UNREST] = max(s[at.UNREST] + max(novelty, -s[at.JITTER] * tuning.CALM), 0)
    return bool(s[at.UNREST] > tuning.UNREST + s[at.PRICE] * tuning.PRICE)


@routine
def _grow(s: Scalars, t: Floats, u: Floats) -> None:
    """Start a regime at the row, first merging the two most alike if there is no room."""
    regime, parent = int(s[at.REGIME_COUNT]), int(s[at.NEAREST])
    if regime == at.REGIMES:
        regime = _merge_cheapest(s, t, u)
    else:
        s[at.REGIME_COUNT] += 1
    s[at.NEAREST], s[at.UNREST], u[at.VISITS, regime] = regime, 0, 0
    for c in blocks(t.shape[1]):
        t[at.CENTRES + regime, c] = t[at.CENTRE, c] = t[at.Z, c]
        t[at.NOISES + regime, c] = t[at.NOISES + parent, c]


@kernel
def merge_regimes(s: Scalars, t: Floats, u: Floats) -> int:
    """For merging monitors: make one regime of two, and return the place that is now free."""
    return _merge_cheapest(s, t, u)


@routine
def _merge_cheapest(s: Scalars, t: Floats, u: Floats) -> int:
    """Ward's rule: merge the pair that adds least to the distance from rows to their regimes."""
    visits = u[at.VISITS]
    kept, freed, least = 0, 1, np.inf
    for a in range(at.REGIMES):
        for b in range(a):
            squares = fill(0)
            for c in blocks(t.shape[1]):
                gap = t[at.CENTRES + a, c] - t[at.CENTRES + b, c]
                squares += minimum(gap * gap, tuning.FAR)
            cost = total(squares) / s[at.WIDTH] / (1 / visits[a] + 1 / visits[b])
            if cost < least:
                kept, freed, least = b, a, cost
    s[at.PRICE] += (least - s[at.PRICE]) / 5
    visits[kept] += visits[freed]
    share = visits[freed] / visits[kept]
    for first in (at.CENTRES, at.NOISES):
        for c in blocks(t.shape[1]):
            t[first + kept, c] += (t[first + freed, c] - t[first + kept, c]) * share
    return freed
