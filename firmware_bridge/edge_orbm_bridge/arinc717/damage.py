"""Whether the damage that took a sync word also reached back into the subframe before it."""

from collections.abc import Collection

import numpy as np

from edge_orbm_bridge.arinc717.layout import SUBFRAMES, Layout
from edge_orbm_bridge.arinc717.packing import WORD, Packing, Words


class Inspector:
    """Knows how sound subframes look. `read` are the numbers of the words that anyone reads."""

    def __init__(self, layout: Layout, read: Collection[int]) -> None:
        self._sync = layout.sync
        self._read = np.isin(np.arange(layout.words_per_second) + 1, list(read))
        self.padding: int | None = None  # the spare bits of every word, if they never change
        self.latest: dict[int, Words] = {}  # the latest sound subframe of each phase

    def is_padded(self, words: Words) -> bool:
        return self.padding is None or bool((words >> 12 == self.padding).all())

    def is_spared(self, phase: int, words: Words, after: Words, packing: Packing) -> bool:
        """Whether `words` can be used though `after` follows them in place of a sync word.

        Any that are read, and that the damage may have reached, must be as a frame earlier.
        """
        words, wrong = words & np.uint16(WORD), int(after[0]) & WORD
        if (wrong ^ self._sync[(phase + 1) % SUBFRAMES]).bit_count() == 1:
            return True  # one flipped bit is no burst
        earlier = self.latest.get(phase, ~words) & np.uint16(WORD)
        same = words == earlier
        if wrong in (0, WORD):
            reach = _blank_from(words, earlier, wrong, packing)
        elif not self.is_padded(after):
            reach = len(words) - 2  # junk passes for a padded word one time in 16, seldom more
        else:  # junk does not give two words their old values
            reach = int(np.flatnonzero(same[:-1] & same[1:]).max(initial=0))
        return bool(same[reach:][self._read[reach:]].all())


def _blank_from(words: Words, earlier: Words, blank: int, packing: Packing) -> int:
    """The first of the words at the end that may have been blanked, even in part."""
    edge = int(np.flatnonzero(words != blank).max(initial=0))
    late_bits = 0xF00 if packing.order == "little" else 0x00F
    is_whole = (words[edge] ^ blank) & late_bits or not (earlier[edge] ^ blank) & late_bits
    return edge + bool(is_whole)
