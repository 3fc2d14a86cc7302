"""Where an ARINC 717 recording keeps each parameter."""

from typing import Annotated

from msgspec import Meta

from edge_orbm_bridge import layout
from edge_orbm_bridge.layout import Table, check_bits, whole_digits, width_of

SYNC = (0x247, 0x5B8, 0xA47, 0xDB8)
SUBFRAMES = 4  # in a frame
FRAMES = 16  # in a superframe
MAX_WIDTH = 53  # the bits that a float holds exactly

Word = Annotated[int, Meta(ge=0, le=0xFFF)]


def check_list(key: str, numbers: list[int] | None, lowest: int, highest: int) -> None:
    if numbers is None:
        return
    if not numbers or len(set(numbers)) < len(numbers):
        raise ValueError(f"`{key}` must list one number or more, each once")
    for number in numbers:
        if not lowest <= number <= highest:
            raise ValueError(f"`{key}` must be from {lowest} to {highest}, not {number}")


class Part(Table, kw_only=True):
    """A run of bits, and the words, subframes and frames that it recurs in."""

    words: list[int]
    bits: tuple[int, int] = (1, 12)
    subframes: list[int] | None = None
    frames: list[int] | None = None

    def check(self, recording: "Layout") -> None:
        check_list("words", self.words, 1, recording.words_per_second)
        check_bits(self.bits, 1, 12)
        check_list("subframes", self.subframes, 1, SUBFRAMES)
        check_list("frames", self.frames, 0, FRAMES - 1)
        if self.frames and not recording.frame_counter:
            raise ValueError("`frames` needs a [frame_counter] table in the layout")


class Parameter(layout.Parameter, kw_only=True):
    words: list[int] | None = None
    bits: tuple[int, int] | None = None
    subframes: list[int] | None = None
    frames: list[int] | None = None
    parts: list[Part] = []  # noqa: RUF012 (msgspec copies it)
    signed: bool = False
    invert: bool = False
    bcd: bool | list[Annotated[int, Meta(ge=1, le=4)]] = False

    def __post_init__(self) -> None:
        """Leaves the whole position in `parts`, whichever way it was written."""
        super().__post_init__()
        if self.parts and (self.words is not None or self.bits):
            raise ValueError("with `parts`, give `words` and `bits` in each part")
        if self.words is not None:
            self.parts = [Part(words=self.words, bits=self.bits or (1, 12))]
        if not self.parts:
            raise ValueError("missing key `words` (or `parts`)")
        for part in self.parts:
            part.subframes = self.subframes if part.subframes is None else part.subframes
            part.frames = self.frames if part.frames is None else part.frames

    @property
    def width(self) -> int:
        return sum(width_of(part.bits) for part in self.parts)

    @property
    def digits(self) -> list[int]:
        return whole_digits(self.width - self.signed) if self.bcd is True else self.bcd or []

    def check(self, recording: "Layout") -> None:
        for part in self.parts:
            part.check(recording)
            if len(self.parts[-1].words) % len(part.words):
                raise ValueError("each part's count of `words` must divide the last part's")
        if self.width > MAX_WIDTH:
            raise ValueError(f"the parts have {self.width} bits, and at most {MAX_WIDTH} fit")
        if self.signed and self.width == 1:
            raise ValueError("a `signed` value needs two bits or more")
        if self.bcd and sum(self.digits) != self.width - self.signed:
            raise ValueError(f"the digits in `bcd` must add up to {self.width - self.signed} bits")


class FrameCounter(Table, kw_only=True):
    word: int
    subframe: Annotated[int, Meta(ge=1, le=SUBFRAMES)]
    bits: tuple[int, int] = (1, 12)

    def __post_init__(self) -> None:
        check_bits(self.bits, 1, 12)
        if 1 << width_of(self.bits) < FRAMES:
            raise ValueError("a frame counter needs four bits or more")


class Layout(layout.Layout, kw_only=True):
    words_per_second: Annotated[int, Meta(ge=8, le=16384)]
    frame_counter: FrameCounter | None = None
    sync: tuple[Word, Word, Word, Word] = SYNC
    check_padding: bool = True

    def __post_init__(self) -> None:
        if len(set(self.sync)) < SUBFRAMES:
            raise ValueError("the four words of `sync` must differ")
        if self.frame_counter:
            check_list("frame_counter.word", [self.frame_counter.word], 2, self.words_per_second)
