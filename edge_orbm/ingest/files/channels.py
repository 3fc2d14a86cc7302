"""Which columns of some files are worth learning."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from edge_orbm.errors import InputError
from edge_orbm.ingest.files.columns import Columns
from edge_orbm.ingest.files.names import fold, listing, match
from edge_orbm.ingest.files.opening import blaming, open_table
from edge_orbm.ingest.files.options import ReadOptions
from edge_orbm.ingest.files.tables import Table

TAG_NAME = re.compile("(tag|sensor|channel|signal|metric|field|parameter)(name|id)?")


def find_channels(
    paths: Sequence[Path], options: ReadOptions, label: str | None = None
) -> list[str]:
    """The columns that hold numbers in any of `paths`, in the order in which they first appear."""
    channels: list[str] = []
    for path in paths:
        with blaming(path):
            table = open_table(path, options)
            columns = Columns(table, options, (), label)
            found = _number_columns(table, columns)
            if len(found) == 1 and columns.time:
                _refuse_long_form(table, columns)
            known = match(channels, {name: name for name in found}).values()
            if channels and not known:
                raise InputError(f"it shares no channel with {paths[0]}")
            channels += [name for name in found if name not in set(known)]
    return channels


def _number_columns(table: Table, columns: Columns) -> list[str]:
    """Reads on while a column is in doubt, since its first number may be in the last row."""
    doubtful, lead = set(columns.free), Counter[str]()  # numbers less words
    frames = table.frames(())
    frame: pl.DataFrame | None = table.sample
    while frame is not None:
        for name in list(doubtful):
            if frame[name].null_count() < frame.height:
                numbers, stray = table.numbers.read(frame[name])
                lead[name] += int(numbers.is_finite().sum()) - len(stray)
            if lead[name] > 0:
                doubtful.remove(name)
        frame = next(frames, None) if doubtful else None
    found = [name for name in columns.free if name not in doubtful]
    if not found:
        raise InputError(f"it has no column of numbers to use, among {listing(table.columns)}")
    return found


def _refuse_long_form(table: Table, columns: Columns) -> None:
    """Rows of time, tag and value would be learned as one sensor that jumps about."""
    sample = table.sample
    for name in columns.free:
        is_tag = sample[name].dtype == pl.String and 1 < sample[name].n_unique() <= len(sample) / 2
        if is_tag and TAG_NAME.fullmatch(fold(name)):
            raise InputError(
                f"its column {name} names a sensor on each row: pivot it to a column a sensor, "
                f"or --ignore {name}"
            )
