"""Blocks as the JSON messages that the daemon reads by default."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from edge_orbm_bridge.samples import Block

SINGLE_ROWS = 500  # half of what Mosquitto queues for a slow subscriber, by default
BUNDLE_SAMPLES = 50_000  # well within what the daemon takes in one message

Row = dict[str, float]


def json_rows(names: Sequence[str], block: Block) -> Iterator[Row]:
    """Each leaves out what was not sampled. A bad sample is NaN, which is sent as null."""
    rows, columns = np.nonzero(block.sampled)
    keys, values = [names[c] for c in columns.tolist()], block.values[rows, columns].tolist()
    edges = rows.searchsorted(np.arange(len(block.time) + 1)).tolist()
    for moment, (start, end) in zip(block.time.tolist(), pairwise(edges), strict=True):
        yield {"time": moment} | dict(zip(keys[start:end], values[start:end], strict=True))


def paced(names: Sequence[str], blocks: Iterable[Block], speed: float) -> Iterator[Row]:
    """A message a row, no faster than `speed` times real time."""
    began = None
    for block in blocks:
        for row in json_rows(names, block):
            began = began or (time.monotonic(), row["time"])
            if (early := began[0] + (row["time"] - began[1]) / speed - time.monotonic()) > 0:
                time.sleep(early)
            yield row


def bundled(names: Sequence[str], blocks: Iterable[Block]) -> Iterator[Row | list[Row]]:
    """At full speed a message a row could overflow the broker, so later rows go in lists."""
    rows = 0
    for block in blocks:
        bundle, samples = [], 0
        for row in json_rows(names, block):
            rows, samples = rows + 1, samples + len(row)
            bundle.append(row)
            if rows <= SINGLE_ROWS or samples >= BUNDLE_SAMPLES:
                yield row if len(bundle) == 1 else bundle
                bundle, samples = [], 0
        if bundle:
            yield bundle
