"""Checking a layout, and what the parameters of every bus have in common."""

import math
import re
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_orbm.errors import InputError

MAX_PARAMETERS = 2048

T = TypeVar("T")
Integers = NDArray[np.int64]


class Table(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A table of a layout. `__post_init__` raises ValueError for a mistake that types miss."""


class Layout(Table, kw_only=True):
    parameters: Annotated[dict[str, Any], msgspec.Meta(min_length=1, max_length=MAX_PARAMETERS)]


class Parameter(Table, kw_only=True):
    scale: float = 1.0
    offset: float = 0.0
    unit: str = ""  # this and the description are for whoever reads the layout
    description: str = ""

    def __post_init__(self) -> None:
        if self.scale == 0 or not math.isfinite(self.scale * 2.0**64 + self.offset):
            raise ValueError("`scale` and `offset` must be finite, and `scale` not 0")

    def scaled(self, raw: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(raw, np.float64) * self.scale + self.offset


def convert(table: object, kind: type[T], where: str = "") -> T:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        mistake = str(error).replace("Object contains unknown field", "unknown key")
        mistake = mistake.replace("Object missing required field", "missing key")
        mistake = re.sub(r"(.*) - at `\$\.?(.*)`", r"`\2`: \1", mistake.replace(" | null", ""))
        raise InputError(where + mistake.replace("Expected", "expected")) from None


def parameters_of(layout: Layout, kind: type[T]) -> dict[str, T]:
    for name in layout.parameters:
        if name.strip().lower() in ("", "time") or not name.isprintable():
            raise InputError(f"{name!r} cannot be a parameter's name")
    return {
        name: convert(table, kind, f"parameter {name}: ")
        for name, table in layout.parameters.items()
    }


def check_bits(bits: tuple[int, int], lowest: int, highest: int) -> None:
    if not lowest <= bits[0] <= bits[1] <= highest:
        raise ValueError(
            f"`bits` must be [lowest, highest], from {lowest} to {highest}, not {list(bits)}"
        )


def width_of(bits: tuple[int, int]) -> int:
    return bits[1] - bits[0] + 1


def field(words: NDArray[Any], bits: tuple[int, int]) -> Integers:
    """Bits `bits[0]` to `bits[1]` of each word, where bit 1 is the least significant."""
    return (words.astype(np.int64) >> (bits[0] - 1)) & ((1 << width_of(bits)) - 1)


def twos_complement(raw: Integers, width: int) -> Integers:
    return raw - ((raw >> (width - 1)) << width)


def whole_digits(width: int) -> list[int]:
    """The usual BCD digits of a field: 4 bits each, with what is left over at the top."""
    return [width % 4] * bool(width % 4) + [4] * (width // 4)


def decimal(raw: Integers, digits: list[int]) -> NDArray[np.float64]:
    """BCD whose digits have these widths, most significant first. NaN if a digit is over 9."""
    value = np.zeros(raw.shape)
    for place, width in enumerate(reversed(digits)):
        digit = raw & ((1 << width) - 1)
        value += np.where(digit <= 9, digit * 10.0**place, np.nan)
        raw = raw >> width
    return value
