"""Cells to numbers: words for missing, booleans, and the decimal mark."""

import math
import re
import unicodedata

import polars as pl

from edge_orbm.errors import InputError

MISSING = frozenset(("", "-", "--", "---", "?", ".", "na", "n/a", "#n/a", "<na>", "null", "none"))
BOOLEANS = {"true": 1.0, "on": 1.0, "yes": 1.0, "false": 0.0, "off": 0.0, "no": 0.0}

# A number under each decimal mark, with or without marks between thousands.
SPELLINGS = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d?\d?([{other} ']\d\d\d)+)([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, other in (".,", ",.")
}
NEGATIVE = re.compile(r"\((.+)\)|(.+)-")


def _tidy(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).lower().replace("−", "-").strip().rstrip("% ")
    negative = NEGATIVE.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative and text not in MISSING else text


def _readings(text: str) -> dict[str, float]:
    """The number that `text` is under each decimal mark that makes it one."""
    if not any(map(str.isdecimal, text)):
        return {}
    return {
        mark: float(re.sub(rf"[^-+\de{mark}]", "", text).replace(",", "."))
        for mark, spelling in SPELLINGS.items()
        if spelling.fullmatch(text) and re.match(r"[-+]?[.,]?\d", text)
    }


def is_number(cell: str) -> bool:
    text = _tidy(cell)
    return text in BOOLEANS or bool(_readings(text))


class Numbers:
    """Reads the columns of one file, which has one decimal mark."""

    def __init__(self, mark: str | None) -> None:
        self.mark = mark

    def find_mark(self, frame: pl.DataFrame) -> None:
        """Settle the mark by the cells that can be read only one way: 1,5 but not 1,500."""
        text = frame.select(pl.col(pl.String))
        if self.mark or not text.width:
            return
        cells = pl.concat(text.get_columns())
        marked = cells.filter(cells.str.contains(r"^[^:/a-df-zA-DF-Z]*\d[.,]\d[^:/]*$"))
        undecided = marked.str.contains(r"^\s*[-+]?[1-9]\d?\d?[.,]\d\d\d\s*$")
        readings = (_readings(_tidy(cell)) for cell in marked.filter(~undecided).head(100))
        votes = [mark for reading in readings if len(reading) == 1 for mark in reading]
        if votes:
            self.mark = max(".,", key=votes.count)

    def read(self, column: pl.Series) -> tuple[pl.Series, pl.Series]:
        """`column` as floats, and those of its cells that are neither a number nor missing."""
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            return column.cast(pl.Float64), pl.Series(dtype=pl.String)
        cells = column.cast(pl.String).str.strip_chars()
        plain = cells
        if self.mark == ",":  # a cell with a point in it gets the closer look below
            plain = cells.str.replace_all(".", " ", literal=True).str.replace(",", ".")
        numbers = plain.cast(pl.Float64, strict=False)
        odd = numbers.is_null() & (cells != "").fill_null(False)
        if not odd.any():
            return numbers, cells.clear()
        words = cells.filter(odd)
        meanings = {word: self._meaning(word, column.name) for word in words.unique()}
        meant = words.replace_strict(meanings, return_dtype=pl.Float64)
        return numbers.scatter(odd.arg_true(), meant), words.filter(meant.is_null())

    def _meaning(self, cell: str, column: str) -> float | None:
        text = _tidy(cell)
        if text in MISSING:
            return math.nan
        readings = _readings(text)
        if len(set(readings.values())) < 2:
            return next(iter(readings.values()), BOOLEANS.get(text))
        if self.mark is None and "," in text:
            raise InputError(
                f"{cell!r} in column {column} may be {readings[',']:g} or {readings['.']:g}: "
                "give the decimal mark with --decimal , or --decimal ."
            )
        return readings[self.mark or "."]
