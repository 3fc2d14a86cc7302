"""ARINC 429 words, four bytes each, to values in engineering units."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from edge_orbm_bridge import layout
from edge_orbm_bridge.arinc429.align import ADDRESS, STEP, Aligner, has_odd_parity
from edge_orbm_bridge.layout import Integers, field, width_of
from edge_orbm_bridge.samples import BLOCK_CELLS, Block

STATUS = (30, 31)
# The factor that each of the four statuses puts on a value.
STATUS_FACTORS = {
    "bnr": np.array([np.nan, np.nan, np.nan, 1]),
    "bcd": np.array([1, np.nan, np.nan, -1]),
    "discrete": np.array([1, np.nan, np.nan, np.nan]),
}
WORD_SECONDS = 36 / 100_000  # the least that a word and its gap take, on a high-speed bus


class Layout(layout.Layout, kw_only=True):
    words_per_second: Annotated[float, Meta(ge=1e-3, le=1e6)] | None = None
    byte_order: Literal["little", "big"] = "little"
    label_reversed: bool = True


class Parameter(layout.Parameter, kw_only=True):
    label: str | int
    sdi: Annotated[int, Meta(ge=0, le=3)] | None = None
    encoding: Literal["bnr", "bcd", "discrete"] = "bnr"
    bits: tuple[int, int] = (11, 29)
    signed: bool | None = None
    invert: bool = False
    range: Annotated[float, Meta(gt=0)] | None = None

    def __post_init__(self) -> None:
        # TOML reads 0o212 and 138 as the same number, so a bare 212 would be ambiguous.
        if not (isinstance(self.label, str) and re.fullmatch("[0-3]?[0-7]{1,2}", self.label)):
            raise ValueError(f'`label` must be octal in quotes, "0" to "377", not {self.label!r}')
        layout.check_bits(self.bits, 9 if self.sdi is None else 11, 29)
        if self.encoding != "bnr" and (self.signed is not None or self.range):
            raise ValueError('`signed` and `range` are for encoding = "bnr" only')
        if self.signed is None:
            self.signed = self.encoding == "bnr" and self.bits[0] < self.bits[1] == 29
        if self.range:
            if self.scale != 1:
                raise ValueError("give `range` or `scale`, not both")
            self.scale = self.range / 2 ** (width_of(self.bits) - self.signed)
        super().__post_init__()

    def addresses(self, label_reversed: bool) -> list[int]:
        """The values of bits 1 to 10 in this parameter's words."""
        label = f"{int(str(self.label), 8):08b}"
        octet = int(label[::-1] if label_reversed else label, 2)
        return [sdi << 8 | octet for sdi in range(4) if self.sdi in (None, sdi)]

    def values(self, words: Integers) -> NDArray[np.float64]:
        width = width_of(self.bits)
        raw: NDArray[Any] = field(~words if self.invert else words, self.bits)
        if self.encoding == "bcd":
            raw = layout.decimal(raw, layout.whole_digits(width))
        elif self.signed:
            raw = layout.twos_complement(raw, width)
        values = self.scaled(raw * STATUS_FACTORS[self.encoding][field(words, STATUS)])
        return np.where(has_odd_parity(words), values, np.nan)


class Arinc429:
    """A row is one sweep of the bus: it lasts until a parameter that it holds comes again."""

    patience = 0.25

    def __init__(self, table: dict[str, Any]) -> None:
        self._layout = layout.convert(table, Layout)
        parameters = layout.parameters_of(self._layout, Parameter)
        self.names, self._parameters = tuple(parameters), list(parameters.values())
        self.counts = Counter({"words": 0, "bad parity": 0})
        self.has_clock = self._layout.words_per_second is not None
        self._takes = np.zeros((len(self.names), ADDRESS + 1), bool)  # by column and address
        self._columns = [0] * (ADDRESS + 1)  # by address, as a set of bits
        for column, parameter in enumerate(self._parameters):
            for address in parameter.addresses(self._layout.label_reversed):
                self._takes[column, address] = True
                self._columns[address] |= 1 << column
        self._wanted = np.array([bool(columns) for columns in self._columns])
        self._aligner = Aligner(self._layout.byte_order, self._wanted, self.counts)
        self._fed = 0
        self._arrivals: list[tuple[int, float]] = []  # each recent chunk's end, and when it came
        self._latest = -math.inf
        self._open = np.empty(0, np.int64), np.empty(0)  # the last row's words and their times

    def feed(self, data: bytes, now: float | None = None) -> Iterator[Block]:
        self._fed += len(data)
        if now is not None and data:
            self._arrivals = [*self._arrivals[-16 * STEP :], (self._fed, now)]
        return self._blocks(data, last=False)

    def flush(self) -> Iterator[Block]:
        return self._blocks(b"", last=True)

    def diagnose(self) -> str:
        if self.counts["bytes skipped"] > 4 * self.counts["words"]:
            return (
                "found no run of whole words: take off any headers or filler between them, "
                "and keep the parity bit"
            )
        return "found no word with a label of the layout: check `byte_order` and `label_reversed`"

    def _blocks(self, data: bytes, last: bool) -> Iterator[Block]:
        words, places = self._aligner.feed(data, last)
        wanted = self._wanted[words & ADDRESS]
        self.counts["words"] += len(words)
        self.counts["bad parity"] += int((~has_odd_parity(words)).sum())
        self.counts["other labels"] += int((~wanted).sum())
        words = np.concatenate([self._open[0], words[wanted]])
        times = np.concatenate([self._open[1], self._times(places[wanted])])
        edges = [*self._row_starts(words), *[len(words)] * last] or [0]
        self._open = words[edges[-1] :], times[edges[-1] :]
        most = max(1, BLOCK_CELLS // len(self.names))
        for first in range(0, len(edges) - 1, most):
            yield self._block(words, times, edges[first : first + most + 1])

    def _times(self, places: Integers) -> NDArray[np.float64]:
        """The words' arrival if it is known, else their number over the rate."""
        if not (self._arrivals and len(places)):
            return (places + 2) // 4 / (self._layout.words_per_second or 1)
        ends, arrivals = map(np.array, zip(*self._arrivals, strict=True))
        times = np.append(self._latest, arrivals[ends.searchsorted(places + 4)])
        spacing = np.arange(len(times)) * WORD_SECONDS  # words that came at once keep their order
        spaced: NDArray[np.float64] = np.maximum.accumulate(times - spacing) + spacing
        self._latest = spaced[-1]
        return spaced[1:]

    def _row_starts(self, words: Integers) -> Iterator[int]:
        taken = -1
        for place, address in enumerate((words & ADDRESS).tolist()):
            if taken & self._columns[address]:
                taken = 0
                yield place
            taken |= self._columns[address]

    def _block(self, words: Integers, times: NDArray[np.float64], edges: list[int]) -> Block:
        words = words[edges[0] : edges[-1]]
        rows, addresses = np.arange(len(edges) - 1).repeat(np.diff(edges)), words & ADDRESS
        values = np.full((len(edges) - 1, len(self.names)), np.nan)
        sampled = np.zeros(values.shape, bool)
        for column, parameter in enumerate(self._parameters):
            own = np.flatnonzero(self._takes[column].take(addresses))
            values[rows[own], column] = parameter.values(words[own])
            sampled[rows[own], column] = True
        self.counts["missing values"] += int(np.isnan(values[sampled]).sum())
        return Block(times[edges[:-1]], values, sampled)
