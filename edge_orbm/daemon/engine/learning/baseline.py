"""The model that was approved, kept beside the monitor that adapts. Wear is measured against it."""

from collections.abc import Mapping
from typing import Self

import msgspec
import numpy as np
import zstandard

from edge_orbm.models.monitor import Monitor
from edge_orbm.snapshot import Snapshot
from edge_orbm.watch.deviation import PLAIN_SPREADS
from edge_orbm.watch.installation import Installation
from edge_orbm.watch.monitor import MonitorReference
from edge_orbm.watch.spill import Spilled
from edge_orbm.watch.strips import Values

SETTLING_ROWS = 8  # in which a model works out the channels that are missing
SETTINGS = ("period", "sensitivity", "running", "red_lines", "units", "descriptions", "paused")


class Baseline(msgspec.Struct):
    snapshot: Spilled = msgspec.field(default_factory=Spilled)  # it is opened a few times a day
    installation: Installation | None = None  # while the offsets from an initial model are fitted
    offsets: dict[str, float] = {}
    notable: dict[str, float] = {}  # those of them that are more than a row's usual error

    @classmethod
    def of(cls, monitor: Monitor) -> Self:
        baseline = cls()
        baseline.keep(monitor)
        return baseline

    def open(self) -> Monitor:
        data = zstandard.decompress(self.snapshot.read())
        return Monitor.from_snapshot(Snapshot.from_bytes(data, "the baseline"))

    def keep(self, monitor: Monitor) -> None:
        self.snapshot = Spilled(zstandard.compress(monitor.to_snapshot().to_bytes(), 1))

    def teach(
        self, monitor: Monitor, rows: Values, channels: list[str], worn: Mapping[str, float]
    ) -> None:
        """Change only this. A copy of the monitor would take all other wear as normal too."""
        model, self.installation = self.open(), None  # which would fit the same change again
        model.shift(dict(worn))
        model.memory.code = monitor.memory.code  # a sensor that was accepted as dead is not worn
        if channels and len(rows):
            model.dismiss(rows, channels)
        self.keep(model)

    def fit_installation(self, monitor: Monitor) -> bool:
        """Shift both models. Returns whether an offset has changed enough to explain an alarm."""
        if monitor.paused or not (self.installation and self.installation.sample.time):
            return False
        channels, reference = monitor.channels, MonitorReference.for_deviations(self.open())
        applied = np.array([self.offsets.get(name, 0) for name in channels], np.float32)
        fitted = self.installation.fit(reference, applied, monitor.period)
        offsets = {n: float(f"{x:.3g}") for n, x in zip(channels, fitted, strict=True) if x}
        if offsets != self.offsets:
            change = {name: offsets.get(name, 0) - self.offsets.get(name, 0) for name in channels}
            monitor.shift(change)
            (model := self.open()).shift(change)
            self.keep(model)
        notable = [channels[at] for at in np.flatnonzero(abs(fitted) > reference.spread).tolist()]
        self.offsets, self.notable = offsets, {name: offsets[name] for name in notable}
        return bool((abs(fitted - applied) > reference.spread).any())

    def after_repair(self, monitor: Monitor, row: Values, worn: Values) -> Monitor | None:
        """What replaces `monitor`, if `row` shows that wear which it has learned is gone."""
        plain = np.where((spread := monitor.spread) > 0, PLAIN_SPREADS * spread, np.inf)
        if not (is_worn := (abs(worn) > plain).any(axis=0)).any():
            return None
        rows = np.tile(np.where(is_worn, np.nan, row), (SETTLING_ROWS, 1))
        approved, adapted = (
            MonitorReference.for_deviations(model).replay(rows)[1][-1]
            for model in (self.open(), monitor.freeze())
        )
        drift = np.where(is_worn & (abs(adapted - approved) > plain), adapted - approved, 0)
        if not (is_back := abs(row - approved) < abs(drift) / 2).any():
            return None
        # It keeps what it has followed of other wear, and the small biases of the latest spell.
        model, kept = self.open(), np.where(is_back, 0, np.where(is_worn, drift, worn[-1]))
        model.shift(dict(zip(monitor.channels, kept.tolist(), strict=True)))
        for name in (*SETTINGS, "faults"):
            setattr(model, name, getattr(monitor, name))
        model.memory.samples = monitor.samples
        return model
