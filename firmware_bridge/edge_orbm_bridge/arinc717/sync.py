"""Finding, keeping and regaining sync, and telling sound subframes from damaged ones.

A subframe has no checksum. It counts as sound when its own sync word and the next are in place,
which shows that no byte was lost or added, and the padding of its words is intact.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_orbm_bridge.arinc717.damage import Inspector
from edge_orbm_bridge.arinc717.layout import SUBFRAMES, Layout
from edge_orbm_bridge.arinc717.packing import PACKINGS, WORD, Packing, Words

LOOKAHEAD = 4  # subframes that must follow a place before it can be judged as a start
JUNK_WORDS = 4  # looked at to tell junk from words
MAX_SEARCH = 1 << 19  # bits searched in one step


class Subframe(NamedTuple):
    second: int  # since the start of the stream
    phase: int  # 0 to 3: its place in the frame
    words: Words
    run: int  # rises at each slip, across which `second` is an estimate
    frame: int = -1  # 0 to 15: its frame's place in the superframe, if known


class Mark(NamedTuple):
    """The start of a subframe."""

    bit: int
    phase: int


class Framer:
    """Cuts one unbroken stream into its sound subframes."""

    def __init__(self, layout: Layout, read: Collection[int], counts: Counter[str]) -> None:
        self._layout, self._inspector, self._counts = layout, Inspector(layout, read), counts
        self._rate = layout.words_per_second
        self._phases = np.full(1 << 16, -1, np.int8)  # of a padded word, if it is a sync word
        self._phases.reshape(-1, WORD + 1)[:, layout.sync] = range(SUBFRAMES)
        self._buffer = bytearray()
        self._base = 0  # the stream's bit at which the buffer starts
        self._head = b""
        self._packing = PACKINGS[0]
        self._mark: Mark | None = None  # the latest sync word trusted
        self._second = self._run = 0
        self._search_from: int | None = 0  # None while in sync
        self._unconfirmed: Words = np.empty(0, np.uint16)  # the subframe at which sync was lost
        self._doubtful: Subframe | None = None  # the same, if it is sound unless a slip follows
        self._junk_follows = False  # so a slip lies in the junk, and not in that subframe

    @property
    def seconds(self) -> float:
        """The time of the last byte fed."""
        return self._second + (self._end - self._mark.bit) / self._length if self._mark else 0.0

    @property
    def _end(self) -> int:
        return self._base + 8 * len(self._buffer)

    @property
    def _length(self) -> int:
        return self._rate * self._packing.width

    def feed(self, data: bytes, last: bool = False) -> Iterator[Subframe]:
        self._buffer += data
        self._head += data[: 2 - len(self._head)]
        while True:
            if self._mark and self._search_from is None:
                needed = self._mark.bit + self._length + (JUNK_WORDS + 1) * self._packing.width
                if not last and self._end < needed:
                    break
                yield from self._follow(self._mark)
            elif found := self._search(last):
                yield from self._lock(*found)
            else:
                break
        if last and self._mark:
            yield from self._close(self._mark)

    def _words(self, bit: int, count: int) -> Words:
        return self._packing.words(self._buffer, bit - self._base, count)

    def _discard_before(self, bit: int) -> None:
        spent = (bit - self._base) // 8
        del self._buffer[:spent]
        self._base += 8 * spent

    def _follow(self, mark: Mark) -> Iterator[Subframe]:
        """Judges the subframe at `mark`, and moves to the next or loses sync."""
        self._discard_before(mark.bit)
        words = self._words(mark.bit, self._rate + JUNK_WORDS)
        words, after = words[: self._rate], words[self._rate :]
        subframe = Subframe(self._second, mark.phase, words, self._run)
        sound = len(words) == self._rate and self._inspector.is_padded(words[1:])
        following = Mark(mark.bit + self._length, (mark.phase + 1) % SUBFRAMES)
        if len(after) and self._phases[after[0]] == following.phase:
            self._mark, self._second = following, self._second + 1
            if sound:
                yield self._accept(subframe)
            else:
                self._counts["damaged subframes"] += 1
            return
        self._search_from, self._unconfirmed = mark.bit + self._packing.step, words
        spared = self._inspector.is_spared
        if sound and (not len(after) or spared(mark.phase, words, after, self._packing)):
            self._doubtful, self._junk_follows = subframe, self._is_junk(following.bit)

    def _is_junk(self, bit: int) -> bool:
        """Whether what starts at `bit` is not the recorder's words, even ones that have slipped."""
        return not any(self._inspector.is_padded(self._words(bit + n, JUNK_WORDS)) for n in (0, 8))

    def _accept(self, subframe: Subframe) -> Subframe:
        self._inspector.latest[subframe.phase] = subframe.words
        return subframe

    def _search(self, last: bool) -> tuple[Mark, Packing] | None:
        """The next start of a subframe, if the bytes so far settle it."""
        assert self._search_from is not None
        packings = (self._packing,) if self._mark else PACKINGS
        span = self._length  # before the first lock, that of the widest packing
        limit = self._end if last else self._end - LOOKAHEAD * span - 16
        while limit - self._search_from > (0 if last else span // 8):
            if not last:  # `_close` looks at how the stream ends
                self._discard_before(self._search_from)
            stop = min(limit, self._search_from + span)
            data = self._buffer[: (stop + LOOKAHEAD * self._length - self._base) // 8 + 3]
            found = [(mark, p) for p in packings if (mark := self._first(data, p, stop, last))]
            if found:
                return min(found)
            self._search_from, span = stop, max(span, min(2 * span, MAX_SEARCH))
        return None

    def _first(self, data: bytearray, packing: Packing, stop: int, last: bool) -> Mark | None:
        """The first start before bit `stop`. Data words imitate sync words, so it takes three
        in order and a second apart, or two where the subframes before the damage predict them."""
        length = self._rate * packing.width
        phases = self._phases.take(packing.every_word(data))
        places = np.flatnonzero(phases >= 0)
        bits, phase = self._base + places * packing.step, phases[places]

        def recurs(seconds: int) -> NDArray[np.bool_]:
            later = places + seconds * length // packing.step
            seen = phases.take(later, mode="clip") == (phase + seconds) % SUBFRAMES
            return np.where(later < len(phases), seen, False)

        def ends(seconds: int) -> NDArray[np.bool_]:
            left = self._end - (bits + seconds * length)
            return last & (left >= 0) & (left < 8)

        predicted = np.zeros(len(places), bool)
        starts = recurs(1) & (recurs(2) | ends(2))
        if self._mark:
            seconds, rest = np.divmod(bits - self._mark.bit, length)
            predicted = (rest == 0) & ((self._mark.phase + seconds) % SUBFRAMES == phase)
            predicted &= recurs(1) | ends(1)
            starts |= ends(1) & (phase == (self._mark.phase + 1) % SUBFRAMES)
        else:
            starts |= (bits == 0) & (recurs(1) | ends(1) | recurs(2) & recurs(3))
        starts = (starts | predicted) & (bits >= (self._search_from or 0)) & (bits < stop)
        if not starts.any():
            return None
        first = bits[starts][0]
        predicted &= (bits >= first) & (bits <= first + 2 * length)
        chosen = np.argmax(predicted if predicted.any() else starts)
        return Mark(int(bits[chosen]), int(phase[chosen]))

    def _lock(self, mark: Mark, packing: Packing) -> Iterator[Subframe]:
        self._packing = packing
        before = self._mark or self._begin(mark)
        distance, phases = (mark.bit - before.bit) / self._length, mark.phase - before.phase
        seconds = seconds_between(distance, phases) if distance else 0
        lost = seconds
        if distance == 1 and np.array_equal(self._words(mark.bit, self._rate), self._unconfirmed):
            seconds = lost = 0
            self._counts["repeated subframes"] += 1
        elif self._doubtful and (seconds == distance or self._junk_follows):
            lost -= 1
            yield self._accept(self._doubtful)
        if seconds and seconds != distance:
            self._run += 1
            self._counts["slips"] += 1
        self._counts["damaged subframes"] += lost
        self._mark, self._second = mark, self._second + seconds
        self._search_from = self._doubtful = None

    def _begin(self, mark: Mark) -> Mark:
        """Learns the padding at the first lock, and says where time starts."""
        if self._packing.width == 16 and self._layout.check_padding:
            for second in range(LOOKAHEAD):  # if none is even, the recorder keeps flags there
                padding = self._words(mark.bit + second * self._length + 16, self._rate - 1) >> 12
                if len(padding) == self._rate - 1 and (padding == padding[0]).all():
                    self._inspector.padding = int(padding[0])
                    break
        opening = int(self._phases[self._packing.words(self._head, 0, 1)[0]])
        if opening >= 0:
            return Mark(0, opening)
        if mark.bit % (SUBFRAMES * self._length) == mark.phase * self._length:
            return Mark(0, 0)  # the stream starts with a frame whose start is damaged
        self._counts["bytes before sync"] += mark.bit // 8
        return mark

    def _close(self, mark: Mark) -> Iterator[Subframe]:
        lost = (self._end - mark.bit + self._length - 8) // self._length
        if self._doubtful and self._is_trailer(mark.bit + self._length, mark.phase + 1):
            lost -= 1
            yield self._doubtful
        self._counts["damaged subframes"] += lost

    def _is_trailer(self, bit: int, phase: int) -> bool:
        """Whether what lies from `bit` to the end is something other than data that slipped."""
        size = self._end - bit
        if size % self._length < 8:
            return True
        rest = self._buffer[-(min(size, LOOKAHEAD * self._length) // 8) :]
        first = self._packing.words(rest + bytes(2), 0, 1)
        if len(rest) == 1:  # of the next sync word?
            return not int(first[0]) & WORD & ~self._layout.sync[phase % SUBFRAMES]
        return set(rest) in ({0x00}, {0xFF}) or not self._inspector.is_padded(first)


def seconds_between(distance: float, phases: int) -> int:
    """The time between two sync words that lie `distance` subframes and `phases` phases apart.

    The phases fix it up to whole frames, and the distance picks among those."""
    least = (phases - 1) % SUBFRAMES + 1
    nearest = least + SUBFRAMES * max(0, round((distance - least) / SUBFRAMES))
    only_junk_between = least == 1 and abs(distance - nearest) > 0.5
    return 1 if only_junk_between else nearest
