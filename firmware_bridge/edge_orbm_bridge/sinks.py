"""Blocks as CSV, or as the JSON messages that the daemon reads by default."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import pairwise

import msgspec
import numpy as np

from edge_orbm.ingest.spreadsheet import as_text
from edge_orbm_bridge.samples import Block


def csv_header(names: Sequence[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(["time", *map(as_text, names)])
    return line.getvalue().encode()


def csv_rows(block: Block) -> bytes:
    """Each number is the shortest text that reads back as the same float."""
    import polars as pl

    table = np.vstack([block.time, block.values.T]) + 0.0  # no negative zero
    lines = io.BytesIO()
    pl.DataFrame(table, orient="col", nan_to_null=True).write_csv(lines, include_header=False)
    return lines.getvalue()


def messages(names: Sequence[str], block: Block) -> Iterator[tuple[float, bytes]]:
    """A message a row, with its time. It leaves out what was not sampled; a bad sample is null."""
    rows, columns = np.nonzero(block.sampled)
    keys, values = [names[c] for c in columns.tolist()], block.values[rows, columns].tolist()
    edges = rows.searchsorted(np.arange(len(block.time) + 1)).tolist()
    for time, (start, end) in zip(block.time.tolist(), pairwise(edges), strict=True):
        message = {"time": time}
        message.update(zip(keys[start:end], values[start:end], strict=True))
        yield time, msgspec.json.encode(message)
