"""All the assets that are heard: sends each decoded reading to its own, within the limits."""

from collections.abc import Collection
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from edge_orbm.ingest.assembler import Assembler
from edge_orbm.ingest.asset import Asset
from edge_orbm.ingest.formats.base import Death, Decoded, Reading, Table
from edge_orbm.ingest.inputs import Limits
from edge_orbm.ingest.rows import Rows
from edge_orbm.ingest.subscription import Route
from edge_orbm.ingest.topics import MAX_NAME, asset_name
from edge_orbm.ingest.unused import Unused

MAX_SPAN = 86400.0  # seconds; a batch that seems longer has a wild stamp in it


class Part(NamedTuple):
    """How a reading stands to the rest of its message."""

    alone: bool = False
    span: float = 0.0  # if the message is a batch: seconds from its first row to its last


ALONE = Part(alone=True)


def part_of(items: Decoded) -> Part:
    if len(items) < 2:
        return ALONE
    first, last = items[0], items[-1]
    if not isinstance(first, Reading) or not isinstance(last, Reading):
        return Part()
    if first.time is None or last.time is None or first.values.keys() != last.values.keys():
        return Part()
    return Part(span=last.time - first.time)


class Site:
    """Its methods raise `Unused` for what they refuse whole, and keep the rest in `problems`."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.assets: dict[str, Asset] = {}
        self.problems: list[Unused] = []

    def reading(self, reading: Reading, route: Route, now: float, part: Part) -> list[Rows]:
        if reading.historical:
            raise Unused("historical", "a backfilled sample does not replace the current value")
        name = self._name(route, reading.asset, reading.labels or reading.values)
        asset, values, series = self.assets.get(name), reading.values, reading.asset
        shared = route.origin.input.format in ("influx", "telegraf") and name != series
        if shared and asset and any(asset.series.get(key, series) != series for key in values):
            values = {f"{series}.{key}": value for key, value in values.items()}
        samples = route.subscription.samples(values, asset.assembler.column if asset else ())
        asset, channels = self._admit(name, samples)
        if shared and values is reading.values:
            asset.series |= {k: series for k in values if route.subscription.channel(k) in channels}
        if len(channels) < len(samples):
            samples = {channel: samples[channel] for channel in channels}
        time = asset.time(reading.time, now) + reading.delay
        return self._add(asset, samples, time, route, now, reading.time is not None, part)

    def table(self, table: Table, route: Route, now: float) -> list[Rows]:
        times, values = table.times, table.values
        names = map(route.subscription.channel, table.channels)
        columns = {name: at for at, name in enumerate(names) if name}
        asset, channels = self._admit(self._name(route, "", table.labels), columns)
        assembler = asset.assembler
        if len(times) * max(len(channels), len(assembler.channels)) > self.limits.cells:
            raise Unused("too-large", f"it makes more than {self.limits.cells} cells")
        stamped = not isnan(times.sum())
        if stamped:
            asset.time(float(times[0]), now)
            asset.time(float(times[-1]), now)
        else:  # stamps first, so that rows without one fall in beside them
            asset.time(next((t for t in times.tolist() if not isnan(t)), None), now)
            times = np.array([asset.time(None if isnan(t) else t, now) for t in times.tolist()])

        if not route.origin.channel and assembler.column.keys() <= set(channels):
            done = asset.release(self.problems)
            assembler.extend(channels)
            order = [columns[name] for name in assembler.channels]
            if order != list(range(values.shape[1])):
                values = values.take(order, axis=1)
            asset.hear(now, route.origin.input.quiet)
            return done + assembler.add_rows(values, times, route.subscription.hold)
        done, part = [], Part(span=float(times[-1] - times[0]))
        rows = values[:, [columns[name] for name in channels]]
        for time, row in zip(times.tolist(), rows, strict=True):
            samples = dict(zip(channels, row.tolist(), strict=True))
            try:
                done += self._add(asset, samples, time, route, now, stamped, part)
            except Unused as problem:
                self.problems.append(problem)
        return done

    def death(self, death: Death, route: Route) -> list[Rows]:
        asset, named = self.assets.get(self._name(route, death.asset, {})), None
        if asset is None:
            return []
        if death.channels:
            named = filter(None, map(route.subscription.channel, death.channels))
        return asset.release(self.problems) + asset.assembler.kill(named)

    def _add(
        self,
        asset: Asset,
        samples: dict[str, float],
        time: float,
        route: Route,
        now: float,
        stamped: bool,
        part: Part,
    ) -> list[Rows]:
        assembler, hold, done = asset.assembler, route.subscription.hold, []
        span = part.span if 0 < part.span <= MAX_SPAN else 0.0
        if stamped and (span or asset.reorder.times):
            if not assembler.covers(samples) or (route.origin.channel and not assembler.rows):
                asset.hear(now, route.origin.input.quiet)
                return asset.queue(samples, time, hold, span, self.problems)
            done = asset.release(self.problems)
        alone = part.alone and not route.origin.channel
        try:
            done += assembler.add(samples, time, hold, stamped=stamped, alone=alone)
        except Unused as problem:
            if not done:
                raise
            self.problems.append(problem)
        asset.hear(now, route.origin.input.quiet)
        return done

    def _name(self, route: Route, own: str, labels: dict[str, Any]) -> str:
        name = route.asset if route.chosen else own or route.asset
        if key := route.origin.input.asset_key:
            label = labels.get(key, labels.get(key.removeprefix("tags.")))
            if not isinstance(label, str | int):
                raise Unused("no-asset", f"the message has no {key}")
            name = str(label)
        if not 0 < len(name) <= MAX_NAME:
            raise Unused("no-asset", f"an asset's name must have 1 to {MAX_NAME} characters")
        return asset_name(name)

    def _admit(self, name: str, channels: Collection[str]) -> tuple[Asset, Collection[str]]:
        """The asset, made if it is new, and those of `channels` that it has room for."""
        if not channels:
            raise Unused("no-values", "it has no numbers, or none that are picked")
        asset = self.assets.get(name)
        known = asset.assembler.column if asset else {}
        if len(known) + len(channels) > self.limits.channels:
            old = [channel for channel in channels if channel in known]
            if len(known) + len(channels) - len(old) > self.limits.channels:
                problem = Unused("too-many-channels", f"{name} would pass {self.limits.channels}")
                if not old:
                    raise problem
                self.problems.append(problem)
                channels = old
        if asset is None:
            if len(self.assets) >= self.limits.assets:
                raise Unused("too-many-assets", f"{name} would pass {self.limits.assets}")
            asset = self.assets[name] = Asset(Assembler(name))
        return asset, channels
