"""Interleaves batches that each hold some of an asset's channels over the same stretch of time."""

from heapq import heappop, heappush
from math import inf

import msgspec

from edge_orbm.ingest.assembler import Hold
from edge_orbm.ingest.clock import MIN_GAP

MAX_SAMPLES = 200_000


class Reorder(msgspec.Struct):
    """Keeps samples back for the length of the longest batch, then lets them out in order."""

    heap: list[tuple[float, int, dict[str, float]]] = []
    holds: dict[str, float | None] = {}
    pushed: int = 0
    samples: int = 0
    newest: float = -inf
    lag: float = 0.0
    batched: float = -inf  # the latest time in a batch

    def suits(self, time: float, span: float) -> bool:
        """Whether `time` goes with what is waiting: no clock jump, and batches still come."""
        reach = 3 * max(self.lag, span) + MIN_GAP
        return abs(time - self.newest) <= reach and (span > 0 or time - self.batched <= reach)

    def push(self, time: float, samples: dict[str, float], hold: Hold, span: float) -> None:
        if not self.heap:
            self.newest, self.lag = time, span
        self.newest, self.lag = max(self.newest, time), max(self.lag, span)
        self.batched = time if span else self.batched
        self.holds.update((name, hold(name)) for name in samples)
        self.pushed += 1
        self.samples += len(samples)
        heappush(self.heap, (time, self.pushed, samples))

    def pop(self, everything: bool) -> tuple[float, dict[str, float]] | None:
        """The oldest samples, if they need wait no longer."""
        if not self.heap:
            return None
        overdue = self.newest - self.heap[0][0] > self.lag + 1e-5  # stamps are rounded
        if not (everything or overdue or self.samples > MAX_SAMPLES):
            return None
        time, _, samples = heappop(self.heap)
        self.samples -= len(samples)
        return time, samples
