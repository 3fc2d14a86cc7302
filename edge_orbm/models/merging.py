"""One monitor from several, with no raw data: what they learned is sums, and sums add."""

from collections.abc import Sequence

import numpy as np

from edge_orbm.errors import InputError
from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.kernels.monitor.regimes import merge_regimes
from edge_orbm.models.memory import Memory
from edge_orbm.models.monitor import Monitor

_SUMMED = (at.SAMPLES, at.LEARNED, at.STUDIED, at.CALIBRATED, at.MASS)
_AVERAGED = (
    at.USUAL_ENERGY,
    at.SCORE_MEAN,
    at.SCORE_TAIL,
    at.THRESHOLD,
    at.LIVELINESS,
    at.USUAL_DISTANCE,
    at.JITTER,
    at.PRICE,
)


class _Part:
    """One monitor's knowledge in the sensors' own units, and in the merged order of channels."""

    def __init__(self, monitor: Monitor, channels: list[str]) -> None:
        order = list(map(monitor.channels.index, channels))
        memory = monitor.memory
        self.s, self.t = memory.s, memory.rows[:, order].astype(np.float64)
        self.scale = 1 / self.t[at.GAIN]
        self.seen = self.t[at.SEEN] > tuning.WARM_UP
        # The mass that counts for each channel, which is none where the sensor was absent.
        self.mass = np.where(self.seen, self.s[at.MASS], 1e-9)
        self.mean = self.t[at.ORIGIN] + self.t[at.BIAS] * self.scale
        self.variance = self.t[at.VARIANCE] * self.scale**2
        self.covariance = np.linalg.inv(memory.precision())[np.ix_(order, order)]
        self.covariance *= np.outer(self.scale * self.seen, self.scale * self.seen)
        centres, noises, self.visits = memory.regimes()
        self.centres = self.t[at.ORIGIN] + centres[:, order] * self.scale
        self.noises = noises[:, order] * self.scale**2


def merge(monitors: Sequence[Monitor]) -> Monitor:
    """A monitor that knows what each of `monitors` knows, with the first one's settings."""
    _check(monitors)
    first = monitors[0]
    merged = Monitor(**first.to_snapshot().meta["options"], sensitivity=first.sensitivity)
    parts = [_Part(monitor, first.channels) for monitor in monitors]
    s, studied = merged.memory.s, [part.s[at.STUDIED] for part in parts]
    for place in _SUMMED:
        s[place] = sum(part.s[place] for part in parts)
    for place in _AVERAGED:
        s[place] = np.average([part.s[place] for part in parts], weights=studied)
    s[at.PARKS] = max(part.s[at.PARKS] for part in parts)
    _merge_channels(parts, merged.memory)
    _merge_networks(parts, merged.memory)
    _merge_regimes(parts, merged.memory)
    _allow_for_differences(parts, merged.memory)
    merged.finish_learning()
    return merged


def _check(monitors: Sequence[Monitor]) -> None:
    if not monitors:
        raise InputError("there are no monitors to merge")
    for number, monitor in enumerate(monitors, 1):
        if different := sorted(set(monitor.channels) ^ set(monitors[0].channels)):
            raise InputError(
                f"monitors 1 and {number} have different channels: only one of them has "
                f"{', '.join(map(repr, different[:5]))}{' and more' if different[5:] else ''}"
            )
        if not monitor.memory.s[at.READY]:
            raise InputError(f"monitor {number} is still learning")


def _merge_channels(parts: list[_Part], memory: Memory) -> None:
    t, every = memory.rows, np.array([part.t[: at.PREVIOUS] for part in parts])
    seen = [part.seen for part in parts]
    t[: at.PREVIOUS] = np.take_along_axis(every, every[:, [at.SEEN]].argmax(0)[None], 0)[0]
    for row in (at.SEEN, at.RISES, at.FALLS):
        t[row] = every[:, row].sum(0)
    for row in (at.SPREAD, at.SPREAD_QUICK, at.SPREAD_SLOW, at.SPREAD_BAND):
        t[row] = np.average(every[:, row], 0, [part.mass for part in parts])
    t[at.LOW] = np.where(seen, every[:, at.LOW], t[at.LOW]).min(0)
    t[at.HIGH] = np.where(seen, every[:, at.HIGH], t[at.HIGH]).max(0)
    t[at.STRIDE] = every[:, at.STRIDE].max(0)
    t[at.USED] = np.where(seen, every[:, at.USED], t[at.USED]).min(0)
    # A value at which one of them rests is a long run to the others.
    rests_elsewhere = np.where(every[:, at.REST] == t[at.REST], 0, every[:, at.REST_RUN])
    t[at.LONGEST_RUN] = np.maximum(every[:, at.LONGEST_RUN], rests_elsewhere).max(0)
    limit = t[at.LONGEST_RUN] * tuning.STUCK_FACTOR + tuning.STUCK_MARGIN
    t[at.STUCK_AFTER] = np.where(np.isfinite(every[:, at.STUCK_AFTER]).any(0), limit, np.inf)


def _merge_networks(parts: list[_Part], memory: Memory) -> None:
    """Pool the covariances, and take their strongest directions as the neurons."""
    s, t = memory.s, memory.rows
    masses = [part.mass for part in parts]
    mean = np.average([part.mean for part in parts], 0, masses)
    variance = np.average([p.variance + (p.mean - mean) ** 2 for p in parts], 0, masses)
    apart = np.array([(p.mean - mean) * np.sqrt(p.mass) * (1 - tuning.WITHIN) for p in parts])
    scatter = sum(part.covariance * part.s[at.MASS] for part in parts) + apart.T @ apart
    covariance = scatter / np.sqrt(np.outer(sum(masses), sum(masses)))
    floor = t[at.FLOOR].astype(np.float64) / t[at.GAIN]
    scale = np.maximum(np.sqrt(variance), floor)
    scale = np.where(scale > 0, scale, 1)
    t[at.ORIGIN], t[at.GAIN], t[at.FLOOR] = mean, 1 / scale, floor / scale
    t[at.BIAS] = t[at.AVERAGE] = t[at.BEFORE] = 0
    t[at.VARIANCE] = variance / scale**2
    t[at.RIDGE] = (tuning.RIDGE_SHARE + t[at.FLOOR] ** 2) * s[at.MASS]

    strengths, directions = np.linalg.eigh(covariance / np.outer(scale, scale))
    strengths, directions = np.maximum(strengths, tuning.RIDGE_SHARE)[::-1], directions.T[::-1]
    s[at.NEURONS] = neurons = int(s[at.CAPACITY])
    s[at.LEFTOVER] = strengths[neurons:].mean() if neurons < len(scale) else tuning.RIDGE_SHARE
    memory.weights[:] = directions[:neurons]
    memory.covariance[:] = np.diag(1 / (strengths[:neurons] * s[at.MASS]))
    t[at.PRECISION] = np.diag(memory.precision())


def _merge_regimes(parts: list[_Part], memory: Memory) -> None:
    s, t = memory.s, memory.rows
    for part in parts:
        absent = ~part.seen
        for centre, noise, visits in zip(part.centres, part.noises, part.visits, strict=True):
            place = int(s[at.REGIME_COUNT])
            if place == at.REGIMES:
                place = merge_regimes(s, memory.t, memory.u)
            else:
                s[at.REGIME_COUNT] += 1
            t[at.CENTRES + place] = np.where(absent, 0, (centre - t[at.ORIGIN]) * t[at.GAIN])
            t[at.NOISES + place] = np.where(absent, 1, noise * t[at.GAIN].astype(np.float64) ** 2)
            memory.u[at.VISITS, place] = visits


def _allow_for_differences(parts: list[_Part], memory: Memory) -> None:
    """One network fits each machine less well than its own did, and that error does not average."""
    t = memory.rows
    to_deviation = memory.precision() / t[at.PRECISION] * t[at.GAIN, :, None] / t[at.GAIN]
    ratios = [
        np.sum(to_deviation * (part.covariance @ to_deviation), 0)
        * (part.t[at.PRECISION] / part.scale**2)
        for part in parts
    ]
    excess = np.maximum(np.average(ratios, 0, [part.mass for part in parts]) - 1, 0)
    before = t[at.SPREAD_SLOW].copy()
    t[at.SPREAD : at.SPREAD_SLOW + 1] += excess * t[at.SPREAD]
    t[at.SPREAD_BAND] *= t[at.SPREAD_SLOW] / before
