"""Bytes from a file, a pipe or a serial port. An empty chunk says that nothing came for a while."""

import os
import select
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from edge_orbm.errors import InputError

if TYPE_CHECKING:
    from serial import Serial

CHUNK = 1 << 18
POLL_SECONDS = 0.1
STDIN = "-"


def status_of(path: str) -> os.stat_result:
    return os.fstat(0) if path == STDIN else Path(path).stat()


def kind_of(path: str) -> Literal["file", "pipe", "port"]:
    mode = status_of(path).st_mode
    if stat.S_ISCHR(mode) and path != STDIN:
        return "port"
    return "file" if stat.S_ISREG(mode) else "pipe"


def read_stream(path: str) -> Iterator[bytes]:
    with open(0 if path == STDIN else path, "rb", buffering=0, closefd=path != STDIN) as stream:
        while True:
            if not select.select([stream], [], [], POLL_SECONDS)[0]:
                yield b""
            elif chunk := stream.read(CHUNK):
                yield chunk
            else:
                return


def read_port(path: str, baud: int, say: Callable[[str], None]) -> Iterator[bytes]:
    """Never ends: a port that goes away is opened again when it comes back."""
    port = _open(path, baud)
    while True:
        say(f"reading {path} at {baud} baud")
        with port, suppress(OSError):
            while True:
                yield port.read(port.in_waiting or 1)
        say(f"lost {path}: waiting for it to come back")
        while not port.is_open:
            time.sleep(POLL_SECONDS)
            yield b""
            with suppress(InputError):
                port = _open(path, baud)


def _open(path: str, baud: int) -> "Serial":
    import termios

    from serial import Serial

    try:
        return Serial(path, baud, timeout=POLL_SECONDS, exclusive=True)
    except (OSError, ValueError, termios.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot use {path} as a serial port: {cause}") from None
