"""Drives a decoder with a source's chunks."""

import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from edge_orbm.errors import InputError
from edge_orbm.toml_file import read_toml
from edge_orbm_bridge.arinc429.decoder import Arinc429
from edge_orbm_bridge.arinc717.decoder import Arinc717
from edge_orbm_bridge.frames import Frames
from edge_orbm_bridge.samples import Block, Decoder

DECODERS: dict[str, Callable[[dict[str, Any]], Decoder]] = {
    "arinc717": Arinc717,
    "arinc429": Arinc429,
    "serial": Frames,
}
FIRST_REPORT_SECONDS, REPORT_SECONDS = 30.0, 600.0


def load_decoder(bus: str, path: Path) -> Decoder:
    table = read_toml(path)
    try:
        return DECODERS[bus](table)
    except InputError as mistake:
        raise InputError(f"{path}: {mistake}") from None


def tally(decoder: Decoder) -> str:
    return ", ".join(f"{kind}: {count:,}" for kind, count in decoder.counts.items() if count)


def decode_recording(decoder: Decoder, chunks: Iterable[bytes]) -> Iterator[Block]:
    for chunk in chunks:
        yield from decoder.feed(chunk)
    yield from decoder.flush()


def decode_live(
    decoder: Decoder,
    chunks: Iterable[bytes],
    say: Callable[[str], None],
    clock: Callable[[], float] = time.time,
) -> Iterator[Block]:
    """Rows carry Unix time. Nobody waits for the end of a live stream, so it reports as it goes."""
    heard, report_at, decoded = None, clock() + FIRST_REPORT_SECONDS, False
    for chunk in chunks:
        now, blocks = clock(), iter(list[Block]())
        if chunk:
            heard, blocks = now, decoder.feed(chunk, now)
        elif heard is not None and now - heard > decoder.patience:
            heard, blocks = None, decoder.flush()
        for block in blocks:
            decoded = True
            yield block
        if now >= report_at:
            report_at = now + REPORT_SECONDS
            say(tally(decoder) if decoded else f"nothing decoded so far: {decoder.diagnose()}")
    yield from decoder.flush()
