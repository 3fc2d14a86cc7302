"""An exported graph as the engine's scorer. It never learns."""

import hashlib
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from edge_orbm.daemon.engine.settings import MonitorSettings
from edge_orbm.daemon.fleet.first_graphs import add_flags, is_first
from edge_orbm.daemon.fleet.release import unpack
from edge_orbm.errors import InputError
from edge_orbm.faults import Catalogue
from edge_orbm.ingest.formats.base import About
from edge_orbm.ingest.rows import Rows
from edge_orbm.runtime import Runtime
from edge_orbm.snapshot import Arrays
from edge_orbm.verdict import STATUSES, Evidence, State
from edge_orbm.watch.scorer import without_codes
from edge_orbm.watch.strips import Values

SETTLING_STEPS = 2  # in which a graph works out missing channels; a third could blame one


class Served:
    """A verified release, loaded. `about` is what the health topic says of it."""

    def __init__(self, payload: bytes) -> None:
        release = unpack(payload)
        self.version, self.runtime = release.version, Runtime(release.graph)
        self.metadata = self.runtime.metadata
        self.faults = msgspec.convert(self.metadata.get("faults", {}), Catalogue)
        self.about = {
            "group": release.group,
            "version": release.version,
            "kind": self.metadata["kind"],
            "sha256": hashlib.sha256(release.graph).hexdigest(),
            "snapshot_sha256": self.metadata.get("snapshot_sha256"),
        }
        # A graph of release 0.1 has none, and so shows no wear.
        self.spread = np.array(self.metadata.get("spread", []), np.float32)

    def replay(self, values: Values) -> tuple[Values, Values]:
        outputs = self.runtime.run_recording(values)
        return outputs["score"], outputs["expected"]


class Baseline:
    """What a release expects of each row by itself, so that all rows can go in one batch."""

    def __init__(self, served: Served) -> None:
        self.spread, self._runtime = served.spread, served.runtime

    def replay(self, values: Values) -> tuple[Values, Values]:
        state = np.zeros((len(values), self._runtime.widths["state"]), np.float32)
        for _ in range(SETTLING_STEPS):
            outputs = self._runtime.run(x=np.asarray(values, np.float32), state=state)
            state = outputs["next_state"]
        return outputs["score"], without_codes(outputs["expected"], values, outputs["status"])


@lru_cache(maxsize=1)
def serve(payload: bytes) -> Served:
    """All assets share one session."""
    return Served(payload)


class Saved(msgspec.Struct):
    channels: list[str]
    version: int | None
    state: State
    latest: bytes


class Follower:
    """Its state is `learning` until a model arrives."""

    def __init__(self, channels: Sequence[str], model: bytes | None) -> None:
        self.channels = list(channels)
        self.state: State = "learning"
        self._served: Served | None = None
        self._latest: Arrays = {}  # the latest row as `x`, and the graph's outputs for it
        # For each coming row, what `_latest` must be when it comes, and what that then becomes.
        self._foreseen: deque[tuple[object, Arrays, Arrays]] = deque()
        self.configure(MonitorSettings(), model)

    @classmethod
    def create(cls, channels: Sequence[str], wishes: MonitorSettings, model: bytes | None) -> Self:
        return cls(channels, model)

    @classmethod
    def restore(cls, saved: bytes, model: bytes | None) -> Self:
        old = msgspec.msgpack.decode(saved, type=Saved)
        follower = cls(old.channels, model)
        if follower._version == old.version:
            follower.state = old.state
            latest = safetensors.numpy.load(old.latest)
            follower._latest = add_flags(latest, {}) if is_first(latest) else latest
        return follower

    def dump(self) -> bytes:
        latest = safetensors.numpy.save(self._latest)
        saved = Saved(self.channels, self._version, self.state, latest)
        return msgspec.msgpack.encode(saved)

    def export(self) -> bytes:
        raise InputError("a follower has no snapshot: use the model that was published")

    def configure(self, wishes: MonitorSettings, model: bytes | None) -> None:
        if model and (served := serve(model)).version != self._version:
            self._served, self.channels = served, served.metadata["channels"]
            self.restart()

    def describe(self, about: About) -> None:
        """A published model says what its channels are."""

    def offer(self, channels: Sequence[str]) -> None:
        if not self._served:
            self.channels = [*self.channels, *channels]

    def restart(self) -> None:
        self.state, self._latest = "normal" if self._served else "learning", {}

    @staticmethod
    def foresee(coming: "list[tuple[Follower, Rows]]") -> None:
        """Nearly all of a run's time goes on calling the operators, however many rows it has."""
        if len(coming) < 2 or not (served := coming[0][0]._served):
            return
        lanes = [(f._foreseen, f._latest, _one_by_one(served.runtime, rows)) for f, rows in coming]
        for foreseen, *_ in lanes:
            foreseen.clear()
        at = 0
        while len(lanes := [lane for lane in lanes if at < len(lane[2])]) > 1:
            steps = _step(served.runtime, [(before, rows[at]) for _, before, rows in lanes])
            for n, ((foreseen, before, rows), after) in enumerate(zip(lanes, steps, strict=True)):
                foreseen.append((_identity(rows[at]), before, after))
                lanes[n] = foreseen, after, rows
            at += 1

    def advance(self, rows: Rows) -> int:
        count = len(rows.values)
        if not self._served:
            return count
        runtime = self._served.runtime
        if count == 1:
            self._take(runtime, rows)
            return 1
        before = self.summary()
        for at in _needed(runtime, rows):
            self._take(runtime, rows.part(slice(at, at + 1)))
            if self.summary() != before:
                return at + 1
        return count

    def _take(self, runtime: Runtime, row: Rows) -> None:
        foreseen = self._foreseen.popleft() if self._foreseen else None
        if foreseen and foreseen[1] is self._latest and foreseen[0] == _identity(row):
            latest = foreseen[2]
        else:
            self._foreseen.clear()
            [latest] = _step(runtime, [(self._latest, row)])
        self._latest = latest
        if "next_state" not in latest:
            self.state = "normal"
        elif latest["alarm"].item():
            self.state = "alarm"
        else:
            is_running = latest["score"].item() or latest["share"].any()
            self.state = "normal" if is_running or not runtime.metadata.get("running") else "off"

    @property
    def flags(self) -> NDArray[np.uint8]:
        flags = self._latest["flags"][0] if "flags" in self._latest else [0] * len(self.channels)
        return np.asarray(flags, np.uint8)

    @property
    def score(self) -> float:
        return float(self._latest["score"][0]) if "score" in self._latest else 0.0

    @property
    def evidence(self) -> Values:
        """A graph of the first release has none."""
        nothing = np.zeros((1, len(self.channels)), np.float32)
        return np.asarray(self._latest.get("evidence", nothing)[0])

    @property
    def faults(self) -> Catalogue:
        return self._served.faults if self._served else Catalogue()

    def explain(self, top: int) -> list[Evidence]:
        """A classifier blames nothing, and shows only which values are missing."""
        if not (latest := self._latest):
            return []
        present = np.isfinite(latest["x"])
        columns = (
            np.where(present, latest["x"], np.nan),
            latest.get("expected", np.full(present.shape, np.nan)),
            latest.get("share", np.zeros(present.shape)),
            latest.get("status", np.where(present, 0, STATUSES.index("missing"))),
        )
        value, expected, share, status = (column[0].tolist() for column in columns)
        return [
            Evidence(self.channels[at], value[at], expected[at], share[at], STATUSES[status[at]])
            for at in sorted(range(len(share)), key=lambda at: -share[at])[:top]
        ]

    def facts(self) -> dict[str, Any]:
        if not self._served:
            return {"neurons": 0, "model": None, "problem": "no model has arrived yet"}
        metadata, latest = self._served.metadata, self._latest
        facts = {"neurons": metadata.get("neurons", 0), "model": self._version}
        if "classes" in metadata:
            facts |= {"label": None, "probability": None}
        if "class_index" in latest:
            facts["label"] = metadata["classes"][latest["class_index"][0]]
            facts["probability"] = round(float(latest["probabilities"].max()), 4)
        return facts

    def refusal(self, action: str) -> str:
        return "a follower does not learn, and runs only what is published"

    def _refuse(self, *_: object) -> None:
        raise InputError(self.refusal(""))

    pause = accept = dismiss = teach = relearn = _refuse

    @property
    def unjudged(self) -> list[str]:
        return list(self._served.metadata.get("ignored", [])) if self._served else []

    def excuse(self, row: Values, worn: Values) -> bool:
        return False

    def frozen(self) -> Served | None:
        return self._served if self._served and "expected" in self._served.runtime.outputs else None

    @property
    def has_baseline(self) -> bool:
        return bool(self._served and self._served.spread.size)

    def baseline(self) -> Baseline | None:
        return Baseline(self._served) if self._served and self.has_baseline else None

    @property
    def period(self) -> float:
        return float(self._served.metadata.get("period", 1)) if self._served else 1.0

    def summary(self) -> object:
        return self.state, self.flags.tobytes()

    @property
    def _version(self) -> int | None:
        return self._served.version if self._served else None


def _needed(runtime: Runtime, rows: Rows) -> range:
    """The rows to be stepped through. A classifier shows only its latest."""
    count = len(rows.time)
    return range(0 if "state" in runtime.widths else count - 1, count)


def _one_by_one(runtime: Runtime, rows: Rows) -> list[Rows]:
    if len(rows.time) == 1:
        return [rows]
    return [rows.part(slice(at, at + 1)) for at in _needed(runtime, rows)]


def _identity(row: Rows) -> tuple[bytes, bytes | None]:
    return row.values.tobytes(), None if row.held is None else row.held.tobytes()


def _step(runtime: Runtime, coming: list[tuple[Arrays, Rows]]) -> list[Arrays]:
    """From each follower's latest outputs and its one row: the next, with that row as `x`."""
    x = np.concatenate([row.values for _, row in coming])
    inputs = {"x": x}
    if "state" in runtime.widths:
        neutral = np.zeros((1, runtime.widths["state"]), np.float32)
        states = [before.get("next_state", neutral) for before, _ in coming]
        inputs["state"] = state = np.concatenate(states)
        for at, (_, row) in enumerate(coming):
            if row.held is not None:
                state[at, : x.shape[1]] = row.held[0]
    outputs = runtime.run(**inputs) | {"x": x}
    parts = zip(*(column[:, None] for column in outputs.values()), strict=True)
    steps = [dict(zip(outputs, part, strict=False)) for part in parts]
    if is_first(outputs):
        return [add_flags(step, before) for step, (before, _) in zip(steps, coming, strict=True)]
    return steps
