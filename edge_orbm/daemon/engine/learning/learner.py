"""A monitor that learns, as the engine's scorer, with the baseline that was approved beside it."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import msgspec
import numpy as np

from edge_orbm.daemon.engine.learning.baseline import Baseline
from edge_orbm.daemon.engine.learning.period import LearningPeriod, Rate
from edge_orbm.daemon.engine.records import decode, encode
from edge_orbm.daemon.engine.settings import MonitorSettings, overlay
from edge_orbm.errors import InputError
from edge_orbm.faults import Catalogue
from edge_orbm.ingest.channels.roles import for_monitor, resolve
from edge_orbm.ingest.formats.base import About
from edge_orbm.ingest.rows import Rows
from edge_orbm.models.monitor import MIN_ROWS, Monitor
from edge_orbm.models.monitor.conditions import parse
from edge_orbm.snapshot import Snapshot
from edge_orbm.watch.installation import Installation
from edge_orbm.watch.monitor import MonitorReference, MonitorScorer
from edge_orbm.watch.strips import Values

MATCH = 0.75  # of an initial model's channels, which an asset must send

log = logging.getLogger(__name__)


class Saved(msgspec.Struct, array_like=True):
    """Version 1 had only the first three."""

    snapshot: bytes
    wishes: MonitorSettings
    learning: LearningPeriod
    rate: Rate = msgspec.field(default_factory=Rate)
    baseline: Baseline | None = None  # once learning has ended
    own_red_lines: list[str] = []  # those that came with an initial model


def open_monitor(data: bytes, name: str = "the model") -> Monitor:
    snapshot = Snapshot.from_bytes(data, name)
    if snapshot.kind != "Monitor":
        raise InputError(f"{name} holds a {snapshot.kind}, not a Monitor")
    return Monitor.from_snapshot(snapshot)


class Learner(MonitorScorer):
    def __init__(self, monitor: Monitor, saved: Saved) -> None:
        super().__init__(monitor)
        self._saved, saved.snapshot = saved, b""
        self._seconds = saved.wishes.period()[1]
        self._unused, self._about = self._unusable(), About()
        self._thin = None if monitor.learning else monitor.thin
        if not (monitor.learning or saved.baseline):
            self._approve()

    @classmethod
    def check(cls, wishes: MonitorSettings) -> None:
        """Raise `InputError` for settings that no asset could use."""
        named = [each.name for each in parse(wishes.running, "running")] if wishes.running else []
        named += [each.name for text in wishes.red_lines for each in parse(text, "a red line")]
        monitor = cls.create([*dict.fromkeys(named)] or ["any"], wishes, None).monitor
        monitor.running, monitor.red_lines = wishes.running, wishes.red_lines

    @classmethod
    def create(cls, channels: Sequence[str], wishes: MonitorSettings, model: bytes | None) -> Self:
        saved = Saved(b"", MonitorSettings(), LearningPeriod())
        if model and _suits(monitor := open_monitor(model), channels):
            monitor.restart()
            saved.own_red_lines = monitor.red_lines
        else:
            if model:
                log.warning("The initial model is not one of %.200r: learning afresh", [*channels])
            monitor = Monitor(
                channels, rule=wishes.rule, max_hidden=wishes.max_hidden, seed=wishes.seed
            )
        learner = cls(monitor, saved)
        if saved.baseline:
            saved.baseline.installation = Installation()
        learner._apply(wishes)
        return learner

    @classmethod
    def restore(cls, saved: bytes, model: bytes | None) -> Self:
        kept = decode(saved, Saved)
        return cls(open_monitor(kept.snapshot), kept)

    def dump(self) -> bytes:
        return encode(msgspec.structs.replace(self._saved, snapshot=self.export()))

    def export(self) -> bytes:
        return self.monitor.to_snapshot().to_bytes()

    def restart(self) -> None:
        self.monitor.restart()
        self._saved.learning.latest = None

    def configure(self, wishes: MonitorSettings, model: bytes | None) -> None:
        old = self._saved.wishes
        if (wishes.rule, wishes.max_hidden, wishes.seed) != (old.rule, old.max_hidden, old.seed):
            log.warning("A model is kept as it is: rule, max_hidden and seed wait for `relearn`")
        self._apply(wishes)

    def describe(self, about: About) -> None:
        self._about = about
        self._set_roles(self._saved.wishes)

    def offer(self, channels: Sequence[str]) -> None:
        if self.monitor.learning:
            with suppress(InputError):  # the asset reports the channels that stay out
                self.monitor.add_channels(list(channels))
            self._set_roles(self._saved.wishes)
            self._set_conditions()

    def advance(self, rows: Rows) -> int:
        saved, monitor = self._saved, self.monitor
        baseline, rate = saved.baseline, saved.rate
        installation = baseline and baseline.installation
        if baseline and rate.is_known and not installation:
            return monitor.advance(rows.values, rows.held)
        values, held, learned = rows.values, rows.held, monitor.learned
        if (most := len(values)) == 1 and rate.is_known and not baseline:
            monitor.advance(values, held)  # the usual message of a learning period, which is long
            saved.learning.count_one(rows.time[0], monitor.learned > learned)
            if self._seconds or not monitor.learning:
                self._end_learning_if_due()
            return 1
        if most > 1:  # stop wherever something falls due
            if not rate.is_known:
                most = rate.rows_left()
            if installation:
                most = min(most, installation.rows_owed())
            if self._seconds and not baseline:
                most = min(most, saved.learning.rows_left(self._seconds, rows.time, learned))
            values, held = values[:most], held if held is None else held[:most]
        if not baseline:
            taken = monitor.advance(values, held)
            is_off = monitor.state == "off"
            saved.learning.count(rows.time[:taken], monitor.learned - learned, is_off)
            self._end_learning_if_due()
        else:
            was_running, flags = monitor.state != "off", monitor.flags
            taken = monitor.advance(values, held)
            if installation and was_running:
                unflagged = np.where(flags, np.float32("nan"), values[:taken])
                if installation.add(rows.time[:taken], unflagged):
                    baseline.fit_installation(monitor)
                    if installation.is_over(monitor.period):
                        baseline.installation = None
        if not rate.is_known:
            rate.add(rows.time[:taken], monitor, saved.learning.seconds)
        return taken

    def _end_learning_if_due(self) -> None:
        monitor, learning = self.monitor, self._saved.learning
        if self._seconds and learning.seconds >= self._seconds and monitor.learned >= MIN_ROWS:
            monitor.finish_learning()
        if not monitor.learning:
            self._approve()

    def facts(self) -> dict[str, Any]:
        monitor = self.monitor
        facts: dict[str, Any] = {
            "neurons": monitor.n_hidden,
            "progress": self._progress(),
            "paused": monitor.paused,
            "thin": self._thin,
        }
        if (baseline := self._saved.baseline) and baseline.notable:
            facts["offsets"] = baseline.notable
        if self._unused:
            facts["problem"] = f"the condition {self._unused[0]!r} names none of its channels"
        return facts

    @property
    def has_baseline(self) -> bool:
        return bool(self._saved.baseline)

    def baseline(self) -> MonitorReference | None:
        baseline = self._saved.baseline
        return MonitorReference.for_deviations(baseline.open()) if baseline else None

    def excuse(self, row: Values, worn: Values) -> bool:
        if not (baseline := self._saved.baseline):
            return False
        if not baseline.fit_installation(self.monitor):
            if not (worn.size and (repaired := baseline.after_repair(self.monitor, row, worn))):
                return False
            self.monitor = repaired
        self.monitor.restart()
        return True

    def refusal(self, action: str) -> str | None:
        if action in ("accept", "dismiss") and self.monitor.learning:
            return "it is still in its learning period"
        if action in ("accept", "dismiss") and self.monitor.paused:
            return "its learning is paused: resume it first"
        return None

    def pause(self, paused: bool) -> None:
        self.monitor.paused = paused

    def accept(self, rows: Values, channels: list[str], worn: Mapping[str, float]) -> None:
        if not (channels or worn):
            self.monitor.accept()  # an alarm may be shelved
            self._approve()
            return
        # A finding outlasts the monitor's own alarm, as after a gap. Its rows still show the fault.
        flags = dict(zip(self.monitor.channels, self.monitor.flags, strict=True))
        forgotten = [name for name in channels if not flags[name]]
        if channels:
            self.monitor.accept(channels)
        if forgotten and len(rows):
            self.monitor.dismiss(rows, forgotten)
        self._teach_baseline(rows, channels, worn)

    def dismiss(self, rows: Values, channels: list[str]) -> None:
        self.monitor.dismiss(rows, channels)
        self._teach_baseline(rows, channels, {})

    def teach(self, faults: Catalogue) -> None:
        self.monitor.faults = faults

    def relearn(self, channels: Sequence[str]) -> None:
        own, fresh = self._saved.own_red_lines, self.create(channels, self._saved.wishes, None)
        fresh.describe(About(self.monitor.units, self.monitor.descriptions))
        fresh.teach(self.faults)  # a symptom such as "egt_3 low" means the same to a new model
        self.monitor, self._saved, self._thin = fresh.monitor, fresh._saved, None
        self._saved.own_red_lines = own
        self._set_conditions()

    def _approve(self) -> None:
        self._saved.baseline, self._thin = Baseline.of(self.monitor), self.monitor.thin

    def _teach_baseline(self, rows: Values, channels: list[str], worn: Mapping[str, float]) -> None:
        if self._saved.baseline:
            self._saved.baseline.teach(self.monitor, rows, channels, worn)

    def _progress(self) -> float:
        monitor = self.monitor
        if not (monitor.learning and self._seconds):
            return round(monitor.progress, 4)
        passed = self._saved.learning.seconds / self._seconds
        return round(min(1.0, passed, monitor.learned / MIN_ROWS), 4)

    def _apply(self, wishes: MonitorSettings) -> None:
        """Set only what changed, so that an initial model keeps its own settings."""
        old, self._saved.wishes, monitor = self._saved.wishes, wishes, self.monitor
        rows, self._seconds = wishes.period()
        if wishes.sensitivity != old.sensitivity:
            monitor.sensitivity = wishes.sensitivity
        if monitor.learning:
            monitor.learn_for = None if self._seconds else rows or "auto"
        if wishes.running != old.running:
            monitor.running = None
        self._set_roles(old)
        self._set_conditions()

    def _set_roles(self, before: MonitorSettings) -> None:
        """A monitor that has learned keeps its roles, but for those that the settings name."""
        monitor, wishes, about = self.monitor, self._saved.wishes, self._about
        known = About(about.units | monitor.units, about.descriptions | monitor.descriptions)
        said = for_monitor(wishes.describe(monitor.channels, known))
        monitor.units, monitor.descriptions = said["units"], said["descriptions"]
        roles = said["roles"]
        if not monitor.learning:
            named = resolve(before.roles | wishes.roles, monitor.channels)
            roles = monitor.roles | {name: roles[name] for name in named}
        if roles != monitor.roles:
            monitor.roles = roles
            if baseline := self._saved.baseline:
                (model := baseline.open()).roles = roles
                baseline.keep(model)

    def _set_conditions(self) -> None:
        """The channel of one may yet appear, and `facts` says so meanwhile."""
        monitor, wishes = self.monitor, self._saved.wishes
        if wishes.running and monitor.running != wishes.running:
            with suppress(InputError):
                monitor.running = wishes.running
        monitor.red_lines = []
        for line in self._red_lines():
            with suppress(InputError):
                monitor.red_lines = [*monitor.red_lines, line]
        self._unused = self._unusable()

    def _red_lines(self) -> list[str]:
        """One comparison each, so that a channel that it lacks costs no other its limit."""
        lines = []
        for text in overlay(self._saved.own_red_lines, self._saved.wishes.red_lines):
            parts = parse(text, "a red line")
            lines += [text] if len(parts) == 1 else [" ".join(map(str, part)) for part in parts]
        return lines

    def _unusable(self) -> list[str]:
        running, in_force = self._saved.wishes.running, self.monitor.red_lines
        unused = [line for line in self._red_lines() if line not in in_force]
        return [running, *unused] if running and running != self.monitor.running else unused


def _suits(monitor: Monitor, channels: Sequence[str]) -> bool:
    """A room's sensor has a `temp` too, and is no pump."""
    shared = len(set(channels).intersection(monitor.channels))
    return shared >= MATCH * len(monitor.channels) and 2 * shared >= len(channels)
