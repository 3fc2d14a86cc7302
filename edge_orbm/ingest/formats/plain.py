"""Formats that belong to no product: JSON objects, our batch form, bare values and status words."""

import struct
from collections.abc import Iterable
from itertools import starmap
from math import nan
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_orbm.ingest.clock import seconds, seconds_array
from edge_orbm.ingest.formats.base import (
    Death,
    Decoded,
    Origin,
    Reading,
    Table,
    flatten,
    load,
    number,
)
from edge_orbm.ingest.unused import Unused

# In order of preference, and in any case.
TIME_KEYS = (
    "time",
    "timestamp",
    "ts",
    "@timestamp",
    "_time",
    "datetime",
    "date_time",
    "time_stamp",
    "timestamp_ms",
    "time_ms",
    "ts_ms",
    "timestamp_us",
    "timestamp_ns",
    "time_ns",
    "unix_time",
    "epoch",
    "date",
)
RANK = {key: rank for rank, key in enumerate(TIME_KEYS)}
VALUE_KEYS = ("value", "val", "v")

WORDS = {
    **dict.fromkeys(["true", "on", "yes", "open"], 1.0),
    **dict.fromkeys(["false", "off", "no", "closed"], 0.0),
    **dict.fromkeys(["null", "none", "nan", "inf", "-inf", "unknown", "unavailable"], nan),
}
DEAD = {"0", "false", "off", "offline", "down", "dead", "lost", "disconnected"}

ANY = msgspec.json.Decoder()


def objects(payload: bytes, origin: Origin) -> Decoded:
    """An object, flat or nested, a list of them, or a batch."""
    if origin.channel and not _is_json(payload):
        return bare(payload, origin)
    document = load(payload, ANY)
    if isinstance(document, dict):
        if isinstance(document.get("rows"), list) and "channels" in document:
            return [_batch(document, origin)]
        return [_reading(document, origin)]
    if not isinstance(document, list) or not all(isinstance(item, dict) for item in document):
        raise Unused("unreadable", "not a JSON object; a bare value needs {channel} in the topic")
    origin.limit(document)
    return [_reading(item, origin) for item in document]


def bare(payload: bytes, origin: Origin) -> Decoded:
    """A number or a switch word, or an object that wraps one with its time."""
    if _is_json(payload):
        return objects(payload, origin)
    text = payload.decode("utf-8-sig").strip(' \t\r\n\0"').lower()
    value = WORDS[text] if text in WORDS else number(text)
    if value is None:
        raise Unused("unreadable", f"{text[:40]!r} is not a number")
    return [Reading(None, {origin.channel: value})]


def status(payload: bytes, origin: Origin) -> Decoded:
    """A publisher's will, as a word or as `{"status": word}`."""
    word = load(payload, ANY).get("status") if payload.startswith(b"{") else payload.decode()
    return [Death(origin.topic)] if str(word).strip().lower() in DEAD else []


def time_keys(values: dict[str, Any], origin: Origin) -> list[str]:
    """The keys that hold a time and so are not channels, the best first."""
    if origin.input.time_key:
        return [origin.input.time_key] if origin.input.time_key in values else []
    keys = sorted((key for key in values if key.lower() in RANK), key=lambda k: RANK[k.lower()])
    if "t" in values and (origin.channel or is_date(values["t"])):
        keys.append("t")
    return keys


def is_date(value: object) -> bool:
    """`t` is as often a temperature as a time, so it has to look like a date."""
    return (seconds(value) or 0) > 1e8


def _is_json(payload: bytes) -> bool:
    return payload.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))


def _reading(document: dict[str, Any], origin: Origin) -> Reading:
    values = flatten(document, origin.limits.depth)
    times = [origin.time(values.pop(key)) for key in time_keys(values, origin)]
    time = next((time for time in times if time is not None), None)
    if not origin.channel:
        return Reading(time, values)
    for key in values:
        if key.lower() in VALUE_KEYS:
            good = values.get("q", True) is not False
            return Reading(time, {origin.channel: values[key] if good else None}, labels=values)
    named = {f"{origin.channel}.{key}": value for key, value in values.items()}
    return Reading(time, named, labels=values)


def _batch(document: dict[str, Any], origin: Origin) -> Table:
    channels = msgspec.convert(document["channels"], list[str])
    rows = document["rows"]
    origin.limit(rows)
    if not rows or not channels:
        raise Unused("no-values", "an empty batch")
    if len(set(channels)) < len(channels):
        raise Unused("unreadable", "a batch names a channel twice")
    if origin.channel and not (len(channels) == 1 and channels[0].lower() in VALUE_KEYS):
        channels = [c if c == origin.channel else f"{origin.channel}.{c}" for c in channels]
    elif origin.channel:
        channels = [origin.channel]
    # Only objects are flattened here: a list of times stays a list.
    nested = {key: value for key, value in document.items() if isinstance(value, dict)}
    document |= flatten(nested, origin.limits.depth)
    keys = time_keys(document, origin)
    stamps = document[keys[0]] if keys else None
    stamps = stamps if isinstance(stamps, list) else [stamps] * len(rows)
    if len(stamps) != len(rows):
        raise Unused("unreadable", f"a batch has {len(rows)} rows and {len(stamps)} times")
    return Table(channels, _times(stamps, origin), _matrix(rows, len(channels)), labels=document)


def _times(stamps: list[Any], origin: Origin) -> NDArray[np.float64]:
    if origin.input.time_unit is None and set(map(type, stamps)) == {float}:
        return seconds_array(np.array(stamps))
    return np.array([origin.time(stamp) for stamp in stamps], np.float64)


def _matrix(rows: list[Any], width: int) -> NDArray[np.float32]:
    if set(map(type, rows)) != {list} or set(map(len, rows)) != {width}:
        raise Unused("unreadable", f"each row of this batch must be a list of {width} values")
    pack = struct.Struct(f"={width}f").pack  # several times quicker than NumPy reading lists
    try:
        packed = bytearray().join(starmap(pack, rows))
    except (struct.error, OverflowError):
        packed = bytearray().join(_pack_with_care(pack, row) for row in rows)
    return np.frombuffer(packed, np.float32).reshape(-1, width)


def _pack_with_care(pack: Any, row: Iterable[Any]) -> bytes:
    try:
        packed: bytes = pack(*[nan if value is None else value for value in row])
    except (struct.error, OverflowError):
        packed = pack(*[nan if (value := number(cell)) is None else value for cell in row])
    return packed
