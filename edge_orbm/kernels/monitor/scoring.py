"""From each channel's evidence to one raw score, which the threshold turns into the score."""

from typing import Any

from edge_orbm.kernels.jit import Floats, inline
from edge_orbm.kernels.lanes import blocks, fill, largest, maximum, sqrt, total, where
from edge_orbm.kernels.layer import flushed, is_finite
from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.kernels.monitor.layout import Scalars
from edge_orbm.kernels.monitor.smoothing import (
    energy_scale,
    smooth_energy,
    smooth_shake,
    smooth_surprise,
)


@inline
def score(s: Scalars, t: Floats, studying: bool) -> float:
    """Smooth each channel's surprise, set EXPECTED, BLAME and ENERGY, and return the raw score."""
    caution = 0 if studying else tuning.CAUTION / (s[at.STUDIED] + 50) + tuning.LEAST_CAUTION
    sums = peak = energy = watched = leaping = fill(0)
    for c in blocks(t.shape[1]):
        watched += t[at.WATCHED, c]
        t[at.LEAPS, c] = where(_leaps(t, c, caution), 1, 0)
        leaping += t[at.LEAPS, c] * t[at.WATCHED, c]
    count = max(total(watched), 1)
    # Several channels leap where one recording was joined to another.
    sudden = tuning.EMPHASIS if total(leaping) <= 1 else 1.0
    scale = energy_scale(s, t, count)
    for c in blocks(t.shape[1]):
        deviation = t[at.EVIDENCE, c] / t[at.PRECISION, c] * t[at.WATCHED, c]
        likely = t[at.ORIGIN, c] + (t[at.CENTRE, c] + t[at.OFFSET, c] - deviation) / t[at.GAIN, c]
        ignored = (t[at.USED, c] == 0) & is_finite(t[at.X, c])
        t[at.EXPECTED, c] = where(ignored, t[at.X, c], likely)
        now = flushed(deviation / sqrt(t[at.NOISE, c] * s[at.STRETCH]))
        fresh = where(abs(now) > abs(t[at.SURPRISE, c]), sudden, 1)
        quick, slow = smooth_surprise(t, c, now)

        # A channel that wanders slowly has shown only part of its range, the less the sooner.
        wander = t[at.SPREAD_SLOW, c] / t[at.SPREAD_BAND, c] * caution
        doubt, floor = 1 + wander * wander, t[at.FLOOR, c] * t[at.FLOOR, c]
        step = floor / t[at.NOISE, c]
        instant = now * now / (t[at.SPREAD, c] * doubt + step)
        shift = quick * quick / (t[at.SPREAD_QUICK, c] * doubt + step)
        shift += slow * slow / (t[at.SPREAD_SLOW, c] * doubt + step)
        shake = smooth_shake(t, c, instant)
        alarming = instant * tuning.INSTANT + shift + shake * tuning.SHAKE
        alarming *= _emphasis(t, c, fresh, instant)
        sums += alarming + shake * tuning.SHAKE_ALL * t[at.WATCHED, c]
        peak = maximum(peak, alarming)
        energy += smooth_energy(t, c, scale) / (doubt + step / t[at.SPREAD_QUICK, c])

        # One channel's fault moves the evidence of all, but its own most in the network's measure.
        size = quick * quick + (now * now + shake * t[at.SPREAD, c]) * tuning.BLAME_NOISE
        size *= t[at.NOISE, c] / (1 / t[at.PRECISION, c] + floor)
        t[at.BLAME, c] = size * alarming / (alarming + tuning.BLAME_GATE)
    s[at.ENERGY] = max(total(energy) / count, 0)
    # Squared, since where averaging leaves much energy, slow causes move the channels as they like.
    together = s[at.ENERGY] * tuning.ENERGY / (s[at.USUAL_ENERGY] * s[at.USUAL_ENERGY])
    return float(total(sums) / count + largest(peak) * tuning.PEAK + together)


@inline
def _leaps(t: Floats, c: Any, caution: float) -> Any:
    usual = t[at.STRIDE, c] * (tuning.STRIDES + caution)
    steps = t[at.FLOOR, c] / t[at.GAIN, c] * tuning.LEAP
    return (t[at.EMPHASIS, c] > 0) & (t[at.JUMP, c] > usual + steps)


@inline
def _emphasis(t: Floats, c: Any, fresh: Any, square: Any) -> Any:
    """A channel's weight, which is `fresh` from a leap until it is back where it is expected."""
    before, watched = abs(t[at.EMPHASIS, c]), t[at.WATCHED, c]
    stays = where(square > tuning.BACK, maximum(before, 1), 1)
    emphasis = where(t[at.LEAPS, c] > 0, fresh, stays)
    t[at.EMPHASIS, c] = where(watched > 0, emphasis, -before)
    return emphasis * watched
