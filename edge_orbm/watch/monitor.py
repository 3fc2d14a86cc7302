"""A monitor as the loop's scorer. A follower never imports this, and so needs no Numba."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edge_orbm.faults import Catalogue
from edge_orbm.ingest.rows import Rows
from edge_orbm.models.monitor import MIN_ROWS, Monitor
from edge_orbm.verdict import Evidence, State
from edge_orbm.watch.scorer import without_codes
from edge_orbm.watch.strips import Values


class MonitorReference:
    def __init__(self, frozen: Monitor) -> None:
        self.monitor = frozen

    @classmethod
    def for_deviations(cls, spare: Monitor) -> Self:
        """It blames no channel, so what it expects of a row does not depend on the rows before."""
        spare.paused, spare.sensitivity, spare.running = True, 0.001, None
        return cls(spare)

    @cached_property
    def spread(self) -> Values:
        return self.monitor.spread

    def replay(self, values: Values) -> tuple[Values, Values]:
        self.monitor.restart()
        verdicts = self.monitor.update_many(values, explain=True)
        assert verdicts.expected is not None and verdicts.status is not None
        return verdicts.score, without_codes(verdicts.expected, values, verdicts.status)


class MonitorScorer:
    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor

    @property
    def channels(self) -> Sequence[str]:
        return self.monitor.channels

    @property
    def state(self) -> State:
        return self.monitor.state

    @property
    def score(self) -> float:
        return self.monitor.score

    @property
    def flags(self) -> NDArray[np.uint8]:
        return self.monitor.flags

    @property
    def period(self) -> float:
        return self.monitor.period

    def summary(self) -> object:
        return self.monitor.changes

    @property
    def evidence(self) -> Values:
        return self.monitor.evidence

    @property
    def faults(self) -> Catalogue:
        return self.monitor.faults

    def advance(self, rows: Rows) -> int:
        return self.monitor.advance(rows.values, rows.held)

    def restart(self) -> None:
        self.monitor.restart()

    def explain(self, top: int) -> list[Evidence]:
        return self.monitor.explain(top)

    @property
    def unjudged(self) -> list[str]:
        return [] if self.monitor.learning else self.monitor.ignored

    def excuse(self, row: Values, worn: Values) -> bool:
        return False

    def frozen(self) -> MonitorReference | None:
        return MonitorReference(self.monitor.freeze()) if self.monitor.learned >= MIN_ROWS else None

    @property
    def has_baseline(self) -> bool:
        return True

    def baseline(self) -> MonitorReference | None:
        return self._reference

    @cached_property
    def _reference(self) -> MonitorReference:
        return MonitorReference.for_deviations(self.monitor.freeze())
