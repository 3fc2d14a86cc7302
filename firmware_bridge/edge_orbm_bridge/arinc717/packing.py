"""The ways that 12-bit words lie in bytes. Positions count bits."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint16]

WORD = 0xFFF


class Packing(NamedTuple):
    width: int  # 16 if a word is padded to two bytes, 12 if packed
    order: Literal["little", "big"]

    @property
    def step(self) -> int:
        """Bits between the places where a word could start, once bytes or bits have been lost."""
        return 8 if self.width == 16 else 1

    def every_word(self, data: bytes | bytearray) -> Words:
        """The word, with its padding, that starts at each `step` of `data`."""
        octets = np.frombuffer(data + bytes(2), np.uint8).astype(np.uint32)
        first, second, third = octets[:-2], octets[1:-1], octets[2:]
        shifts = np.arange(0, 8, self.step, dtype=np.uint32)
        if self.order == "little":
            triples = first | second << 8 | third << 16
        else:
            triples, shifts = first << 16 | second << 8 | third, 24 - self.width - shifts
        words = np.empty((len(data), len(shifts)), np.uint16)
        for column, shift in enumerate(shifts):
            words[:, column] = triples >> shift
        words &= (1 << self.width) - 1
        return words.ravel()[: max(0, (len(data) * 8 - self.width) // self.step + 1)]

    def words(self, data: bytes | bytearray, start: int, count: int) -> Words:
        """`count` words in a row from bit `start`, or as many as `data` holds."""
        span = data[start // 8 : (start + count * self.width + 7) // 8]
        if self.width == 16:
            return np.frombuffer(span, "<u2" if self.order == "little" else ">u2", len(span) // 2)
        return self.every_word(span)[start % 8 :: self.width][:count].copy()


PACKINGS = (Packing(16, "little"), Packing(16, "big"), Packing(12, "little"), Packing(12, "big"))
