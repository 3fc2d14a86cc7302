"""Finding a recording's alarm episodes, and the channels to blame for each."""

import heapq
from dataclasses import dataclass, field

import numpy as np

from edge_orbm.ui.charts import Chart, runs
from edge_orbm.ui.scored import Block
from edge_orbm.verdict import STATUSES, Evidence

MOST_KEPT = 10_000
MOST_BLAMED = 3
LEAST_SHARE = 0.1  # of the worst channel's, for another channel to be named


@dataclass
class Episode:
    """Consecutive rows in alarm."""

    number: int
    start: int
    raised: float
    rows: int = 0
    latest: float = 0.0  # the time of its last row
    peak: float = 0.0
    cleared: bool = False  # as against cut short by a gap, a switch-off or the recording's end
    blamed: dict[int, Evidence] = field(default_factory=dict)  # by channel, worst first
    charts: list[Chart] = field(default_factory=list)

    @property
    def culprit(self) -> Evidence:
        return next(iter(self.blamed.values()))


class Finder:
    """Takes blocks in order. Counts every episode, and keeps those with the highest peaks."""

    def __init__(self, channels: list[str]) -> None:
        self.count = self.rows = 0
        self.led = np.zeros(len(channels), int)  # episodes in which each channel was the worst
        self._channels = channels
        self._kept: list[tuple[float, int, Episode]] = []
        self._open: Episode | None = None
        self._blame = np.zeros(len(channels))
        # Each channel's blame, value, expected value and status, in its worst row.
        self._worst = np.zeros((4, len(channels)))

    def add(self, block: Block) -> None:
        if block.after_gap or not block.alarm[0]:
            self._close(cleared=not (block.after_gap or block.off[0]))
        for start, end in runs(block.alarm).tolist():
            self._extend(block, start, end)
            if end < len(block.alarm):
                self._close(cleared=not block.off[end])

    def finish(self) -> list[Episode]:
        """The kept episodes, worst first."""
        self._close(cleared=False)
        return [episode for *_, episode in sorted(self._kept, reverse=True)]

    def _extend(self, block: Block, start: int, end: int) -> None:
        if not self._open:
            self.count += 1
            self._open = Episode(self.count, block.start + start, block.time[start])
            self._blame[:], self._worst[0] = 0, -1
        episode, scores = self._open, block.score[start:end]
        episode.rows, episode.latest = episode.rows + len(scores), block.time[end - 1]
        episode.peak = max(episode.peak, float(scores.max()))
        blame = block.share[start:end] * scores[:, None]
        self._blame += blame.sum(axis=0, dtype=np.float64)
        blame[block.status[start:end] == STATUSES.index("stuck")] = np.inf  # says the most
        cells = start + blame.argmax(axis=0), np.arange(len(self._channels))
        worst = np.array(
            [blame.max(axis=0), block.values[cells], block.expected[cells], block.status[cells]]
        )
        np.copyto(self._worst, worst, where=worst[0] > self._worst[0])

    def _close(self, cleared: bool) -> None:
        if not (episode := self._open):
            return
        self._open, episode.cleared = None, cleared
        shares = self._blame / (self._blame.sum() or 1)
        order = np.argsort(-shares, kind="stable")[:MOST_BLAMED]
        for channel in order[shares[order] >= LEAST_SHARE * shares[order[0]]].tolist():
            _, value, expected, status = self._worst[:, channel].tolist()
            episode.blamed[channel] = Evidence(
                self._channels[channel], value, expected, shares[channel], STATUSES[int(status)]
            )
        self.led[order[0]] += 1
        self.rows += episode.rows
        keep = heapq.heappush if len(self._kept) < MOST_KEPT else heapq.heappushpop
        keep(self._kept, (episode.peak, -episode.number, episode))
