"""Blocks as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from edge_orbm.ingest.spreadsheet import as_text
from edge_orbm_bridge.samples import Block


def pieces(names: Sequence[str], blocks: Iterable[Block]) -> Iterator[bytes]:
    """A piece a block. Each number is the shortest text that reads back as the same float."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(["time", *map(as_text, names)])
    for number, block in enumerate(blocks):
        piece = io.BytesIO()
        if number == 0:
            piece.write(header.getvalue().encode())
        table = np.vstack([block.time, block.values.T]) + 0.0  # no negative zero
        pl.DataFrame(table, orient="col", nan_to_null=True).write_csv(piece, include_header=False)
        yield piece.getvalue()
