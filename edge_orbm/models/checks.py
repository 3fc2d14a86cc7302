"""What users pass in, turned into what kernels take, or into a one-line error."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edge_orbm.errors import InputError

# Rows of these go straight into a kernel's array.
FLOATS = frozenset(map(np.dtype, (np.float32, np.float64)))


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return int(value)


def number(
    name: str, value: Any, least: float = 0, most: float = math.inf, *, above: bool = False
) -> float:
    """A number from `least`, or with `above` from just over it, to `most`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most) or (above and value == least):
        lower = f"above {least:g}" if above else f"at least {least:g}"
        upper = f" and at most {most:g}" if most < math.inf else ""
        raise InputError(f"{name} must be a number {lower}{upper}, not {value!r}")
    return float(value)


def choice(name: str, value: Any, options: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def channel_names(channels: Any) -> list[str]:
    """At least one name, each of them text and none repeated."""
    is_list = isinstance(channels, Iterable) and not isinstance(channels, str)
    names = list(channels) if is_list else []
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError("channels must be a list of one or more names")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"the channel {name!r} is named {times} times")
    return [str(name) for name in names]


def as_numbers(values: Any, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """A contiguous, writable array, so that each kernel has one signature. None becomes NaN."""
    try:
        array = np.asarray(values)
        if hasattr(values, "filled"):  # a masked array
            array = values.astype(np.float64).filled(np.nan)
        if array.dtype.kind in "cmM":
            raise TypeError(f"they are {array.dtype}")
        if array.dtype != dtype or not array.flags.carray:
            with np.errstate(over="ignore"):  # too large for the type is infinite, and so missing
                array = array.astype(dtype, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the values must be numbers, in rows of one length: {error}") from None
    return array


def as_row(
    row: Any, width: int, channels: Sequence[str] | None = None, dtype: DTypeLike = np.float32
) -> NDArray[Any]:
    """One row. With `channels` it may be a mapping, in which an absent channel is missing."""
    if channels is not None and _has_names(row):
        row = _in_order(dict(row), channels)
    array = as_numbers(row, dtype)
    if array.shape != (width,):
        raise InputError(f"expected one row of {width} values, not the shape {array.shape}")
    return array


def put_row(row: Any, target: NDArray[Any]) -> None:
    """`target[:] = as_row(row)`, with no steps between for a float array or a list."""
    if type(row) is np.ndarray:
        is_plain = row.shape == target.shape and row.dtype in FLOATS
    else:
        is_plain = type(row) is list and len(row) == len(target) and type(row[0]) is float
    if is_plain:
        try:
            target[...] = row
            return
        except (TypeError, ValueError, OverflowError):
            pass  # `as_row` names the cause
    target[...] = as_row(row, len(target), dtype=target.dtype)


def as_rows(
    rows: Any, width: int, channels: Sequence[str] | None = None, dtype: DTypeLike = np.float32
) -> NDArray[Any]:
    """Rows. With `channels`, a data frame, a mapping of columns or mappings go by name."""
    if channels is not None and not isinstance(rows, np.ndarray):
        rows = _by_name(rows, channels, dtype)
    array = as_numbers(rows, dtype)
    if array.shape == (0,):
        return array.reshape(0, width)
    if array.ndim != 2 or array.shape[1] != width:
        raise InputError(f"expected rows of {width} values, not the shape {array.shape}")
    return array


def as_row_or_rows(
    given: Any, width: int, channels: Sequence[str] | None = None
) -> tuple[NDArray[Any], bool]:
    """Rows, and whether what was given was one row."""
    if type(given) is np.ndarray:
        is_one = given.ndim == 1 and given.size > 0
    elif isinstance(given, Mapping | Sequence):
        first: Any = next(iter(given.values() if isinstance(given, Mapping) else given), [])
        is_one = first is None or np.isscalar(first)
    else:
        is_one = len(getattr(given, "shape", ())) == 1
    if is_one:
        return as_row(given, width, channels)[None], True
    return as_rows(given, width, channels), False


def _has_names(row: Any) -> bool:
    """Whether it is a mapping, or a series that is indexed by name and not by position."""
    return isinstance(row, Mapping) or any(isinstance(k, str) for k in getattr(row, "keys", list)())


def _in_order(row: Mapping[str, Any], channels: Sequence[str]) -> list[Any]:
    if unknown := row.keys() - channels:
        raise InputError(f"the model has no channel {min(unknown, key=str)!r}")
    return [row.get(name, math.nan) for name in channels]


def _by_name(rows: Any, channels: Sequence[str], dtype: DTypeLike) -> Any:
    if isinstance(rows, Sequence):
        return [_in_order(row, channels) if isinstance(row, Mapping) else row for row in rows]
    names = list(rows if isinstance(rows, Mapping) else getattr(rows, "columns", ()))
    if not any(isinstance(name, str) for name in names):
        return rows
    if absent := [name for name in channels if name not in names]:
        raise InputError(f"the table has no column {absent[0]!r}")
    return as_numbers([as_numbers(rows[name], dtype) for name in channels], dtype).T
