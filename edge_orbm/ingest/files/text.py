"""Tables in text files: delimited, and JSON Lines. Either may be gzipped.

Polars parses a block of lines at a time. The standard library mends the blocks that it refuses.
"""

import codecs
import gzip
import io
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, AnyStr, cast

import charset_normalizer
import msgspec
import numpy as np
import polars as pl

from edge_orbm.errors import InputError
from edge_orbm.ingest.files.cells import is_number
from edge_orbm.ingest.files.layout import find_layout, split
from edge_orbm.ingest.files.names import distinct
from edge_orbm.ingest.files.options import ReadOptions
from edge_orbm.ingest.files.tables import SAMPLE_ROWS, Table, flatten

BLOCK = 4 << 20
MAX_LINE = 1 << 20
MAX_CELL_LINES = 20
MAX_COLUMNS = 10_000

# The first that fits is taken. Numbers give a free guess too little to go on: one ° reads as Big5.
ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]


class Text:
    """A file's lines, whatever its compression, encoding and line ends."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self.encoding = encoding or self._guess_encoding()
        with self._open() as (_, stream):
            text = io.TextIOWrapper(stream, self.encoding, "replace")
            self.head = [text.readline(MAX_LINE).removeprefix("\ufeff")]
            while self.head[-1] and len(self.head) < SAMPLE_ROWS:
                _check_length(self.head[-1])
                self.head.append(text.readline(MAX_LINE))
            self._is_plain = self.encoding == "utf_8" and text.newlines in ("\n", "\r\n")

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with self.path.open("rb") as file:
            zipped = file.peek(2)[:2] == b"\x1f\x8b"
            yield file, cast(IO[bytes], gzip.GzipFile(fileobj=file)) if zipped else file

    def _guess_encoding(self) -> str:
        with self._open() as (_, stream):
            start = stream.read(1 << 16)
        if len(start) == 1 << 16 and (end := start.rfind(b"\n") // 4 * 4) > 0:
            start = start[:end].rstrip(bytes(range(128, 256)))  # no half characters
        fitting = charset_normalizer.from_bytes(start, cp_isolation=ENCODINGS, threshold=1)
        if not fitting:
            raise InputError("it is not text in UTF-8, UTF-16 or Windows-1252: give --encoding")
        return min((fit.encoding for fit in fitting), key=ENCODINGS.index)

    def blocks(self, table: Table, skip: int = 0) -> Iterator[tuple[int, bytes]]:
        """Whole lines in UTF-8 from line `skip` on, each block with the lines before it."""
        table.bad_lines = table.first_bad_line = 0
        size = self.path.stat().st_size
        with self._open() as (file, stream):
            lines = stream if self._is_plain else _AsUtf8(stream, self.encoding)
            for _ in range(skip):
                lines.readline(4 * MAX_LINE)
            while block := lines.read(BLOCK).removeprefix(codecs.BOM_UTF8):
                block += _check_length(lines.readline(MAX_LINE))
                if b'"' in block and _count(block, b'"') % 2:  # a quoted cell has a line break
                    for _ in range(MAX_CELL_LINES):
                        block += (line := lines.readline(MAX_LINE))
                        if line.count(b'"') % 2:
                            break
                table.progress = file.tell() / size
                yield skip, block
                skip += _count(block, b"\n")


class _AsUtf8:
    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding, "replace")

    def read(self, size: int) -> bytes:
        return self._text.read(size).encode()

    def readline(self, size: int) -> bytes:
        return self._text.readline(size).encode()


def _count(block: bytes, byte: bytes) -> int:
    """Several times as quick as `bytes.count`, and other threads run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(byte)))


def _check_length(line: AnyStr) -> AnyStr:
    if len(line) >= MAX_LINE:
        raise InputError(f"it has a line of over {MAX_LINE:,} characters")
    return line


def _check_width(columns: Collection[str]) -> None:
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"it has over {MAX_COLUMNS:,} columns")


def _is_empty(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column.str.strip_chars().fill_null("") == ""
    return column.is_null()


def open_text(path: Path, options: ReadOptions) -> Table:
    text = Text(path, options.encoding)
    start = "".join(text.head[:5])
    if re.match(r"\s*\[\s*[\[{]", start):
        raise InputError("it is one JSON array: save it as JSON Lines, one object a line")
    is_json = re.search(r'^\s*\{\s*"', start, re.MULTILINE)
    return (JsonLines if is_json else Delimited)(text, options)


class Delimited(Table):
    def __init__(self, text: Text, options: ReadOptions) -> None:
        super().__init__(text.path, options)
        self._text = text
        self._layout = find_layout(text.head, options.separator)
        _check_width(self._layout.header)
        self.columns = distinct(self._layout.header)
        self.sample = self._parse("".join(text.head[self._layout.first_row :]).encode(), 0, ())

    def frames(self, numeric: Collection[str]) -> Iterator[pl.DataFrame]:
        for line, block in self._text.blocks(self, self._layout.first_row):
            yield self._parse(block, line, numeric)

    def _parse(self, block: bytes, line: int, numeric: Collection[str]) -> pl.DataFrame:
        frame, end = None, block.rfind(b"\n") + 1
        if block[end:].count(b'"') % 2:  # the file stops inside quotes
            self.skip_line(line + _count(block, b"\n") + 1)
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
        drop = first.str.contains(r"(?i)^\s*(totals?|sum|average):?\s*$").fill_null(False)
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
            if _count(block, b".") != sum(column.item() for column in text):
                return None
        if not _is_empty(frame.to_series(-1)).any():
            return frame
        if _count(block, separator.encode()) != frame.height * (frame.width - 1):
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
        for index, row in split(lines, self._layout.separator):
            if len(row) < self._layout.row_cells or "".join(row[width:]).strip():
                self.skip_line(line + index + 1)
            else:
                rows.append(row[:width] + [""] * (width - len(row)))
        return pl.DataFrame(rows, dict.fromkeys(self.columns, pl.String), orient="row")


class JsonLines(Table):
    def __init__(self, text: Text, options: ReadOptions) -> None:
        super().__init__(text.path, options)
        self._text = text
        self._schemas: dict[int, pl.Schema] = {}  # of each block: slow to find, so found once
        self.columns = {}
        for line, block in text.blocks(self):  # a key may first appear on any line
            frame = self._parse(block, line)
            if not line:
                sample = frame.head(SAMPLE_ROWS)
            self.columns |= {name: name for name in frame.columns}
            _check_width(self.columns)
        if not self.columns:
            raise InputError("none of its lines is a whole JSON object: save it as JSON Lines")
        self.sample = self._widen(sample)

    def frames(self, numeric: Collection[str]) -> Iterator[pl.DataFrame]:
        for line, block in self._text.blocks(self):
            yield self._widen(self._parse(block, line))

    def _widen(self, frame: pl.DataFrame) -> pl.DataFrame:
        absent = self.columns.keys() - frame.columns
        return frame.with_columns(pl.lit(None).alias(name) for name in absent)

    def _parse(self, block: bytes, line: int) -> pl.DataFrame:
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_ndjson(block, schema=self._schemas.get(line), infer_schema_length=None)
            self._schemas[line] = frame.schema
            return flatten(frame)
        mended = []
        for number, text in enumerate(block.split(b"\n"), line + 1):
            try:
                mended.append(msgspec.json.encode({**json.loads(text)}))  # NaN becomes null
            except (ValueError, TypeError, RecursionError):
                if text.strip():
                    self.skip_line(number)
        if not mended:
            return pl.DataFrame()
        return flatten(pl.read_ndjson(b"\n".join(mended), infer_schema_length=None))
