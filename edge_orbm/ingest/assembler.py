"""Puts one asset's samples on one clock: rows from samples, for messages and files alike.

A message with every channel is a row at once, whatever its time. Other samples gather in an open
row, which closes when it is full, when a channel comes again, or when time moves on. A channel
with no sample in a row keeps its last value for a limited time, marked as held.
"""

from array import array
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import pairwise
from math import inf, isnan, nan
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_orbm.ingest.clock import MIN_GAP, WILD, Clock
from edge_orbm.ingest.rows import Rows
from edge_orbm.ingest.unused import Unused

WINDOW = 0.5  # seconds; the most that one row's samples lie apart
MIN_HOLD, HOLD_STEPS, MAX_HOLD = 10.0, 3, 3600.0
SILENCE = 3600.0  # seconds without a word that are ordinary where everything is sent on change
PATIENCE = 1000  # rows that wait for a clock that ran ahead of the other channels

# Channel -> seconds that its value is held: infinite if sent on change, None to follow its rate.
Hold = Callable[[str], float | None]

if TYPE_CHECKING:
    Floats = array[float]
else:
    Floats = array


def by_rate(channel: str) -> None:
    """The default `Hold`."""


def _floats() -> Floats:
    return array("d")


class Assembler(msgspec.Struct):
    """A call costs in proportion to its samples, and a row in proportion to the channels."""

    asset: str
    channels: tuple[str, ...] = ()
    column: dict[str, int] = {}
    value: Floats = msgspec.field(default_factory=_floats)
    stamp: Floats = msgspec.field(default_factory=_floats)  # by the channel's own clock
    expiry: Floats = msgspec.field(default_factory=_floats)  # by the asset's
    doubted: set[int] = set()  # columns whose latest stamp was not believed

    clock: Clock = msgspec.field(default_factory=Clock)
    time: float = -inf  # of the open row, or else of the latest
    previous: float = -inf  # of the row before that
    closes: float = -inf  # a sample from this time on belongs to the next row
    fresh: set[int] = set()  # the columns in the open row
    live: int = 0  # how many columns had not expired in the latest row
    awaited: int = 0  # how many of those the open row lacks
    rows: int = 0
    stalled: int = 0  # rows since time last moved
    periodic: bool = False  # some channel is not sent on change
    dead: bool = False

    # While whole rows follow each other, the arrays above are brought up to date only on demand.
    in_step: bool = False
    deferred: tuple[NDArray[np.float32], Hold] | None = None

    def add(
        self,
        samples: Mapping[str, float],
        time: float,
        hold: Hold = by_rate,
        *,
        stamped: bool = True,
        alone: bool = False,
    ) -> list[Rows]:
        """Take samples of one instant, and return the rows that they complete.

        `stamped` is false if `time` is only the arrival. `alone` says that these may be all of a
        new asset's channels. Raises `Unused` if every sample is late or repeated.
        """
        known = len(self.channels)
        columns = self.extend(samples)
        if len(columns) == len(self.channels) and (self.rows or alone):
            row = np.array([[samples[name] for name in self.channels]], np.float32)
            return self.add_row(row, time, hold)
        self.settle()
        self.in_step = False
        before = max(map(self.stamp.__getitem__, columns))
        whole = len(columns) >= self.live > 0  # but for channels that have gone: never dropped
        if stamped and not whole and 0 <= before - time <= MIN_GAP:
            samples = self._news(samples, time, hold)
            columns = self.extend(samples)
        placed, time = self._place(columns[0], time, before, keep=whole or not stamped)

        if self.rows == 1 and not self.fresh and min(columns) >= known and placed < self.closes:
            self.amend(samples, time, hold)  # the rest of a first row that has already left
            return []
        same_row = self.time <= placed < self.closes and self.fresh.isdisjoint(columns)
        done = [] if same_row else self.flush()
        if not self.fresh:
            self._open(placed)
        if stamped and time > before:  # a row spans under half the step of its fastest channel
            self.closes = min(self.closes, self.time + (time - before) / 2)
        self.awaited -= self._store(samples, time, hold)
        self.fresh.update(columns)
        return done + self.flush() if self.rows and self.awaited <= 0 else done

    def add_row(self, row: NDArray[np.float32], time: float, hold: Hold = by_rate) -> list[Rows]:
        """Take a whole row, of shape [1, channels]."""
        done = self.flush() if self.fresh else []
        gap = self.clock.step(time)
        time = self.clock.time
        gap = (gap or self.dead) and self._breaks(time - self.time)
        self.previous, self.time = self.time, time
        self.rows += 1
        if self.in_step:
            self.deferred = row, hold
        else:
            self.settle()
            self._store(dict(zip(self.channels, row[0].tolist(), strict=True)), time, hold)
            self._fall_in_step()
        done.append(Rows(self.asset, self.channels, [time], row, None, gap))
        return done

    def add_rows(
        self, values: NDArray[np.float32], times: NDArray[np.float64], hold: Hold = by_rate
    ) -> list[Rows]:
        """Take whole rows, of shape [rows, channels]."""
        if len(times) == 1:
            return self.add_row(values, float(times[0]), hold)
        done = self.flush()
        times, gaps = self.clock.steps(times)
        gaps = [i for i in gaps if self._breaks(times[i] - (times[i - 1] if i else self.time))]
        for start, end in pairwise(sorted({0, *gaps, len(times)})):
            gap = start > 0 or gaps[:1] == [0] or self.dead
            done.append(
                Rows(self.asset, self.channels, times[start:end], values[start:end], None, gap)
            )
        self.previous, self.time = times[-2:].tolist()
        self.rows += len(times)
        self.deferred = values[-1:].copy(), hold
        if not self.in_step:
            self.settle()
            self._fall_in_step()
        return done

    def covers(self, channels: Collection[str]) -> bool:
        """Whether every channel that has not expired is among `channels`."""
        if self.in_step:
            return self.column.keys() <= set(channels)
        columns = (self.column[name] for name in channels if name in self.column)
        return sum(self.expiry[at] >= self.time for at in columns) >= self.live

    def missed(self, channels: Collection[str], time: float) -> bool:
        """Whether the rows up to `time` have gone without these channels."""
        columns = self.extend(channels)
        self.settle()
        return not self.fresh and max(self.stamp[at] for at in columns) < time <= self.time

    def amend(self, samples: Mapping[str, float], time: float, hold: Hold) -> None:
        """Hold samples that came too late for their row, for the rows to come."""
        self._store(samples, time, hold)
        self.in_step = False
        self.live = int(np.count_nonzero(np.frombuffer(self.expiry) >= self.time))

    def flush(self) -> list[Rows]:
        """Close the open row, if there is one."""
        if not self.fresh:
            return []
        held = np.frombuffer(self.expiry) >= self.time
        self.live = int(np.count_nonzero(held))
        row = np.where(held, np.frombuffer(self.value), nan).astype(np.float32)
        held &= row == row
        held.put(list(self.fresh), False)
        gap = self.clock.step(self.time)
        gap = (gap or self.dead) and self._breaks(self.time - self.previous)
        self.fresh.clear()
        self.rows += 1
        self.dead = False
        return [Rows(self.asset, self.channels, [self.clock.time], row[None], held[None], gap)]

    def kill(self, channels: Iterable[str] | None = None) -> list[Rows]:
        """The source of `channels`, by default of all, has died: hold their values no longer."""
        done = self.flush()
        self.settle()
        self.in_step = False
        for name in self.column.keys() & (self.channels if channels is None else channels):
            self.expiry[self.column[name]] = -inf
        if not any(expiry >= self.time for expiry in self.expiry):
            self.dead, self.periodic, self.live = True, False, len(self.channels)
        return done

    def shift(self, seconds: float) -> None:
        """Move everything to another time line, with no gap."""
        self.settle()
        for times in self.stamp, self.expiry:
            np.frombuffer(times)[:] += seconds
        self.time += seconds
        self.previous += seconds
        self.closes += seconds
        self.clock.time += seconds

    def extend(self, channels: Collection[str]) -> list[int]:
        """The columns of `channels`. New ones join at the end."""
        try:
            return [self.column[name] for name in channels]
        except KeyError:
            self.settle()
        new = [name for name in channels if name not in self.column]
        self.column.update((name, at) for at, name in enumerate(new, len(self.channels)))
        self.channels += tuple(new)
        for each, start in (self.value, nan), (self.stamp, -inf), (self.expiry, nan):
            each.extend([start] * len(new))
        self.in_step = False
        return self.extend(channels)

    def settle(self) -> None:
        """Write out the deferred row."""
        if self.deferred is not None:
            (row, hold), self.deferred = self.deferred, None
            self.stamp = array("d", [self.previous]) * len(self.channels)
            self._store(dict(zip(self.channels, row[0].tolist(), strict=True)), self.time, hold)

    def _open(self, time: float) -> None:
        stepped_back = time < self.time
        if stepped_back:  # the old expiries lie far ahead
            expiry = np.frombuffer(self.expiry)
            expiry[expiry < inf] = -inf
        self.stalled = self.stalled + 1 if time == self.time else 0
        self.previous = -inf if self.dead or stepped_back else self.time
        self.time, self.closes, self.awaited = time, time + WINDOW, self.live

    def _fall_in_step(self) -> None:
        self.in_step, self.dead, self.live = True, False, len(self.channels)
        self.closes = self.time + WINDOW
        self.doubted.clear()

    def _breaks(self, step: float) -> bool:
        """Whether what the clock calls a gap is one for this asset."""
        return bool(self.dead or self.periodic or not 0 < step < SILENCE)

    def _store(self, samples: Mapping[str, float], time: float, hold: Hold) -> int:
        """Make `samples` the current values, and count those that the open row awaited."""
        awaited, stamp, expiry = 0, self.stamp, self.expiry
        for name, value in samples.items():
            at = self.column[name]
            seconds = hold(name)
            if seconds is None:
                seconds = HOLD_STEPS * (time - stamp[at])
                seconds = min(seconds, MAX_HOLD) if MIN_HOLD < seconds < inf else MIN_HOLD
            if seconds < inf:
                self.periodic = True
            awaited += expiry[at] >= self.previous
            self.value[at], stamp[at], expiry[at] = value, time, self.time + seconds
        return awaited

    def _news(self, samples: Mapping[str, float], time: float, hold: Hold) -> dict[str, float]:
        """`samples` without those that are older than their channel's latest, or repeat it."""
        news, problem = {}, Unused("repeated", "the same time and value as before")
        for name, value in samples.items():
            at = self.column[name]
            same = value == self.value[at] or (isnan(value) and isnan(self.value[at]))
            if time < self.stamp[at]:
                problem = Unused("late", f"{name} has a sample {self.stamp[at] - time:g} s newer")
                self.stamp[at] = time  # if the next one follows on, the clock has stepped back
            elif time > self.stamp[at] or not same:
                news[name] = value
            elif self.expiry[at] >= self.time:  # the source still vouches for this value
                self.expiry[at] = max(self.expiry[at], self.time + (hold(name) or MIN_HOLD))
        if not news:
            raise problem
        return news

    def _place(self, at: int, time: float, before: float, keep: bool) -> tuple[float, float]:
        """Where a sample goes on the asset's clock, and the stamp to remember for it."""
        jump = time - (self.time if before == -inf else before)
        behind = self.time - time > MIN_GAP
        wild = abs(jump) > WILD and WILD < abs(time - self.time) < inf
        back = behind and before - time > MIN_GAP
        if (wild or back) and at not in self.doubted:
            self.doubted.add(at)
            if wild or keep:
                return self.time, before
            raise Unused("late", f"{self.channels[at]} has a sample {-jump:g} s newer")
        self.doubted.discard(at)
        follow = back or (behind and self.stalled > PATIENCE)
        return time if follow else max(time, self.time), time
