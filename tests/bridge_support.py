"""An ARINC 717 recorder and an ARINC 429 transmitter, in plain loops, and a way to run decoders."""

import json
from itertools import cycle

import numpy as np

SYNC = (0x247, 0x5B8, 0xA47, 0xDB8)
PACKINGS = [(16, "little"), (16, "big"), (12, "little"), (12, "big")]


def subframes(seconds, words_per_second, seed=None):
    """Words as [seconds, words a second]: sync words, then zeros or, given a seed, noise."""
    words = np.zeros((seconds, words_per_second), np.int64)
    if seed is not None:
        words[:] = np.random.default_rng(seed).integers(0, 4096, words.shape)
    words[:, 0] = np.resize(SYNC, seconds)
    return words


def pack(words, width=16, order="little", lead=0):
    """The bytes of `words`, aligned (16) or packed (12), after `lead` spare bits."""
    bits = "".join(f"{word:0{width}b}"[:: -1 if order == "little" else 1] for word in words.flat)
    digits = np.frombuffer(("0" * lead + bits).encode(), np.uint8) - ord("0")
    return np.packbits(digits, bitorder=order).tobytes()


def record_flight(names, rows):
    """A flight at one row a second as (aligned ARINC 717 bytes, the TOML of their layout).

    A channel takes two words, 24 bits over its range. ARINC 717 has no mark for a missing value,
    so a NaN repeats the value before it.
    """
    rows = np.asarray(rows, np.float64)
    rate = max(64, 1 << (2 * len(names)).bit_length())
    words, layout = subframes(len(rows), rate), [f"words_per_second = {rate}"]
    for index, (name, column) in enumerate(zip(names, rows.T, strict=True)):
        known = np.flatnonzero(np.isfinite(column))
        latest = np.maximum(known.searchsorted(np.arange(len(rows)), "right") - 1, 0)
        values = column[known[latest]] if len(known) else np.zeros(len(rows))
        low, scale = float(values.min()), float(np.ptp(values) or 1) / (2**24 - 1)
        raw, word = np.rint((values - low) / scale).astype(np.int64), 2 + 2 * index
        words[:, word - 1], words[:, word] = divmod(raw, 4096)
        layout += [
            f"[parameters.{json.dumps(name, ensure_ascii=False)}]",
            f"parts = [{{ words = [{word}] }}, {{ words = [{word + 1}] }}]",
            f"scale = {scale!r}\noffset = {low!r}",
        ]
    return words.astype("<u2").tobytes(), "\n".join(layout) + "\n"


def word429(label, data, status=3, sdi=0):
    """A word with odd parity. `label` is a number such as 0o212, and `data` is bits 11 to 29."""
    word = int(f"{label:08b}"[::-1], 2) | sdi << 8 | (data & 0x7FFFF) << 10 | status << 29
    return word | (word.bit_count() % 2 == 0) << 31


def table(decoder, blocks):
    """Blocks as one array: time, then a column a parameter."""
    rows = [np.column_stack([block.time, block.values]) for block in blocks]
    return np.vstack([np.empty((0, 1 + len(decoder.names))), *rows])


def decode(decoder, data, sizes=(1 << 20,)):
    """The `table` of `data`, fed in chunks whose sizes go round `sizes`."""
    blocks, start, size = [], 0, cycle(sizes)
    while start < len(data):
        blocks += decoder.feed(data[start : (start := start + next(size))])
    return table(decoder, [*blocks, *decoder.flush()])
