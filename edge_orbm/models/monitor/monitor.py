"""Watches one machine's sensors: learns what is normal, then says when and why it is not."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self
from weakref import proxy

import msgspec
import numpy as np
from numpy import ndarray  # `np.ndarray` is a slow look-up, for a path taken on each row
from numpy.typing import NDArray

from edge_orbm.errors import InputError
from edge_orbm.faults import Catalogue
from edge_orbm.kernels.library import step
from edge_orbm.kernels.monitor.constants import RIDGE
from edge_orbm.kernels.monitor.state import (
    ALARM,
    CONTACT,
    LEARNING,
    MISSING,
    NORMAL,
    OFF,
    RECORDING,
)
from edge_orbm.models import checks
from edge_orbm.models.base import Model
from edge_orbm.models.monitor import acceptance, dismissal, migration
from edge_orbm.models.monitor.memory import SCALAR_INDEX, Memory
from edge_orbm.models.monitor.settings import MIN_ROWS, LearnFor, Settings
from edge_orbm.snapshot import Snapshot
from edge_orbm.verdict import STATES, STATUSES, Evidence, State, Verdict, Verdicts

MAX_CHANNELS = 2048
DEFAULT_MAX_HIDDEN = 64

_NOTHING_HELD = np.zeros((0, 0), np.bool_)
_NO_VERDICTS = np.zeros((3, 0), np.float32)
_NO_DETAILS = np.zeros((5, 0, 0), np.float32)
_STATE, _SCORE, _CHANGES, _READY, _LEARNED = (
    SCALAR_INDEX[name] for name in ("state", "score", "changes", "ready", "learned")
)


class Monitor(Settings, Model):
    """An online RBM that scores each row of sensor readings, then learns it if it is healthy.

    Rows are in the sensors' own units, with NaN for missing. A score of 1.0 is the threshold.

    period: the seconds from one row to the next.
    learn_for: rows in the learning period; "auto" ends it when it has seen enough, None never.
    sensitivity: multiplies the score, so 2 finds smaller faults and 0.5 raises fewer alarms.
    running: a condition such as "rpm > 500", outside which nothing is learned or raised.
    red_lines: limits such as "cht* <= 460", which hold from the first row.
    roles: by channel, "judged", "context" (which cannot alarm), "angle" or "left-out".
    units, descriptions: by channel, for people.
    rule: how the weights learn, "rls" (recursive least squares) or "cd" (contrastive divergence).
    max_hidden: the neurons that memory is set aside for; by default one a channel, up to 64.
    seed: taken as by every model; a monitor draws no random numbers.

    >>> import numpy as np
    >>> rows = np.random.default_rng(0).normal([2400, 1350], [20, 5], (1000, 2))
    >>> monitor = Monitor(["rpm", "egt"])
    >>> monitor.learn_many(rows)
    >>> verdict = [monitor.update(row - [0, 80]) for row in rows[:10]][-1]
    >>> verdict.alarm, monitor.channels[verdict.top_channel]
    (True, 'egt')
    """

    def __init__(
        self,
        channels: Iterable[str],
        *,
        period: float = 1.0,
        learn_for: LearnFor = "auto",
        sensitivity: float = 1.0,
        running: str | None = None,
        red_lines: Sequence[str] = (),
        roles: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        descriptions: Mapping[str, str] | None = None,
        rule: str = "rls",
        max_hidden: int | None = None,
        seed: int = 0,
    ) -> None:
        self.rule = checks.choice("rule", rule, ("rls", "cd"))
        self.seed = checks.whole_number("seed", seed, 0, 2**53)
        wanted = DEFAULT_MAX_HIDDEN if max_hidden is None else max_hidden
        self._wanted_hidden = checks.whole_number("max_hidden", wanted, 1, MAX_CHANNELS)
        self._frozen, self.faults = False, Catalogue()
        self._allocate(channels)
        self.memory.use_cd = rule == "cd"
        self.period, self.learn_for, self.sensitivity = period, learn_for, sensitivity
        self.running, self.red_lines = running, red_lines
        self.roles, self.units, self.descriptions = roles or {}, units or {}, descriptions or {}

    def _allocate(self, channels: Iterable[str]) -> None:
        names = checks.channel_names(channels)
        if len(names) > MAX_CHANNELS:
            raise InputError(
                f"a monitor takes {MAX_CHANNELS:,} channels at most, not {len(names):,}"
            )
        self._channels, self._width = names, len(names)
        self.max_hidden = min(self._wanted_hidden, self._width)  # more would have nothing to do
        self.memory = m = Memory(self._width, self.max_hidden)
        # Looked up once: on `update`'s path each look-up is a measurable share of the time.
        self._x, self._held, self._flags = m.incoming, m.held, m.flags
        self._numbers: Sequence[float] = m.scalars.data
        # Through a proxy, or a spare monitor's memory would wait for the garbage collector.
        self._step: Callable[[], tuple[float, int, int]] = partial(Monitor._first_step, proxy(self))

    def _first_step(self) -> tuple[float, int, int]:
        """Binds the kernel only now, so that a monitor that takes no single row loads none."""
        self._step = partial(step.step_one, self.memory.array.data)
        return self._step()

    @staticmethod
    def warm_up() -> None:
        """Compile the kernels, or load them from disk, so that the first row does not wait."""
        Monitor(["x"]).update([0])

    # Rows

    def update(self, row: Any, held: Any = None) -> Verdict:
        """Score a row, then learn it if it is healthy.

        `held` is true for each value that was carried over, and so is no sign of a stuck sensor.
        """
        if held is not None:
            held = checks.as_row(held, self._width, dtype=np.bool_)
        try:
            is_plain = row.dtype in checks.FLOATS if type(row) is ndarray else type(row) is list
            if not is_plain or len(row) != self._width:
                raise TypeError
            self._x[...] = row
        except (TypeError, ValueError, OverflowError):
            self._x[...] = checks.as_row(row, self._width, self._channels)
        if held is not None:
            self._held[...] = held
        take_row = self._step  # Python calls a local sooner than an attribute
        score, state, top = take_row()
        return Verdict(score, state == ALARM, top, STATES[state])

    def update_many(
        self, rows: Any, held: Any = None, *, explain: bool = False, until_change: bool = False
    ) -> Verdicts:
        """The same as a loop of `update`. With `explain`, also each channel's part in each row."""
        rows, held = self._checked(rows, held)
        verdicts = np.empty((3, len(rows)), np.float32)
        details = np.empty((5, *rows.shape), np.float32) if explain else _NO_DETAILS
        taken = step.step_many(self.memory.array, rows, held, verdicts, details, until_change)
        score, state, top = verdicts[:, :taken]
        summary = score, state == ALARM, top.astype(np.int32), state.astype(np.uint8)
        if not explain:
            return Verdicts(*summary)
        expected, share, status, flags, evidence = details[:, :taken]
        codes = status.astype(np.uint8), flags.astype(np.uint8)
        return Verdicts(*summary, expected, share, *codes, evidence)

    def advance(self, rows: Any, held: Any = None) -> int:
        """Update with rows, up to the first that changes `state` or `flags`. Returns how many."""
        if held is None and type(rows) is ndarray and rows.shape == (1, self._width):
            self._x[...] = rows
            self._step()
            return 1
        checked = self._checked(rows, held)
        return step.step_many(self.memory.array, *checked, _NO_VERDICTS, _NO_DETAILS, True)

    def score_many(self, rows: Any, held: Any = None, *, explain: bool = False) -> Verdicts:
        """Score a recording causally from a neutral state, leaving the monitor as it is."""
        return self.freeze().update_many(rows, held, explain=explain)

    def learn_many(self, rows: Any, held: Any = None) -> None:
        """Learn one recording that is known to be healthy. Afterwards it is ready to alarm."""
        rows, marks = self._checked(rows, held)  # first, so that bad rows change nothing
        self.learn_blocks([(rows, None if held is None else marks, False)])

    def learn_blocks(self, blocks: Iterable[tuple[Any, Any, bool]]) -> None:
        """`learn_many` in parts: each is rows, `held`, and whether a gap comes before them."""
        self._refuse_if_frozen()
        m, paused = self.memory, self.paused
        m.ready, m.paused, m.learn_least, m.learn_most = False, False, math.inf, math.inf
        self.restart()
        for rows, held, after_gap in blocks:
            if after_gap:
                self.restart()
            step.step_many(m.array, *self._checked(rows, held), _NO_VERDICTS, _NO_DETAILS, False)
        m.paused, self.learn_for = paused, self.learn_for
        if self.learned >= MIN_ROWS:
            self.finish_learning()
        self.restart()

    def explain(self, top: int | None = None) -> list[Evidence]:
        """The `top` channels most to blame for the latest row, worst first.

        By default they are the channels at fault in an alarm, and otherwise three.
        """
        m = self.memory
        blame, status = m.blame, m.status
        if top is None:
            top = int(np.count_nonzero(blame)) if self.state == "alarm" else 3
        value = np.where(status == MISSING, np.nan, m.reading)
        share = blame / max(blame.sum(), RIDGE)
        worst = np.argsort(-blame, kind="stable")[:top]
        names = [self._channels[at] for at in worst.tolist()]
        table = np.array([value, m.expected, share, status]).T[worst].tolist()
        return [
            Evidence(name, reading, likely, part, STATUSES[int(code)], self._units.get(name))
            for name, (reading, likely, part, code) in zip(names, table, strict=True)
        ]

    # Modes

    def restart(self) -> None:
        """Go back to a neutral state, as after a gap in time. An open alarm ends."""
        m = self.memory
        m.forget(RECORDING, CONTACT)
        m.score = m.top = m.still = m.alarm_rows = m.flags = m.blame = 0
        m.state, m.changes = NORMAL if m.ready else LEARNING, m.changes + 1

    def finish_learning(self) -> None:
        """End the learning period now."""
        self._require_rows()
        if self.learning:
            m = self.memory
            m.ready, m.changes = True, m.changes + 1
            m.state = NORMAL if m.state == LEARNING else m.state
            step.renew_judge(m.array)

    def accept(self, channels: Iterable[str] | None = None) -> None:
        """Take what is in alarm, or these channels of it, as normal. All else stays watched."""
        self._refuse_if_frozen()
        if not self.learning:
            acceptance.accept(self.memory, self._mask(channels))

    def dismiss(self, rows: Any, channels: Iterable[str] | None = None) -> None:
        """As `accept`, for the rows of an alarm that may be long past."""
        self._refuse_if_frozen()
        if self.learning:
            raise InputError("the monitor is still learning, so it has nothing to dismiss")
        if not len(rows := self._checked(rows, None)[0]):
            raise InputError("there are no rows to dismiss")
        wanted = self._mask(channels)
        if self.running:
            rows = rows[self.score_many(rows).state != OFF]  # the others were never judged
        if len(rows):
            dismissal.dismiss(self.memory, rows, wanted)

    def shift(self, offsets: Mapping[str, float]) -> None:
        """Expect these channels to read so much more from now on, as on a sister machine."""
        row = checks.as_row(offsets, self._width, self._channels)
        acceptance.move_origin(self.memory, np.where(np.isfinite(row), row, 0))

    def add_channels(self, names: Iterable[str]) -> None:
        """Append channels, during the learning period."""
        if not self.learning:
            raise InputError("channels can be added only during the learning period")
        old, roles = self.memory, self.roles
        self._allocate([*self._channels, *checks.channel_names(names)])
        m = self.memory.load(*old.dump())
        m.guessed[len(roles) :] = m.mass
        self.running, self.red_lines, self.roles = self.running, self.red_lines, roles

    def freeze(self) -> Self:
        """An independent copy that never learns, in a neutral state."""
        self._require_rows()
        frozen = copy.copy(self)
        frozen.finish_learning()
        frozen.restart()
        frozen._frozen = frozen.memory.paused = True
        return frozen

    @property
    def paused(self) -> bool:
        """While true, it scores and does not learn."""
        return bool(self.memory.paused)

    @paused.setter
    def paused(self, paused: bool) -> None:
        if not paused:
            self._refuse_if_frozen()
        self.memory.paused = bool(paused)

    # Facts

    @property
    def channels(self) -> list[str]:
        return list(self._channels)

    @property
    def frozen(self) -> bool:
        return self._frozen

    @property
    def learning(self) -> bool:
        """Whether the learning period is under way, even if the asset is `off` just now."""
        return not self._numbers[_READY]

    @property
    def progress(self) -> float:
        """How far the learning period has come. One that ends by itself may wait just below 1."""
        m = self.memory
        return 1.0 if m.ready else float(min(m.studied / min(m.learn_least, m.learn_most), 0.99))

    @property
    def thin(self) -> str | None:
        """Why what it has learned may be too little to go by, or None if it is enough."""
        rows, wanted = int(self.memory.studied), self.rows_wanted
        if rows >= wanted:
            return None
        return (
            f"it has learned {rows:,} rows ({rows * self.period / 3600:.3g} hours) and wants "
            f"{wanted:,.0f}, so it is less sensitive, and healthy conditions that it has not seen "
            f"may raise alarms"
        )

    @property
    def state(self) -> State:
        return STATES[int(self._numbers[_STATE])]

    @property
    def score(self) -> float:
        return self._numbers[_SCORE]

    @property
    def flags(self) -> NDArray[np.uint8]:
        """The `Flag` bits of each channel."""
        return np.asarray(self._flags, np.uint8)

    @property
    def changes(self) -> float:
        """A count that goes up whenever `state` or `flags` changes, and is quick to look at."""
        return self._numbers[_CHANGES]

    @property
    def evidence(self) -> NDArray[np.float32]:
        """Each channel's signed deviation over the last few rows, in standard deviations."""
        m = self.memory
        return np.asarray(m.quick / np.sqrt(m.spread_quick + m.floor * m.precision))

    @property
    def spread(self) -> NDArray[np.float32]:
        """The usual size of value less expected, in the sensors' units; zero where not judged."""
        m, count = self.memory, int(self.memory.known_regimes)
        noise = m.visits[:count] @ m.known_noises[:count] / max(m.visits[:count].sum(), RIDGE)
        variance = m.spread * (noise + 1 / m.precision) + m.floor
        return np.asarray(np.sqrt(variance) / m.gain * m.used * m.judged, np.float32)

    @property
    def threshold(self) -> float:
        """The raw score of a lasting deviation that is reported as 1.0."""
        return float(self.memory.threshold) / self.sensitivity

    @property
    def samples(self) -> int:
        return int(self.memory.samples)

    @property
    def learned(self) -> int:
        return int(self._numbers[_LEARNED])

    @property
    def n_hidden(self) -> int:
        return int(self.memory.neurons)

    @property
    def full(self) -> bool:
        return self.n_hidden == self.max_hidden

    @property
    def ignored(self) -> list[str]:
        """Channels that are not judged: by their role, counters, and those never yet read."""
        m = self.memory
        return [self._channels[c] for c in np.flatnonzero(m.used * m.judged == 0)]

    @property
    def nbytes(self) -> int:
        return self.memory.array.nbytes

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "Monitor",
            "state": self.state,
            "frozen": self.frozen,
            "rule": self.rule,
            "channels": self.channels,
            "ignored": self.ignored,
            "period": self.period,
            "samples": self.samples,
            "learned": self.learned,
            "thin": self.thin,
            "neurons": self.n_hidden,
            "max_hidden": self.max_hidden,
            "full": self.full,
            "regimes": int(self.memory.regimes),
            "threshold": self.threshold,
            "sensitivity": self.sensitivity,
            "running": self.running,
            "red_lines": self.red_lines,
            "bytes": self.nbytes,
        }

    # Storage

    def options(self) -> dict[str, Any]:
        """The arguments that make a monitor like this one, before it has learned anything."""
        plain = (
            "channels period learn_for sensitivity running red_lines units descriptions rule seed"
        )
        roles = {name: role for name, role in self.roles.items() if role != "judged"}
        options = {name: getattr(self, name) for name in plain.split()}
        return options | {"roles": roles, "max_hidden": self._wanted_hidden}

    def to_snapshot(self) -> Snapshot:
        meta, arrays = self.memory.dump()
        meta["faults"] = msgspec.to_builtins(self.faults)
        return Snapshot(
            "Monitor", {"options": self.options(), "frozen": self.frozen} | meta, arrays
        )

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        monitor = cls(**snapshot.meta["options"])
        if snapshot.version == 1:
            migration.from_version_1(snapshot, monitor.memory)
        else:
            monitor.memory.load(snapshot.meta, snapshot.arrays)
            monitor.faults = msgspec.convert(snapshot.meta["faults"], Catalogue)
        monitor._frozen = snapshot.meta["frozen"]
        return monitor

    def _mask(self, channels: Iterable[str] | None) -> NDArray[np.bool_]:
        if channels is None:
            return np.ones(self._width, np.bool_)
        named = checks.as_row(dict.fromkeys(channels, 1.0), self._width, self._channels)
        return np.asarray(named == 1)

    def _checked(self, rows: Any, held: Any) -> tuple[Any, Any]:
        rows = checks.as_rows(rows, self._width, self._channels)
        if held is None:
            return rows, _NOTHING_HELD
        held = checks.as_rows(held, self._width, dtype=np.bool_)
        if len(held) != len(rows):
            raise InputError(f"there are {len(rows)} rows, but `held` has {len(held)}")
        return rows, held

    def _require_rows(self) -> None:
        if self.learned < MIN_ROWS:
            raise InputError(
                f"the monitor has learned {self.learned} rows, and needs at least {MIN_ROWS}"
            )

    def _refuse_if_frozen(self) -> None:
        if self._frozen:
            raise InputError("a frozen monitor never learns")
