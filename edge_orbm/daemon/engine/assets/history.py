"""What is remembered of an asset: each finding's rows, a point a minute, and the wear.

The recorder holds only what is unfinished. What it finishes becomes an `Entry` for the archive.
A replay of the journal finishes the same entries under the same keys, so none is lost or doubled.
"""

from collections.abc import Sequence
from math import ceil
from typing import Literal, get_args

import msgspec
import numpy as np

from edge_orbm.watch.findings import Finding
from edge_orbm.watch.scorer import Scorer
from edge_orbm.watch.spill import Spilled
from edge_orbm.watch.strips import Recent, Strip, Thinned, Times, Values
from edge_orbm.watch.wear import Review

CONTEXT_ROWS = 120  # kept in full before a finding's start, after its start, and after its end
CONTEXT_CELLS = 16_384  # which makes that fewer rows for a wide asset
MOST_CLIPS = 8  # of further findings that are open at once, only the start is kept
POINT_SECONDS = 60.0
ENTRY_POINTS = 60

Subject = Literal["score", "wear", "findings"]
SUBJECTS: tuple[Subject, ...] = get_args(Subject)


class Entry(msgspec.Struct):
    """A piece of history. `columns` holds float32 arrays by group, such as `value`, and name."""

    asset: str
    subject: Subject
    key: str
    time: list[float]
    columns: dict[str, dict[str, bytes]]
    finding: Finding | None = None


def by_name(names: Sequence[str], table: object) -> dict[str, bytes]:
    columns = np.asarray(table, np.float32).T
    return {name: column.tobytes() for name, column in zip(names, columns, strict=False)}


def wear_entry(asset: str, review: Review) -> Entry:
    judged = np.flatnonzero(np.isfinite(review.deviation)).tolist()
    names = [review.channels[at] for at in judged]
    columns = {"deviation": by_name(names, [review.deviation[judged]])}
    return Entry(asset, "wear", repr(review.start), [review.start], columns)


class Clip(msgspec.Struct):
    """A finding's rows: all of those around its start and its end, and some in between."""

    id: str
    rows: Strip
    owed: int  # rows still to be kept in full
    middle: Thinned = msgspec.field(default_factory=Thinned)
    ended: Finding | None = None

    def add(self, time: Times, values: Values, context: int) -> None:
        if full := min(self.owed, len(time)):
            self.rows.add(time[:full], values[:full])
            self.owed -= full
            time, values = time[full:], values[full:]
        if not self.ended:
            self.middle.offer(time, values, context)

    def end(self, finding: Finding, context: int, recent: Strip) -> None:
        """The `recent` rows replace their thinned sample, since a recovery may be brief."""
        middle = self.middle
        if count := min(middle.offered, len(recent.time)):
            last, kept = recent.latest(count), ceil((middle.offered - count) / middle.stride)
            cells = Spilled(middle.values[:kept].tobytes() + last.cells.read())
            self.middle = Thinned(middle.time[:kept] + last.time, cells)
        self.rows, self.middle, self.ended, self.owed = self.joined(), Thinned(), finding, context

    def joined(self) -> Strip:
        rows, middle = self.rows, self.middle
        return Strip(rows.time + middle.time, Spilled(rows.cells.read() + middle.cells.read()))


class Recorder(msgspec.Struct):
    asset: str
    channels: tuple[str, ...] = ()
    context: int = CONTEXT_ROWS
    recent: Recent = msgspec.field(default_factory=Recent)
    clips: list[Clip] = []
    points: Strip = msgspec.field(default_factory=Strip)  # the last row of each minute
    facts: list[tuple[float | None, int]] = []  # for each point: the highest score, and neurons
    peak: float = 0.0
    point_is_due: bool = False

    def add(self, time: Times, values: Values, score: float) -> bool:
        """Returns whether `mark` or `finished` has work."""
        context, marked = self.context, self.points.time
        self.recent.add(time, values, context)
        if score > self.peak:
            self.peak = score
        is_due = self.point_is_due = not (marked and 0 <= time[-1] - marked[-1] < POINT_SECONDS)
        for clip in self.clips:
            clip.add(time, values, context)
            is_due |= bool(clip.ended) and not clip.owed
        return is_due

    def mark(self, neurons: int, learning: bool) -> list[Entry]:
        """Add a point if one is due. A score has no meaning while learning."""
        if not self.point_is_due:
            return []
        full = [self.score_entry()] if len(self.facts) == ENTRY_POINTS else []
        if full:
            self.points, self.facts = Strip(), []
        latest = self.recent.latest(1)
        self.points.add(latest.time, latest.values)
        self.facts.append((None if learning else self.peak, neurons))
        self.peak, self.point_is_due = 0.0, False
        return full

    def note(self, finding: Finding) -> None:
        """A finding has begun or ended, at the latest row."""
        if finding.cleared is None:
            self.clips.append(Clip(finding.id, self.recent.latest(self.context), self.context))
            if len(self.clips) > MOST_CLIPS:
                self.clips[-1].ended = finding
        for clip in self.clips:
            if clip.id == finding.id and finding.cleared is not None:
                # An operator's action changes the model, which then expects other values.
                clip.end(
                    finding, 0 if finding.reason else self.context, self.recent.latest(self.context)
                )

    def finished(self, scorer: Scorer) -> list[Entry]:
        done = [(clip, clip.ended) for clip in self.clips if clip.ended and not clip.owed]
        self.clips = [clip for clip in self.clips if clip.owed or not clip.ended]
        return [self.rows_entry(clip.rows, scorer, finding) for clip, finding in done]

    def unfinished(self, scorer: Scorer, findings: list[Finding]) -> list[Entry]:
        """The clips as they stand. `findings` are the open ones."""
        open_ = {finding.id: finding for finding in findings}
        return [self.rows_entry(c.joined(), scorer, c.ended or open_[c.id]) for c in self.clips]

    def rows_of(self, findings: list[Finding]) -> list[Values]:
        """What is kept of each, from the row that raised it."""
        raised = {finding.id: finding.raised for finding in findings}
        strips = [(clip.joined(), raised[clip.id]) for clip in self.clips if clip.id in raised]
        return [rows.values[np.array(rows.time) >= time] for rows, time in strips]

    def follow(self, channels: tuple[str, ...]) -> None:
        """The scorer now has these channels."""
        strips = [strip for clip in self.clips for strip in (clip.rows, clip.middle)]
        self.recent.rearrange(self.channels, channels)
        for strip in (self.points, *strips):
            strip.rearrange(self.channels, channels)
        self.channels = channels
        self.context = min(CONTEXT_ROWS, max(16, CONTEXT_CELLS // len(channels)))

    def score_entry(self) -> Entry:
        time, values = list(self.points.time), by_name(self.channels, self.points.values)
        columns = {"monitor": by_name(["score", "neurons"], self.facts), "value": values}
        return Entry(self.asset, "score", repr(time[:1]), time, columns)

    def rows_entry(self, rows: Strip, scorer: Scorer, finding: Finding | None = None) -> Entry:
        """With the scores and expected values of a frozen model: a finding's own, or else all."""
        values = rows.values
        columns = {"value": by_name(self.channels, values)}
        is_wear = finding and finding.kind == "wear"
        if rows.time and (model := scorer.baseline() if is_wear else scorer.frozen()):
            score, expected = model.replay(values)
            named = {each.name for each in finding.channels} if finding else set(self.channels)
            columns["monitor"] = by_name(["score"], score[:, None])
            every = by_name(self.channels, expected)
            columns["expected"] = {name: cells for name, cells in every.items() if name in named}
        key = finding.id if finding else ""
        return Entry(self.asset, "findings", key, list(rows.time), columns, finding)
