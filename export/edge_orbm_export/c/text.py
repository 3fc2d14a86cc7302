"""Numbers, strings and arrays as C spells them."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

TYPES = {
    "float32": "float",
    "float64": "double",
    "bool": "bool",
    "uint8": "uint8_t",
    "int32": "int32_t",
    "int64": "int32_t",  # only ever an index
}


def number(value: Any) -> str:
    """A NumPy scalar, in the fewest digits that give it back exactly."""
    if value.dtype.kind != "f":
        return str(int(value))
    if np.isfinite(value):
        return f"{value!s}f" if value.dtype == np.float32 else str(value)
    return "NAN" if np.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def string(text: str) -> str:
    """UTF-8, with octal escapes for all that could end the string or make a trigraph."""
    spelt = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="backslashreplace")
    )
    return f'"{"".join(spelt)}"'


def table(name: str, values: NDArray[Any]) -> str:
    """A flat constant array, which stays in flash."""
    lines = textwrap.wrap(", ".join(map(number, values.flat)), 96, break_on_hyphens=False)
    kind = TYPES[values.dtype.name]
    return f"static const {kind} {name}[{values.size}] = {{\n{indented(lines)}\n}};"


def indented(lines: Iterable[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")
