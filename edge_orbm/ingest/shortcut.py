"""The quick way for a flat JSON object that has the same keys as the one before it."""

import struct
from math import nan
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from edge_orbm.ingest.asset import Asset
from edge_orbm.ingest.clock import LAST_SECOND
from edge_orbm.ingest.formats.base import number
from edge_orbm.ingest.formats.plain import is_date, time_keys
from edge_orbm.ingest.rows import Rows
from edge_orbm.ingest.subscription import Route

decode = msgspec.json.Decoder(dict[str, Any]).decode
FLOAT32 = np.dtype(np.float32)


class Shortcut:
    """Gives exactly the row that the long way would, or declines and changes nothing."""

    def __init__(self, payload: bytes, route: Route, asset: Asset) -> None:
        """Raises `KeyError` or `ValueError` unless `payload` is a flat, whole row of `asset`."""
        document, origin, subscription = decode(payload), route.origin, route.subscription
        self.max_bytes = origin.limits.payload_bytes
        self.keys, self.origin, self.asset = tuple(document), origin, asset
        self.hold, self.quiet = subscription.hold, origin.input.quiet
        self.channels = asset.assembler.channels
        self.time_keys = time_keys(document, origin)
        self.time_key = self.time_keys[0] if self.time_keys else ""
        self.guess_unit = origin.input.time_unit is None
        self.has_t = "t" in document and not origin.input.time_key
        keys = {subscription.channel(key): key for key in document if key not in self.time_keys}
        used = [keys[channel] for channel in self.channels]
        self.values = itemgetter(*used) if len(used) > 1 else lambda values: (values[used[0]],)
        self.others = list(document.keys() - {*used, self.time_key})
        self.text = {keys[name] for name in keys.keys() - {*self.channels, None}}
        self.shape = 1, len(used)
        self.pack_into = struct.Struct(f"={len(used)}f").pack_into
        if not self._as_before(document):
            raise ValueError("not flat")

    def take(self, payload: bytes, now: float) -> list[Rows] | None:
        asset = self.asset
        if len(payload) > self.max_bytes:
            return None
        row = np.empty(self.shape, FLOAT32)
        try:
            document = decode(payload)
            if tuple(document) != self.keys or asset.assembler.channels is not self.channels:
                return None
            values = self.values(document)
            try:
                self.pack_into(row, 0, *values)
            except struct.error:
                self.pack_into(row, 0, *[nan if value is None else value for value in values])
        except (ValueError, struct.error, OverflowError, RecursionError):
            return None
        if (self.others or self.has_t) and not self._as_before(document):
            return None
        stamp = document[self.time_key] if self.time_key else None
        in_seconds = type(stamp) is float and 0 <= stamp < LAST_SECOND and self.guess_unit
        if self.time_key and not in_seconds and (stamp := self.origin.time(stamp)) is None:
            return None
        asset.hear(now, self.quiet)
        return asset.assembler.add_row(row, asset.time(stamp, now), self.hold)

    def _as_before(self, document: dict[str, Any]) -> bool:
        """Whether the keys that are not channels still are not."""
        for key in self.others:
            value = document[key]
            if isinstance(value, dict | list) or (key in self.text and number(value) is not None):
                return False
        return not self.has_t or is_date(document["t"]) == ("t" in self.time_keys)
