"""Tables in text files: delimited, and JSON Lines. Either may be gzipped.

Polars parses a block of lines at a time. The standard library mends the blocks that it refuses.
"""

import gzip
import io
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

import charset_normalizer
import msgspec
import polars as pl

from edge_orbm.errors import InputError
from edge_orbm.ingest.files.layout import find_layout, split
from edge_orbm.ingest.files.names import distinct
from edge_orbm.ingest.files.options import ReadOptions
from edge_orbm.ingest.files.tables import SAMPLE_ROWS, Table, flatten

BLOCK = 4 << 20
MAX_LINE = 1 << 20
MAX_COLUMNS = 10_000

# Among all code pages, one ° in a file of numbers is taken for Chinese or Korean.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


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
        guess = charset_normalizer.from_bytes(start, cp_isolation=ENCODINGS).best()
        if guess is None:
            raise InputError("it is not text in UTF-8, UTF-16 or Windows-1252: give --encoding")
        return guess.encoding

    def blocks(self, table: Table, skip: int = 0) -> Iterator[tuple[int, bytes]]:
        """Whole lines in UTF-8 from line `skip` on, each block with the lines before it."""
        table.bad_lines = table.first_bad_line = 0
        size = self.path.stat().st_size
        with self._open() as (file, stream):
            text = io.TextIOWrapper(stream, self.encoding, "replace")
            for _ in range(skip):
                text.readline()
            while block := text.read(BLOCK).removeprefix("\ufeff"):
                rest = _check_length(text.readline(MAX_LINE))
                while '"' in block and (block.count('"') + rest.count('"')) % 2:
                    more = text.readline(MAX_LINE)  # a quoted cell goes on in the next line
                    rest += more
                    if not more or rest.count("\n") > 20:
                        break
                table.progress = file.tell() / size
                yield skip, (data := (block + rest).encode())
                skip += data.count(b"\n")


def _check_length(line: str) -> str:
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
        frame = None
        if self._layout.separator != " ":
            if numeric and self.numbers.mark != ",":
                frame = self._read_regular(block, numeric)
            if frame is None:
                frame = self._read_regular(block, ())
        if frame is None:
            frame = self._read_ragged(block, line)
        if frame.dtypes[0] == pl.String:
            name = pl.escape_regex(next(iter(self.columns)))
            summary = pl.first().str.contains(rf"(?i)^\s*({name}|totals?|sum|average):?\s*$")
            if (found := frame.select(summary).to_series()).any():
                frame = frame.filter(~found.fill_null(False))  # totals, or the header again
        self.numbers.find_mark(frame)
        return frame

    def _read_regular(self, block: bytes, numeric: Collection[str]) -> pl.DataFrame | None:
        """None unless every line is a complete row, with numbers in the `numeric` columns."""
        separator = self._layout.separator
        schema = {name: pl.Float64 if name in numeric else pl.String for name in self.columns}
        try:
            frame = pl.read_csv(block, has_header=False, separator=separator, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        if b' "' in block:  # Polars would keep the quotes
            return None
        if not _is_empty(frame.to_series(-1)).any():
            return frame
        if block.count(separator.encode()) != frame.height * (frame.width - 1):
            return None  # Polars fills short lines up with nulls
        blank = _is_empty(frame.to_series(0))
        for column in frame:
            if not blank.any():
                return frame
            blank &= _is_empty(column)
        return frame.filter(~blank)

    def _read_ragged(self, block: bytes, line: int) -> pl.DataFrame:
        width, rows = len(self.columns), []
        lines = io.StringIO(block.decode().replace("\0", "").rstrip("\x1a")).readlines()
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
            return flatten(pl.read_ndjson(block, infer_schema_length=None))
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
