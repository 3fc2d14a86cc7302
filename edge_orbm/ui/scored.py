"""A recording's rows together with what a monitor makes of them, and their thinned curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_orbm.ingest.files import Recording
from edge_orbm.models.monitor import Monitor
from edge_orbm.ui.charts import Array, Chart, Timeline, line_chart, score_chart
from edge_orbm.ui.envelope import Envelope
from edge_orbm.verdict import STATES


@dataclass(frozen=True)
class Block:
    """Consecutive rows with no gap in time among them."""

    start: int  # the rows that came before
    time: Array  # or row numbers, in a recording with no times
    after_gap: bool
    score: NDArray[np.float32]
    alarm: NDArray[np.bool_]
    off: NDArray[np.bool_]
    values: NDArray[np.float32]
    expected: NDArray[np.float32]
    share: NDArray[np.float32]
    status: NDArray[np.uint8]

    @property
    def end(self) -> int:
        return self.start + len(self.time)


def score_blocks(monitor: Monitor, recording: Recording) -> Iterator[Block]:
    monitor, start = monitor.freeze(), 0
    for rows in recording:
        if rows.after_gap:
            monitor.restart()
        said = monitor.update_many(rows.values, rows.held, explain=True)
        assert said.expected is not None and said.share is not None and said.status is not None
        time = rows.time if recording.timed else start + np.arange(len(rows.time))
        off = said.state == STATES.index("off")
        yield Block(
            start, np.asarray(time, np.float64), rows.after_gap, said.score, said.alarm, off,
            rows.values, said.expected, said.share, said.status,
        )  # fmt: skip
        start += len(rows.time)


class Curves:
    """The score, and some channels against their expected values, in at most `points` points."""

    def __init__(self, channels: Sequence[int], points: int, timed: bool) -> None:
        self._channels, self._timed = list(channels), timed
        self._envelope = Envelope(4 + 2 * len(channels), points)

    def add(self, block: Block, rows: slice = slice(None)) -> None:
        columns = [each[rows] for each in (block.time, block.alarm, block.off, block.score)]
        for channel in self._channels:
            columns += [block.values[rows, channel], block.expected[rows, channel]]
        self._envelope.add(np.column_stack(columns))

    def charts(self) -> list[Chart]:
        """The score's chart, then one for each channel."""
        time, alarm, off, score, *lines = self._envelope.columns()
        shades = {"off": off[:, 0] > 0, "alarm": alarm[:, 1] > 0}
        timeline = Timeline(np.r_[time[:-1, 0], time[-1, 1]], shades, self._timed)
        pairs = zip(lines[::2], lines[1::2], strict=True)
        channels = [line_chart(timeline, expected=e, measured=m) for m, e in pairs]
        return [score_chart(timeline, score), *channels]
