"""ARINC 717 subframes to values in engineering units."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_orbm.errors import InputError
from edge_orbm_bridge.arinc717.layout import FRAMES, SUBFRAMES, Layout, Parameter, Part
from edge_orbm_bridge.arinc717.sync import Framer, Subframe
from edge_orbm_bridge.arinc717.timeline import Timeline
from edge_orbm_bridge.layout import (
    Integers,
    convert,
    decimal,
    field,
    parameters_of,
    twos_complement,
    width_of,
)
from edge_orbm_bridge.samples import BLOCK_CELLS, Block

USUAL_RATES = tuple(64 << doubling for doubling in range(8))
DIAGNOSIS_BYTES = 1 << 17
SLOTS = FRAMES * SUBFRAMES


class Batch(NamedTuple):
    """Subframes side by side."""

    seconds: Integers
    phases: Integers
    frames: Integers
    words: NDArray[np.uint16]


class PartReader:
    """Reads one part. A subframe that lacks the part takes it from the last that had it."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self._words = np.sort(part.words) - 1
        frames, subframes = part.frames or range(FRAMES), part.subframes or (1, 2, 3, 4)
        slots = np.array([frame * SUBFRAMES + n - 1 for frame in frames for n in subframes])
        self._ages = ((np.arange(SLOTS)[:, None] - slots) % SLOTS).min(axis=1)
        self._last = np.array([-SLOTS]), np.zeros((1, len(part.words)), np.int64)

    def ages(self, batch: Batch) -> Integers:
        """The seconds since the part was last due, or -1 where that is unknown."""
        ages: Integers = self._ages[batch.frames * SUBFRAMES + batch.phases]
        return np.where(batch.frames < 0, -1, ages) if self.part.frames else ages

    def read(self, batch: Batch) -> Integers:
        return field(batch.words[:, self._words], self.part.bits)

    def latest(self, batch: Batch) -> tuple[Integers, NDArray[np.bool_]]:
        """The part for each subframe, and whether the subframe that it was due in was read."""
        ages = self.ages(batch)
        seconds = np.concatenate([self._last[0], batch.seconds[ages == 0]])
        raw = np.concatenate([self._last[1], self.read(batch)[ages == 0]])
        self._last = seconds[-1:], raw[-1:]
        source = np.cumsum(ages == 0)
        return raw[source], seconds[source] == batch.seconds - ages


class ParameterReader:
    """Joins a parameter's parts. The last, least significant part sets when it is sampled."""

    def __init__(self, parameter: Parameter) -> None:
        self._parameter = parameter
        *self._upper, self._lowest = map(PartReader, parameter.parts)
        self._rate = len(self._lowest.part.words)
        self.instants = np.arange(self._rate) / self._rate

    def read(self, batch: Batch) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Values as [subframes, samples a subframe], and the subframes that they are due in."""
        raw, width = self._lowest.read(batch), width_of(self._lowest.part.bits)
        known = due = self._lowest.ages(batch) == 0
        for reader in reversed(self._upper):
            part, present = reader.latest(batch)
            raw |= part.repeat(self._rate // part.shape[1], axis=1) << width
            width, known = width + width_of(reader.part.bits), known & present
        values = self._parameter.scaled(self._number(raw, width))
        values[~known] = np.nan
        return values, due

    def _number(self, raw: Integers, width: int) -> NDArray[Any]:
        if self._parameter.invert:
            raw ^= (1 << width) - 1
        if self._parameter.bcd:
            size = decimal(raw, self._parameter.digits)
            return np.where(raw >> (width - 1), -size, size) if self._parameter.signed else size
        return twos_complement(raw, width) if self._parameter.signed else raw


class Arinc717:
    has_clock = True
    patience = 2.0

    def __init__(self, table: dict[str, Any]) -> None:
        self._layout = convert(table, Layout)
        parameters = parameters_of(self._layout, Parameter)
        for name, parameter in parameters.items():
            try:
                parameter.check(self._layout)
            except ValueError as mistake:
                raise InputError(f"parameter {name}: {mistake}") from None
        self.names = tuple(parameters)
        self.counts = Counter({"subframes": 0, "damaged subframes": 0})
        self._readers = [ParameterReader(parameter) for parameter in parameters.values()]
        parts = (part for parameter in parameters.values() for part in parameter.parts)
        self._read = {word for part in parts for word in part.words}
        if self._layout.frame_counter:
            self._read.add(self._layout.frame_counter.word)
        self._instants = np.unique(np.concatenate([reader.instants for reader in self._readers]))
        self._rows = [self._instants.searchsorted(reader.instants) for reader in self._readers]
        cells = len(self._instants) * len(self.names)
        if cells > 4 * BLOCK_CELLS:
            raise InputError(f"{cells:,} cells a second is over the limit of {4 * BLOCK_CELLS:,}")
        self._batch_size = max(1, BLOCK_CELLS // max(cells, self._layout.words_per_second))
        self._head = b""
        self._next_second = 0
        self._restart()

    def _restart(self) -> None:
        counter = self._layout.frame_counter
        self._framer = Framer(self._layout, self._read, self.counts)
        self._timeline = Timeline(counter, self.counts) if counter else None
        self._origin, self._run = self._next_second, -1
        self._now: float | None = None

    def feed(self, data: bytes, now: float | None = None) -> Iterator[Block]:
        self._head += data[: DIAGNOSIS_BYTES - len(self._head)]
        self._now = now
        yield from self._blocks(self._subframes(data, last=False))

    def flush(self) -> Iterator[Block]:
        yield from self._blocks(self._subframes(b"", last=True))
        self._restart()

    def diagnose(self) -> str:
        if self.counts["subframes"]:
            return "no parameter was due in the subframes read: check `frames` and [frame_counter]"
        for rate in USUAL_RATES:
            guess = msgspec.structs.replace(self._layout, words_per_second=rate, frame_counter=None)
            if any(Framer(guess, (), Counter()).feed(self._head, last=True)):
                stated = self._layout.words_per_second
                return f"the layout says words_per_second = {stated}, but the data has {rate}"
        return "found no whole ARINC 717 subframe: check `words_per_second` and `sync`"

    def _subframes(self, data: bytes, last: bool) -> Iterator[Subframe]:
        for subframe in self._framer.feed(data, last):
            yield from self._timeline.add(subframe) if self._timeline else [subframe]
        if last and self._timeline:
            yield from self._timeline.flush()

    def _dated(self, subframe: Subframe) -> Subframe:
        """On a live stream, arrival gives the time at the start and after a slip."""
        if self._now is not None and subframe.run != self._run:
            elapsed = self._framer.seconds + (self._timeline.shift if self._timeline else 0)
            origin = math.floor(self._now - elapsed)
            if origin - self._origin > self.patience:
                self._origin = origin
        self._run, self._next_second = subframe.run, self._origin + subframe.second + 1
        return subframe._replace(second=self._origin + subframe.second)

    def _blocks(self, subframes: Iterator[Subframe]) -> Iterator[Block]:
        while some := list(map(self._dated, islice(subframes, self._batch_size))):
            seconds, phases, words, _, frames = map(np.array, zip(*some, strict=True))
            self.counts["subframes"] += len(some)
            block = self._block(Batch(seconds, phases, frames, words))
            if len(block.time):
                yield block

    def _block(self, batch: Batch) -> Block:
        shape = len(self.names), len(batch.seconds), len(self._instants)
        values, sampled = np.full(shape, np.nan), np.zeros(shape, bool)
        for column, (reader, rows) in enumerate(zip(self._readers, self._rows, strict=True)):
            values[column][:, rows], due = reader.read(batch)
            sampled[column][:, rows] = due[:, None]
        used = sampled.any(axis=0)
        time = batch.seconds[:, None] + self._instants
        return Block(time[used], values[:, used].T, sampled[:, used].T)
