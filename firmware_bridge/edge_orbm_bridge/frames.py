"""The serial protocol for microcontrollers, whose sender is firmware_bridge/orbm_sender.h.

A frame is little-endian: version (1 byte), sequence number (4), the sender's milliseconds (4),
a float32 for each parameter, and the CRC-32 of all that (4). SLIP (RFC 1055) marks its ends.
"""

import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from edge_orbm_bridge.layout import MAX_PARAMETERS, Layout, Parameter, convert, parameters_of
from edge_orbm_bridge.samples import Block

VERSION = 1
END, ESCAPE = b"\xc0", b"\xdb"
HEADER = struct.Struct("<BII")
CRC_BYTES = 4
MAX_FRAME = 2 * (HEADER.size + 4 * MAX_PARAMETERS + CRC_BYTES)  # with every byte escaped
MAX_LAG = 2000  # milliseconds


def step(before: int, after: int) -> int:
    """The signed change of a 32-bit counter that wraps."""
    return (after - before + 2**31) % 2**32 - 2**31


class Frames:
    has_clock = True
    patience = 1.0

    def __init__(self, table: dict[str, Any]) -> None:
        parameters = parameters_of(convert(table, Layout), Parameter)
        self.names, self._parameters = tuple(parameters), list(parameters.values())
        self.counts = Counter({"frames": 0, "damaged frames": 0, "lost frames": 0})
        self._partial = b""
        self._last: tuple[int, int] | None = None  # sequence number and sender's time
        self._milliseconds = 0
        self._interrupted = False
        self._diagnosis = "found no frame with a good CRC: check the baud rate"

    def feed(self, data: bytes, now: float | None = None) -> Iterator[Block]:
        *frames, partial = (self._partial + data).split(END)
        self._partial = partial[: MAX_FRAME + 1]
        times, payloads = [], bytearray()
        for escaped in filter(None, frames):
            if (frame := self._open(escaped)) and self._advance(frame, now):
                times.append(self._milliseconds / 1000)
                payloads += frame[HEADER.size :]
        if times:
            raw = np.frombuffer(payloads, "<f4").reshape(len(times), -1)
            columns = np.where(np.isfinite(raw), raw, np.nan).astype(np.float64).T
            values = np.array(list(map(Parameter.scaled, self._parameters, columns))).T
            yield Block(np.array(times), values, np.ones(values.shape, bool))

    def flush(self) -> Iterator[Block]:
        self._interrupted = True
        return iter(())

    def diagnose(self) -> str:
        return self._diagnosis

    def _open(self, escaped: bytes) -> bytes | None:
        """The frame without its CRC, if it is whole and fits the layout."""
        whole = escaped.replace(ESCAPE + b"\xdc", END).replace(ESCAPE + b"\xdd", ESCAPE)
        frame, crc = whole[:-CRC_BYTES], int.from_bytes(whole[-CRC_BYTES:], "little")
        size = len(frame) - HEADER.size
        if size < 0 or len(escaped) > MAX_FRAME or zlib.crc32(frame) != crc:
            self.counts["damaged frames"] += 1
        elif frame[0] != VERSION:
            self.counts["frames of another version"] += 1
            self._diagnosis = f"the sender speaks version {frame[0]}, and this bridge {VERSION}"
        elif size != 4 * len(self.names):
            self.counts["frames of another size"] += 1
            self._diagnosis = f"frames hold {size // 4} values, the layout {len(self.names)}"
        else:
            return frame
        return None

    def _advance(self, frame: bytes, now: float | None) -> bool:
        """Moves the clock to the frame's time. False for a frame that has come before."""
        _, sequence, clock = HEADER.unpack_from(frame)
        if (sequence, clock) == self._last:
            self.counts["repeated frames"] += 1
            return False
        arrival = 0 if now is None else round(now * 1000)
        if self._last is None:
            self._milliseconds = arrival
        elif (frames := step(self._last[0], sequence)) > 0 <= step(self._last[1], clock):
            self.counts["lost frames"] += frames - 1
            self._milliseconds += step(self._last[1], clock)
            if self._interrupted and arrival - self._milliseconds > MAX_LAG:
                self._milliseconds = arrival  # the sender slept, or restarted unseen
        else:
            self.counts["restarts"] += 1
            self._milliseconds = max(self._milliseconds + 1, arrival or self._milliseconds + clock)
        self._last, self._interrupted = (sequence, clock), False
        self.counts["frames"] += 1
        return True
