"""Cutting bytes into words, and finding the words' edges again after bytes are lost or added.

Half of all misaligned words pass the parity check, so parity alone would let wrong numbers through.
Words are therefore judged a step at a time, together with the steps before and after.
"""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from edge_orbm_bridge.layout import Integers

ADDRESS = 0x3FF  # a word's label and SDI
STEP = 16  # words
STEP_BYTES = 4 * STEP
MAX_FAULTS = 3  # in three steps


def has_odd_parity(words: Integers) -> NDArray[np.bool_]:
    return (np.bitwise_count(words) & 1).astype(bool)


class Evidence:
    """What the word that starts at each byte would be. Flags are bytes, which count quickly."""

    def __init__(self, words: Integers, wanted: NDArray[np.bool_]) -> None:
        odd, known = has_odd_parity(words), wanted[words & ADDRESS]
        self._bad, self._good = (~odd).tobytes(), (odd & known).tobytes()
        self._stray = (~odd & ~known).tobytes()  # unlike a wanted word with a flipped bit

    def has_slipped(self, start: int) -> bool:
        """Whether there is junk around `start`, or the next step is whole at other edges."""
        if _around(self._stray, start) > MAX_FAULTS:
            return True
        ahead = start + STEP_BYTES
        return any(self._is_outdone(ahead, rival) for rival in range(ahead + 1, ahead + 4))

    def best_edge(self, start: int) -> int | None:
        """Which of the four bytes from `start` begins a word, if that is plain."""
        edge = max(range(start, start + 4), key=self._merit)
        return edge if self._merit(edge) and not self.has_slipped(edge) else None

    def _is_outdone(self, edge: int, rival: int) -> bool:
        """Whether the step at `rival` is whole, and plainly better than the one at `edge`."""
        if _within(self._bad, rival):
            return False
        faults, lead = _within(self._bad, edge), self._lead(rival, edge)
        if faults > 1:
            return lead > 0
        # Steady traffic can pass the parity check at wrong edges, so labels must have moved over.
        back = 2 * STEP_BYTES
        return lead + faults > 2 and edge >= back and self._lead(rival - back, edge - back) < 0

    def _lead(self, rival: int, edge: int) -> int:
        return _within(self._good, rival) - _within(self._good, edge)

    def _merit(self, edge: int) -> int:
        return _around(self._good, edge) if _around(self._bad, edge) <= MAX_FAULTS else 0


def _within(flags: bytes, start: int) -> int:
    return flags[start : start + STEP_BYTES : 4].count(1)


def _around(flags: bytes, start: int) -> int:
    return flags[max(start - STEP_BYTES, start % 4) : start + 2 * STEP_BYTES : 4].count(1)


class Aligner:
    def __init__(self, order: str, wanted: NDArray[np.bool_], counts: Counter[str]) -> None:
        """`wanted` says for each address whether the layout has it."""
        self._dtype = "<u4" if order == "little" else ">u4"
        self._wanted, self._counts = wanted, counts
        self._buffer = b""
        self._start = 0  # the first byte not yet judged; the step before it is kept as evidence
        self._base = 0  # the stream's byte at which the buffer starts
        self._lost = self._just_lost = False

    def feed(self, data: bytes, last: bool) -> tuple[Integers, Integers]:
        """The words that can be trusted, and the place in the stream of the first byte of each."""
        self._buffer += data
        size = max(0, len(self._buffer) - 3)
        words = np.ndarray(size, self._dtype, self._buffer, strides=(1,)).astype(np.int64)
        evidence, trusted = Evidence(words, self._wanted), np.zeros(size, bool)
        while size - self._start > (0 if last else 2 * STEP_BYTES + 6):
            start = self._start
            if not self._lost:
                self._lost = self._just_lost = evidence.has_slipped(start)
            elif self._just_lost:  # the slip itself may lie in this step
                self._just_lost = False
            elif (edge := evidence.best_edge(start)) is not None:
                self._lost, start = False, edge
            end = min(start + STEP_BYTES, size + (start - size) % 4)
            trusted[start:end:4] = not self._lost
            self._counts["bytes skipped"] += (end if self._lost else start) - self._start
            self._start = end
        places, base = np.flatnonzero(trusted), self._base
        spent = max(0, self._start - STEP_BYTES)
        self._buffer = self._buffer[spent:]
        self._start, self._base = self._start - spent, base + spent
        return words[places], places + base
