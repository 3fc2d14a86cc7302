"""All the assets that are heard: sends each decoded reading to its own, within the limits."""

from collections.abc import Collection
from math import isnan
from typing import Any

import numpy as np

from edge_orbm.ingest.assembler import Assembler
from edge_orbm.ingest.asset import Asset
from edge_orbm.ingest.formats.base import Death, Reading, Table
from edge_orbm.ingest.inputs import Limits
from edge_orbm.ingest.rows import Rows
from edge_orbm.ingest.subscription import Route
from edge_orbm.ingest.topics import MAX_NAME, asset_name
from edge_orbm.ingest.unused import Unused


class Site:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.assets: dict[str, Asset] = {}
        self.problems: list[Unused] = []  # for the caller to collect

    def reading(self, reading: Reading, route: Route, now: float, alone: bool) -> list[Rows]:
        if reading.historical:
            raise Unused("historical", "a backfilled sample does not replace the current value")
        name = self._name(route, reading.asset, reading.labels or reading.values)
        known = self.assets[name].assembler.column if name in self.assets else ()
        samples = route.subscription.samples(reading.values, known)
        asset, channels = self._admit(name, samples)
        if len(channels) < len(samples):
            samples = {channel: samples[channel] for channel in channels}
        done = asset.assembler.add(
            samples,
            asset.time(reading.time, now) + reading.delay,
            route.subscription.hold,
            stamped=reading.time is not None,
            alone=alone and not route.origin.channel,
        )
        asset.hear(now, route.origin.input.quiet)
        return done

    def table(self, table: Table, route: Route, now: float) -> list[Rows]:
        hold, times, values = route.subscription.hold, table.times, table.values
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
        else:
            times = np.array([asset.time(None if isnan(t) else t, now) for t in times.tolist()])
        asset.hear(now, route.origin.input.quiet)

        if len(assembler.extend(channels)) == len(assembler.channels):
            order = [columns[name] for name in assembler.channels]
            if order != list(range(values.shape[1])):
                values = values.take(order, axis=1)
            return assembler.add_rows(values, times, hold)
        done = []
        rows = values[:, [columns[name] for name in channels]]
        for time, row in zip(times.tolist(), rows, strict=True):
            try:
                samples = dict(zip(channels, row.tolist(), strict=True))
                done += assembler.add(samples, time, hold, stamped=stamped)
            except Unused as problem:
                self.problems.append(problem)
        return done

    def death(self, death: Death, route: Route) -> list[Rows]:
        asset = self.assets.get(self._name(route, death.asset, {}))
        if asset is None or death.channels is None:
            return asset.assembler.kill() if asset else []
        return asset.assembler.kill(filter(None, map(route.subscription.channel, death.channels)))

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
