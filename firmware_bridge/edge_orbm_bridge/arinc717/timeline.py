"""The frame counter: it numbers the frames of a superframe, and shows when whole frames are gone.

One reading may itself be damaged, so subframes wait until the counter bears them out.
"""

import math
from collections import Counter
from collections.abc import Iterator

from edge_orbm_bridge.arinc717.layout import FRAMES, SUBFRAMES, FrameCounter
from edge_orbm_bridge.arinc717.sync import Subframe
from edge_orbm_bridge.layout import field, width_of

MAX_WAITING = 4 * SUBFRAMES


class Timeline:
    def __init__(self, counter: FrameCounter, counts: Counter[str]) -> None:
        self._counter, self._counts = counter, counts
        self._modulus = 1 << width_of(counter.bits)
        self._waiting: list[Subframe] = []
        self._lead: int | None = None  # of the counter over the frames that sync has counted
        self._confirmed = False  # the counter has shown that lead since the last slip
        self._dissent: tuple[int, int] | None = None  # the last reading's lead and second, if odd
        self.shift = 0  # seconds that sync missed
        self._latest = -1

    def add(self, subframe: Subframe) -> Iterator[Subframe]:
        if self._waiting and subframe.run != self._waiting[-1].run:
            yield from self.flush()
            self._confirmed, self._dissent = False, None
        if subframe.phase == self._counter.subframe - 1:
            yield from self._read(subframe)
        elif len(self._waiting) >= MAX_WAITING:
            self._confirmed = False
            yield from self.flush()
        self._waiting.append(subframe)

    def flush(self, before: float = math.inf) -> Iterator[Subframe]:
        while self._waiting and self._waiting[0].second < before:
            subframe, frame = self._waiting.pop(0), -1
            if self._lead is not None and self._confirmed and not self._dissent:
                frame = (frames_before(subframe) + self._lead) % FRAMES
            self._counts["subframes with no frame number"] += frame < 0
            self._latest = subframe.second + self.shift
            yield subframe._replace(second=self._latest, frame=frame)

    def _read(self, subframe: Subframe) -> Iterator[Subframe]:
        count = int(field(subframe.words[self._counter.word - 1], self._counter.bits))
        lead = (count - frames_before(subframe)) % self._modulus
        odd_lead, odd_second = self._dissent or (None, -1)
        if lead == self._lead:  # so a reading that dissented was damaged
            self._drop(odd_second, odd_second)
        elif lead == odd_lead:
            yield from self._jump(lead, odd_second, from_zero=count == 1)
        else:
            self._dissent = lead, subframe.second
            return
        self._confirmed, self._dissent = True, None
        yield from self.flush()

    def _drop(self, first: int, last: int) -> None:
        kept = [subframe for subframe in self._waiting if not first <= subframe.second <= last]
        self._counts["damaged subframes"] += len(self._waiting) - len(kept)
        self._waiting = kept

    def _jump(self, lead: int, since: int, from_zero: bool) -> Iterator[Subframe]:
        """Two readings, the first at second `since`, agree on a new lead."""
        if self._lead is not None:
            half = self._modulus // 2
            seconds = SUBFRAMES * ((lead - self._lead + half) % self._modulus - half)
            first = self._waiting[0].second if self._waiting else since
            restarted = from_zero and seconds > FRAMES * SUBFRAMES  # rather than wrapped in a cut
            if restarted or first + self.shift + seconds <= self._latest:
                self._counts["frame counter resets"] += 1
                yield from self.flush(before=since - self._counter.subframe + 1)
            else:
                self._counts["frame counter jumps"] += 1
                self.shift += seconds
                if self._confirmed:  # no slip marks the break, which lies anywhere up to `since`
                    self._drop(0, since)
        self._lead = lead


def frames_before(subframe: Subframe) -> int:
    return (subframe.second - subframe.phase) // SUBFRAMES
