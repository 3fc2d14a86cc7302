"""The one loop from rows to findings."""

from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from edge_orbm.ingest.rows import Rows
from edge_orbm.verdict import Flag
from edge_orbm.watch.findings import Finding
from edge_orbm.watch.scorer import Scorer
from edge_orbm.watch.strips import Values, order_of, select
from edge_orbm.watch.tracker import Case, News, Tracker, View
from edge_orbm.watch.wear import SAMPLE_ROWS, Review, Wear

S = TypeVar("S", bound=Scorer)


class Watch(Generic[S]):
    """One asset's scorer, tracker and wear. The findings do not depend on how rows are batched."""

    def __init__(self, scorer: S, tracker: Tracker, wear: Wear) -> None:
        self.scorer, self.tracker, self.wear = scorer, tracker, wear
        self._reviews: list[Review] = []
        self._news: list[News] = []
        self.looks = 0  # goes up whenever the state or a finding may have changed
        self._sent: tuple[str, ...] = ()
        self.channels: tuple[str, ...] = ()  # the scorer's
        self.align()

    @property
    def state(self) -> str:
        state, findings = self.scorer.state, self.tracker.findings
        if state == "alarm" or any(finding.is_alarm for finding in findings):
            return "off" if state == "off" else "alarm"
        return "warning" if findings else state

    def take(self, rows: Rows) -> Iterator[Rows]:
        """Yields the rows as they are scored, with the scorer's columns, cut after each change."""
        scorer, tracker = self.scorer, self.tracker
        if rows.channels is not self._sent:
            self._sent = rows.channels
            self.align()
        if rows.after_gap:
            self.end_spell()
            scorer.restart()
            self.resync()
        if self._order is not None:
            rows = _select(rows, self._order)
        while True:
            count = len(rows.time)
            most = min(self._owed or count, self._to_review or count) if count > 1 else 1
            taken = scorer.advance(rows if most >= count else rows.part(slice(most)))
            done = rows if taken == count else rows.part(slice(taken))
            tracker.rows += taken
            tracker.time = float(rows.time[taken - 1])
            if self._to_review:
                self.wear.sample.offer(done.time, done.values, SAMPLE_ROWS)
                self._to_review -= taken
                is_due = not self._to_review
            else:
                is_due = False
            has_changed = scorer.summary() != self._summary
            if (has_changed or is_due) and self._is_excused(done.values[-1]):
                self.resync()
            elif has_changed or self._owed:
                self._look(done.values)
            if is_due:
                self._review(ends=self.wear.must_end(scorer.period))
            yield done
            if taken == count:
                return
            rows = rows.part(slice(taken, None))

    def arranged(self, rows: Rows) -> Rows | None:
        """The rows with the scorer's columns, unless they follow a gap or bring other channels."""
        if rows.channels is not self._sent or rows.after_gap:
            return None
        return rows if self._order is None else _select(rows, self._order)

    def end_spell(self) -> None:
        """The flight or the run is over, as at a gap, a stop or the end of a recording."""
        if self.wear.can_end(self.scorer.period):
            self._review(ends=True)

    def resync(self) -> None:
        """Follow a scorer that was reset, changed or replaced, or a shelf that has ended."""
        self.align()
        self._look(None)

    def align(self) -> None:
        """Work out which column of a row feeds each of the scorer's channels."""
        if (wanted := tuple(self.scorer.channels)) != self.channels:
            if self.channels:
                self.wear.forget()
            self.channels, self.columns = wanted, {name: at for at, name in enumerate(wanted)}
        self._order = None if self._sent == wanted else order_of(self._sent, wanted)
        self._remember()

    def take_news(self) -> list[News]:
        news, self._news = self._news, []
        return news

    def take_reviews(self) -> list[Review]:
        reviews, self._reviews = self._reviews, []
        return reviews

    def end(self, findings: list[Finding], reason: str) -> None:
        self._news += self.tracker.end(findings, reason, self.scorer.score)
        self._remember()

    def reopen(self, ended: list[Case]) -> None:
        self.align()
        self._news += self.tracker.reopen(ended, View(self.scorer, self.columns))

    def _look(self, values: Values | None) -> None:
        for event, finding in self.tracker.look(View(self.scorer, self.columns, values)):
            self._news.append((event, finding))
            if finding.is_alarm and event.event == "cleared":
                names = {each.name for each in finding.channels} & self.columns.keys()
                self.wear.disregard([self.columns[name] for name in names], finding.raised)
        if self.scorer.state == "off":
            self.end_spell()
        self.looks += 1
        self._remember()

    def _is_excused(self, row: Values) -> bool:
        is_blaming = (self.scorer.flags & Flag.BEHAVIOUR).any()
        return bool(is_blaming) and self.scorer.excuse(row, self.wear.lately())

    def _review(self, ends: bool) -> None:
        if self.wear.sample.time and (baseline := self.scorer.baseline()):
            self._reviews.append(review := self.wear.review(baseline, self.channels, ends))
            self._news += self.tracker.review(review, View(self.scorer, self.columns))
        self.looks += 1
        self._remember()

    def _remember(self) -> None:
        scorer = self.scorer
        self._summary, self.flagged = scorer.summary(), bool(scorer.flags.any())
        self.tracker.pace = max(1, round(1 / scorer.period))
        self._owed = self.tracker.rows_owed()
        is_watching = scorer.has_baseline and scorer.state in ("normal", "alarm")
        self._to_review = self.wear.rows_owed(scorer.period) if is_watching else 0


def _select(rows: Rows, order: NDArray[np.intp]) -> Rows:
    held = None if rows.held is None else rows.held.take(order, axis=1)
    return Rows(rows.asset, rows.channels, rows.time, select(rows.values, order), held)
