"""One asset in the daemon: its watch, its recorder, and what an operator does to it."""

import logging
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_orbm.daemon.engine.assets import teaching
from edge_orbm.daemon.engine.assets.history import Entry, Recorder, Subject, wear_entry
from edge_orbm.daemon.engine.assets.status import Status
from edge_orbm.daemon.engine.assets.timer import Timer
from edge_orbm.daemon.engine.outbox import Outbox
from edge_orbm.daemon.engine.records import Action
from edge_orbm.daemon.engine.scorer import AssetScorer
from edge_orbm.ingest.rows import Rows
from edge_orbm.verdict import State
from edge_orbm.watch.findings import Finding
from edge_orbm.watch.loop import Watch
from edge_orbm.watch.strips import Strip
from edge_orbm.watch.tracker import Case, Tracker
from edge_orbm.watch.wear import Wear

FINDINGS_KEPT = 50
ACCEPTABLE = ("behaviour", "stuck", "wear")  # a red line or a dead sensor cannot become normal

log = logging.getLogger(__name__)


class AssetState(msgspec.Struct):
    """What is durable about an asset, besides its scorer."""

    tracker: Tracker
    recorder: Recorder
    channels: tuple[str, ...] = ()  # all that it has sent, whether or not the scorer takes them
    gone: list[str] = []  # those that `relearn` left out, until they have a reading again
    past: list[bytes] = []  # findings that have ended, packed
    wear: Wear = msgspec.field(default_factory=Wear)
    shelf: Timer | None = None
    stopped: bool = False  # its data had stopped at some tick since its latest row
    acted: tuple[int, int] = (0, 0)  # its counts of rows and of events after the latest action
    standing: State | None = None  # from before a rollback reset its scorer, until the next row


class Asset:
    def __init__(self, state: AssetState, scorer: AssetScorer, outbox: Outbox) -> None:
        self.state, self.name = state, state.tracker.asset
        self._tracker, self._recorder, self._outbox = state.tracker, state.recorder, outbox
        self._watch = Watch(scorer, state.tracker, state.wear)
        self._status = Status(self._watch, state.recorder)
        self._looks, self._shown = 0, self._watch.state if self.samples else ""

    @property
    def scorer(self) -> AssetScorer:
        return self._watch.scorer

    @property
    def samples(self) -> int:
        return self._tracker.rows

    @property
    def findings(self) -> list[Finding]:
        """The open ones and the latest that have ended, oldest first."""
        every = [*map(Finding.unpack, self.state.past), *self._tracker.findings]
        return sorted(every, key=lambda finding: finding.first_row)

    def dump(self) -> tuple[AssetState, bytes]:
        return self.state, self.scorer.dump()

    def take(self, rows: Rows) -> None:
        state, watch, recorder = self.state, self._watch, self._recorder
        if rows.channels is not state.channels or state.gone:
            self._meet(rows)
        state.stopped, state.standing = False, None
        for done in watch.take(rows):
            if recorder.channels is not watch.channels:
                recorder.follow(watch.channels)
            if recorder.add(done.time, done.values, watch.scorer.score):
                self._remember()
            if watch.looks != self._looks or not self._shown:
                self._tell()

    def coming(self, rows: Rows) -> tuple[AssetScorer, Rows] | None:
        """The scorer, and what `take` would hand it, if that can be told beforehand."""
        arranged = self._watch.arranged(rows)
        return (self._watch.scorer, arranged) if arranged else None

    def tick(self, now: float, is_quiet: bool) -> None:
        self.state.stopped |= is_quiet  # so that no later setting of the clock can revive it
        if self.state.shelf and self.state.shelf.is_over(now):
            self._shelve(None)

    def use(self, scorer: AssetScorer) -> None:
        """Go on with this scorer, which is another one or has been changed."""
        self._watch.scorer = scorer
        self._watch.resync()
        self._recorder.follow(self._watch.channels)
        self._tell()

    def go_back(self, scorer: AssetScorer, spells: Strip, ended: list[Case], was: State) -> None:
        """To an earlier scorer, with its wear and the findings that have been ended since.

        `was` is the state that the undone action changed.
        """
        state, now = self.state, self.scorer.state
        is_alarming = now == "alarm" or (was == "alarm" and state.shelf)  # which left no finding
        state.standing = "off" if now == "off" else "alarm" if is_alarming else None
        state.gone = [name for name in state.gone if name not in scorer.channels]
        state.wear.forget()
        scorer.restart()
        self._watch.scorer = scorer
        self._watch.reopen(ended)
        self.use(scorer)
        state.wear.spells = spells

    def report(self, is_quiet: bool = False) -> dict[str, Any]:
        """The payload of the state topic."""
        state = self.state
        report = self._status.report(state.channels, state.gone, is_quiet or state.stopped)
        if state.standing and report["state"] != "no-data":
            report["state"] = state.standing
        report["shelved_until"] = state.shelf.until if state.shelf else None
        return report

    def history(self, subject: Subject) -> list[Entry]:
        """What is not ready for the archive yet, as it stands."""
        if subject == "findings":
            return self._recorder.unfinished(self.scorer, self._tracker.findings)
        return [self._recorder.score_entry()] if subject == "score" else []

    def recent(self) -> Entry:
        """Its latest rows, with what is expected of every channel."""
        recorder = self._recorder
        return recorder.rows_entry(recorder.recent.latest(recorder.context), self.scorer)

    def refusal(self, action: Action) -> str | None:
        """Why an operator cannot do this now."""
        verb, chosen = action.action, self._chosen(action)
        if verb in teaching.LESSONS:
            return self.scorer.refusal(verb) or teaching.refusal(action, self.scorer)
        if action.episode and not chosen:
            return f"it has no {'open ' * (verb != 'acknowledge')}finding {action.episode!r}"
        if verb == "acknowledge":
            return None if chosen else "it has had no alarm"
        if verb in ("shelve", "unshelve", "retire"):
            return None
        if verb == "accept" and chosen and not any(each.kind in ACCEPTABLE for each in chosen):
            return "a red line or a silent sensor cannot be made normal: mend it, or relearn"
        return self.scorer.refusal(verb)

    def is_as_left(self, rows: int) -> bool:
        """Whether no event and at most so many rows have come since the latest action."""
        then, events = self.state.acted
        return self.samples - then <= rows and self._tracker.events == events

    def act(self, action: Action) -> list[Case]:
        """Returns the findings that it ended."""
        chosen, cases = self._chosen(action), list(self._tracker.cases)
        match action.action:
            case "acknowledge":
                self._acknowledge({finding.id for finding in chosen})
            case "shelve":
                self._shelve(Timer.start(action.time, action.seconds or 0))
            case "unshelve":
                self._shelve(None)
            case "pause" | "resume":
                self.scorer.pause(action.action == "pause")
            case "accept":
                self._accept([finding for finding in chosen if finding.kind in ACCEPTABLE])
            case "dismiss":
                self._dismiss(action, chosen)
            case "label":
                self.scorer.teach(teaching.with_example(action, self.scorer.faults))
                self.mark(replace(teaching.finding_of(action), label=action.name, dismissed=False))
                self._tracker.diagnose(self.scorer.faults)
            case "relearn":
                self._relearn()
            case "retire":
                self._end(chosen, "retire")
                self._outbox.archive(self.history("score") + self.history("findings"))
        self.state.acted = self.samples, self._tracker.events
        return [case for case in cases if case.finding.reason]

    def mark(self, marked: Finding) -> None:
        """Give every copy of a finding what an operator has said of it."""
        for finding in self._amend({marked.id}):
            finding.label, finding.dismissed = marked.label, marked.dismissed

    def _chosen(self, action: Action) -> list[Finding]:
        among = self.findings if action.action == "acknowledge" else self._tracker.findings
        return [finding for finding in among if action.episode in (None, finding.id)]

    def _acknowledge(self, ids: set[str]) -> None:
        for finding in self._amend(ids):
            finding.acknowledged = True

    def _amend(self, ids: set[str]) -> Iterator[Finding]:
        """Every copy of these findings. Changes to them are kept once the loop ends."""
        ending = [clip.ended for clip in self._recorder.clips if clip.ended]
        past = [*map(Finding.unpack, self.state.past)]
        yield from (each for each in (*past, *ending, *self._tracker.findings) if each.id in ids)
        self.state.past = [finding.pack() for finding in past]

    def _dismiss(self, action: Action, still_open: list[Finding]) -> None:
        finding, columns = teaching.finding_of(action), self._watch.columns
        self.mark(replace(finding, label=None, dismissed=True))
        if not finding.is_alarm:
            self._accept(still_open, "dismiss")
            return
        names = self._tracker.channels_of(still_open) or [each.name for each in finding.channels]
        names = [name for name in names if name in columns]
        self._end(still_open, "dismiss")
        teaching.dismiss(action, names, self.scorer)
        self.state.wear.forget([columns[name] for name in names])
        self.use(self.scorer)

    def _accept(self, findings: list[Finding], reason: str = "accept") -> None:
        columns, alarms = self._watch.columns, [each for each in findings if each.is_alarm]
        names = [name for name in self._tracker.channels_of(alarms) if name in columns]
        since = min((alarm.first_row for alarm in alarms), default=0)
        rows = self._recorder.recent.latest(self.samples - since).values
        if self.scorer.state == "off":  # perhaps for all of those rows
            rows = np.vstack([*self._recorder.rows_of(alarms), rows])
        wear = [each for finding in findings if not finding.is_alarm for each in finding.channels]
        worn = {each.name: each.value - each.expected for each in wear if each.name in columns}
        self._end(findings, reason)
        self.scorer.accept(rows, names, worn)
        self.state.wear.forget([columns[name] for name in (*names, *worn)] or None)
        self.use(self.scorer)

    def _relearn(self) -> None:
        state = self.state
        gone = {*state.gone, *self._status.missing()}
        if not (kept := [name for name in state.channels if name not in gone]):
            kept, gone = list(state.channels), set()
        self._end(self._tracker.findings, "relearn")
        state.gone, state.standing = [name for name in state.channels if name in gone], None
        self.scorer.relearn(kept)
        state.wear.forget()
        self.use(self.scorer)

    def _end(self, findings: list[Finding], reason: str) -> None:
        """Before the model changes, so that their rows are kept with what it expected then."""
        self._watch.end(findings, reason)
        self._pass_on()
        self._outbox.archive(self._recorder.finished(self.scorer))

    def _remember(self) -> None:
        scorer, recorder = self.scorer, self._recorder
        facts = scorer.facts()
        self._outbox.archive(recorder.mark(facts["neurons"], scorer.state == "learning"))
        self._outbox.archive(recorder.finished(scorer))

    def _tell(self) -> None:
        """Pass on the watch's news, and any change of state."""
        self._pass_on()
        self._looks = self._watch.looks
        if self.samples and (shown := self._watch.state) != self._shown:
            self._shown = shown
            self._outbox.changes.append((self.name, self.report()))

    def _pass_on(self) -> None:
        past = self.state.past
        self._outbox.archive([wear_entry(self.name, each) for each in self._watch.take_reviews()])
        for event, finding in self._watch.take_news():
            self._outbox.add(event)
            self._recorder.note(finding)
            if event.event == "cleared":
                past[:] = [*past[1 - FINDINGS_KEPT :], finding.pack()]

    def _shelve(self, shelf: Timer | None) -> None:
        self.state.shelf, self._tracker.shelved = shelf, shelf is not None
        if not shelf:
            self.use(self.scorer)

    def _meet(self, rows: Rows) -> None:
        """Offer the scorer any channel that is new, or has come back."""
        state, new = self.state, []
        if rows.channels is not state.channels:
            known = {*state.channels, *self.scorer.channels}
            state.channels, new = rows.channels, [n for n in rows.channels if n not in known]
        if state.gone:
            read = {rows.channels[at] for at in np.flatnonzero(np.isfinite(rows.values).any(0))}
            new += [name for name in state.gone if name in read]
            state.gone = [name for name in state.gone if name not in read]
        if new := [name for name in new if name not in self._watch.columns]:
            self.scorer.offer(new)
            self._watch.align()
            if late := sorted(set(new) - self._watch.columns.keys()):
                line = "%r sends channels that its model lacks, which are not scored: %.300r"
                log.warning(line, self.name, late)
