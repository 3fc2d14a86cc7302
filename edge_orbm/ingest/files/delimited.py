"""CSV and its kin. Polars parses a block of lines; the standard library takes irregular blocks."""

import io
from collections.abc import Collection, Iterator

import polars as pl

from edge_orbm.errors import InputError
from edge_orbm.ingest.files.cells import is_number
from edge_orbm.ingest.files.layout import find_layout, split
from edge_orbm.ingest.files.names import distinct
from edge_orbm.ingest.files.options import ReadOptions
from edge_orbm.ingest.files.tables import Table
from edge_orbm.ingest.files.text import Text, check_width, count

TOTALS = "totals?|sum"
STATISTICS = "average|avg|mean|median|min(imum)?|max(imum)?|std(ev)?|count"  # may also be labels


class Delimited(Table):
    def __init__(self, text: Text, options: ReadOptions) -> None:
        super().__init__(text.path, options)
        self._text = text
        self._layout = find_layout(text.head, options.separator)
        check_width(self._layout.header)
        self.columns = distinct(self._layout.header)
        start = "".join(text.head[self._layout.first_row :])
        self.sample = self._parse(start.encode(), self._layout.first_row, ())

    def frames(self, numeric: Collection[str]) -> Iterator[pl.DataFrame]:
        for line, block in self._text.blocks(self, self._layout.first_row):
            yield self._parse(block, line, numeric)

    def _parse(self, block: bytes, line: int, numeric: Collection[str]) -> pl.DataFrame:
        frame, end = None, block.rfind(b"\n") + 1
        if block[end:].count(b'"') % 2:  # the file stops inside quotes
            self.skip_line(line + count(block, b"\n") + 1)
            block = block[:end]
        if self._layout.separator != " ":
            if numeric:
                frame = self._read_regular(block, numeric)
            if frame is None:
                frame = self._read_regular(block, ())
        if frame is None:
            frame = self._read_ragged(block, line)
        if frame.dtypes[0] == pl.String:
            frame = self._without_headings(frame)
        self.numbers.find_mark(frame)
        return frame

    def _without_headings(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Leave out totals, and the header where it comes again, as in files that were joined."""
        names, first = list(self.columns.values()), frame.to_series(0)
        words = TOTALS if self._layout.starts_with_text else f"{TOTALS}|{STATISTICS}"
        drop = first.str.contains(rf"(?i)^\s*({words}):?\s*$").fill_null(False)
        if pl.Float64 not in frame.dtypes:  # a header's words would not have parsed as numbers
            for at in first.str.strip_chars("\ufeff ").is_in(names).arg_true():
                row = [(cell or "").strip("\ufeff ") for cell in frame.row(at)]
                if row == names:
                    drop[at] = True
                elif len(set(row) & set(filter(None, names))) > 1 and not any(map(is_number, row)):
                    raise InputError("its columns change part of the way down: split it there")
        return frame.filter(~drop) if drop.any() else frame

    def _read_regular(self, block: bytes, numeric: Collection[str]) -> pl.DataFrame | None:
        """None unless every line is a complete row, with numbers in the `numeric` columns."""
        separator = self._layout.separator
        schema = {name: pl.Float64 if name in numeric else pl.String for name in self.columns}
        comma = self.numbers.mark == "," and bool(numeric)
        if b'"' in block and b' "' in block:  # Polars would keep the quotes
            return None
        try:
            frame = pl.read_csv(
                block, has_header=False, separator=separator, schema=schema, decimal_comma=comma
            )
        except pl.exceptions.PolarsError:
            return None
        if comma and b"." in block:  # Polars would read 1.234 as a fraction, not as thousands
            text = frame.select(pl.col(pl.String).str.count_matches(".", literal=True).sum())
            if count(block, b".") != sum(column.item() for column in text):
                return None
        if not _is_empty(frame.to_series(-1)).any():
            return frame
        if count(block, separator.encode()) != frame.height * (frame.width - 1):
            return None  # Polars fills short lines up with nulls
        blank = _is_empty(frame.to_series(0))
        for column in frame:
            if not blank.any():
                return frame
            blank &= _is_empty(column)
        return frame.filter(~blank)

    def _read_ragged(self, block: bytes, line: int) -> pl.DataFrame:
        width, rows = len(self.columns), []
        text = block.decode(errors="replace").replace("\0", "").rstrip("\x1a")
        lines = io.StringIO(text, newline=None).readlines()
        unpaired = text.count('"') % 2
        for index, row in split(lines, self._layout.separator):
            if unpaired and any("\n" in cell for cell in row):
                raise InputError(f"line {line + index + 1} opens a quote that is never closed")
            if len(row) < self._layout.row_cells or "".join(row[width:]).strip():
                self.skip_line(line + index + 1)
            else:
                rows.append(row[:width] + [""] * (width - len(row)))
        return pl.DataFrame(rows, dict.fromkeys(self.columns, pl.String), orient="row")


def _is_empty(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column.str.strip_chars().fill_null("") == ""
    return column.is_null()
