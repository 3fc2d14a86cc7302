"""One monitor from several, with no raw data: what they learned is sums, and sums add."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_orbm.errors import InputError
from edge_orbm.kernels.library import step
from edge_orbm.kernels.monitor.constants import RIDGE
from edge_orbm.kernels.monitor.state import CHANNEL, FIELDS, Field, Merge
from edge_orbm.models.monitor.memory import Memory
from edge_orbm.models.monitor.monitor import Monitor
from edge_orbm.models.monitor.pooling import covariance_of, set_covariance


class _Part:
    """One monitor's fields, in the merged order of channels."""

    def __init__(self, monitor: Monitor, channels: list[str]) -> None:
        self.memory, self.order = monitor.memory.copy(), list(map(monitor.channels.index, channels))
        step.renew_judge(self.memory.array)  # so that nothing is pending

    def __getitem__(self, name: str) -> Any:
        value = getattr(self.memory, name)
        by_channel = next(field.shape for field in FIELDS if field.name == name)[-1:] == CHANNEL
        return value[..., self.order].astype(np.float64) if by_channel else value

    def covariance(self, merged: Memory) -> Any:
        resize = merged.gain / self["gain"]
        return covariance_of(self.memory)[np.ix_(self.order, self.order)] * np.outer(resize, resize)


def merge(monitors: Sequence[Monitor]) -> Monitor:
    """A monitor that knows what each of `monitors` knows, with the first one's settings."""
    _check(monitors)
    merged = Monitor(**monitors[0].options())
    m, parts = merged.memory, [_Part(monitor, merged.channels) for monitor in monitors]
    for field in FIELDS:
        if field.merge != Merge.NONE:
            setattr(m, field.name, _combine(field, parts))
    _merge_channels(parts, m)
    _merge_networks(parts, m)
    _merge_regimes(parts, m)
    _allow_for_differences(parts, m)
    merged.finish_learning()
    merged.faults = merged.faults.taught(e for each in monitors for e in each.faults.examples)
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
        if monitor.learning:
            raise InputError(f"monitor {number} is still learning")


def _combine(field: Field, parts: list[_Part]) -> Any:
    """A monitor that never read a channel has no say in it."""
    values = np.array([part[field.name] for part in parts])
    weights = np.array([part["seen" if field.shape == CHANNEL else "studied"] for part in parts])
    if field.merge == Merge.SUM:
        return values.sum(0)
    if field.merge == Merge.MEAN:
        return np.average(values, 0, weights + RIDGE)
    best = np.take_along_axis(values, np.asarray(weights.argmax(0))[None], 0)[0]
    if field.merge == Merge.BEST:
        return best
    values = np.where(weights > 0, values, best)
    return values.max(0) if field.merge == Merge.MAX else values.min(0)


def _merge_channels(parts: list[_Part], m: Memory) -> None:
    seen = [part["seen"] + RIDGE * (m.seen == 0) for part in parts]
    m.origin = m.mean = mean = np.average([part["mean"] for part in parts], 0, seen)
    m.variance = np.average([p["variance"] + (p["mean"] - mean) ** 2 for p in parts], 0, seen)
    m.gain = np.min([np.where(p["seen"] + (m.seen == 0), p["gain"], np.inf) for p in parts], 0)
    steps = [p["spread_step"] * (m.gain / p["gain"]) ** 2 * (p["seen"] > 0) for p in parts]
    m.spread_step = np.max(steps, 0)
    # A value at which one of them rests is a long run to the others.
    rests_elsewhere = [np.where(p["rest"] == m.rest, 0, p["rest_repeats"]) for p in parts]
    m.most_repeats = np.max([m.most_repeats, *rests_elsewhere], 0)


def _merge_networks(parts: list[_Part], m: Memory) -> None:
    scatter = np.sum([part.covariance(m) * part["mass"] for part in parts], 0)
    m.guessed = sum(part["guessed"] for part in parts)
    set_covariance(m, scatter / max(m.mass, 1))
    step.renew_judge(m.array)  # its precision says what filled-in readings would have added


def _merge_regimes(parts: list[_Part], m: Memory) -> None:
    for part in parts:
        resize, used = m.gain / part["gain"], part["used"] > 0
        centres = (part["origin"] - m.origin) * m.gain + part["centres"] * resize
        for regime in range(int(part["regimes"])):
            at = step.add_regime(m.array)
            m.centres[at] = np.where(used, centres[regime], 0)
            m.noises[at] = np.where(used, part["noises"][regime] * resize**2, 1)
            m.visits[at], m.readings[at] = part["visits"][regime], part["readings"][regime]


def _allow_for_differences(parts: list[_Part], m: Memory) -> None:
    """One network fits each machine less well than its own did, and that error does not average."""
    step.renew_judge(m.array)
    to_deviation = m.precision_matrix() / m.precision
    errors = [np.sum(to_deviation * (p.covariance(m) @ to_deviation), 0) for p in parts]
    own = [(m.gain / part["gain"]) ** 2 / part["precision"] for part in parts]
    has_seen = np.array([part["seen"] > 0 for part in parts])
    excess = np.max(np.subtract(errors, own), 0, initial=0, where=has_seen) * m.precision
    for spread in (m.spread, m.spread_quick, m.spread_slow):
        spread += excess
    m.studied_then = -1  # so that these are the floors
