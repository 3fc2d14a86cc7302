"""A text file in blocks of whole lines, whatever its compression, encoding and line ends."""

import codecs
import gzip
import io
from collections.abc import Callable, Collection, Iterator, Sized
from contextlib import contextmanager
from pathlib import Path
from typing import IO, AnyStr, cast

import charset_normalizer
import numpy as np

from edge_orbm.errors import InputError
from edge_orbm.ingest.files.tables import SAMPLE_ROWS, Table

BLOCK = 8 << 20
MAX_LINE = 1 << 20
MAX_CELL_LINES = 20
MAX_COLUMNS = 10_000

# The first that fits is taken. Numbers give a free guess too little to go on: one ° reads as Big5.
ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]


class Text:
    """`head` is its first lines."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self.encoding = encoding or self._guess_encoding()
        with self._open() as (_, stream):
            text = io.TextIOWrapper(stream, self.encoding, "replace")
            self.head = [text.readline(MAX_LINE).removeprefix("\ufeff")]
            while self.head[-1] and len(self.head) < SAMPLE_ROWS:
                _check_length(self.head[-1])
                self.head.append(text.readline(MAX_LINE))
            if "".join(self.head).count('"') % 2:
                self.head += _rest_of_cell(lambda: text.readline(MAX_LINE), '"')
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
                block += lines.readline(MAX_LINE)
                _check_length(block[block.rfind(b"\n") + 1 :])
                if b"\0" in block:  # what a power cut leaves in a log
                    block = block.replace(b"\0", b"")
                if b'"' in block and count(block, b'"') % 2:
                    block += b"".join(_rest_of_cell(lambda: lines.readline(MAX_LINE), b'"'))
                table.progress = file.tell() / size
                yield skip, block
                skip += count(block, b"\n")


class _AsUtf8:
    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding, "replace")

    def read(self, size: int) -> bytes:
        return self._text.read(size).encode()

    def readline(self, size: int) -> bytes:
        return self._text.readline(size).encode()


def _rest_of_cell(readline: Callable[[], AnyStr], quote: AnyStr) -> Iterator[AnyStr]:
    """The further lines of a quoted cell that has line breaks."""
    for _ in range(MAX_CELL_LINES):
        yield (line := readline())
        if line.count(quote) % 2:
            return


def count(block: bytes, byte: bytes) -> int:
    """Several times as quick as `bytes.count`, and other threads run meanwhile."""
    codes, step = np.frombuffer(block, np.uint8), 1 << 20  # a step's work stays in the cache
    parts = (codes[at : at + step] for at in range(0, len(codes), step))
    return sum(int(np.count_nonzero(part == ord(byte))) for part in parts)


def _check_length(line: Sized) -> None:
    if len(line) >= MAX_LINE:
        raise InputError(f"it has a line of over {MAX_LINE:,} characters")


def check_width(columns: Collection[str]) -> None:
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"it has over {MAX_COLUMNS:,} columns")
