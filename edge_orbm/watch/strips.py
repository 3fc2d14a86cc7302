"""Rows kept in bounded memory, in a form that a checkpoint can hold as it is."""

from array import array
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_orbm.ingest.rows.latest import Floats
from edge_orbm.watch.spill import Spilled

Times = list[float] | NDArray[np.float64]
Values = NDArray[np.float32]

MOST_BYTES, FEW = 1 << 17, 48  # a sample of wide rows is cut to that size, but not below so many
SLACK_ROWS = 8  # dropping old rows costs the same for this many as for one


def _no_times() -> Floats:
    return array("d")


class Strip(msgspec.Struct):
    """Rows in order. Appending one costs far less than it would to an array."""

    time: Floats = msgspec.field(default_factory=_no_times)
    cells: Spilled = msgspec.field(default_factory=Spilled)

    @property
    def values(self) -> Values:
        cells = np.frombuffer(self.cells.read(), np.float32)
        return cells.reshape(len(self.time), -1 if self.time else 0)

    def add(self, time: Times | Floats, values: Values) -> None:
        self.time.fromlist(time if isinstance(time, list) else time.tolist())
        self.cells.append(values.tobytes())

    def latest(self, count: int) -> "Strip":
        return _latest(self.time, self.cells.read(), count)

    def blanked(self, columns: Sequence[int], since: float = -np.inf) -> "Strip":
        """A copy in which these columns are NaN from that time on."""
        values = self.values
        if self.time:
            values[np.flatnonzero(np.array(self.time) >= since)[:, None], columns] = np.nan
        return Strip(self.time[:], Spilled(values.tobytes()))

    def rearrange(self, old: Sequence[str], new: Sequence[str]) -> None:
        if self.time:
            self.cells = Spilled(select(self.values, order_of(old, new)).tobytes())


class Thinned(Strip):
    """An even sample of all the rows offered: when it is full, every other row goes."""

    offered: int = 0
    stride: int = 1

    def offer(self, time: Times, values: Values, most: int) -> None:
        first = -self.offered % self.stride
        self.offered += len(time)
        if first < len(time):
            self.add(time[first :: self.stride], values[first :: self.stride])
            while len(self.time) > most or (len(self.cells) > MOST_BYTES and len(self.time) > FEW):
                self.cells, self.time = Spilled(self.values[::2].tobytes()), self.time[::2]
                self.stride *= 2


class Recent(msgspec.Struct):
    """The latest rows, which change too fast to be spilled."""

    time: Floats = msgspec.field(default_factory=_no_times)
    cells: bytearray = bytearray()

    def add(self, time: Times, values: Values, most: int) -> None:
        if len(time) > most:
            time, values = time[-most:], values[-most:]
        self.time.fromlist(time if isinstance(time, list) else time.tolist())
        self.cells += values.tobytes()
        if (extra := len(self.time) - most) >= SLACK_ROWS:
            del self.time[:extra], self.cells[: 4 * values.shape[1] * extra]

    def latest(self, count: int) -> Strip:
        return _latest(self.time, self.cells, count)

    def rearrange(self, old: Sequence[str], new: Sequence[str]) -> None:
        (strip := self.latest(len(self.time))).rearrange(old, new)
        self.cells = strip.cells.read()


def _latest(time: Floats, cells: bytearray, count: int) -> Strip:
    kept = time[-count:]
    size = len(cells) // len(time) * len(kept) if kept else 0
    return Strip(kept, Spilled(cells[len(cells) - size :]))


def order_of(given: Sequence[str], wanted: Sequence[str]) -> NDArray[np.intp]:
    """The column of `given` that each of `wanted` is in, or -1."""
    place = {name: at for at, name in enumerate(given)}
    return np.array([place.get(name, -1) for name in wanted], np.intp)


def select(values: Values, order: NDArray[np.intp]) -> Values:
    chosen = values.take(order, axis=1)
    np.copyto(chosen, np.nan, where=order < 0)
    return chosen
