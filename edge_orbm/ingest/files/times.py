"""Which columns hold the time, and that time in Unix seconds."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edge_orbm.errors import InputError
from edge_orbm.ingest.clock import seconds_array
from edge_orbm.ingest.files.cells import MISSING, NO_CELLS, Numbers
from edge_orbm.ingest.files.names import fold

MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
YEAR = r"\d\d(?:\d\d)?"
EITHER_ORDER = rf"(\d\d?)[/-](\d\d?)[/-]{YEAR}"
# How a date looks -> its format, once every mark between its parts is a hyphen.
DATES = {
    r"\d{4}[-/.]\d\d?[-/.]\d\d?": "%Y-%m-%d",
    rf"\d\d?\.\d\d?\.{YEAR}": "%d-%m-%Y",
    rf"\d\d?[- /]{MONTH}[- /]{YEAR}": "%d-%B-%Y",
    rf"{MONTH} \d\d?,? \d{{4}}": "%B-%d-%Y",
    EITHER_ORDER: "",
}
DATE = "|".join(DATES).replace(r"(\d\d?)", r"\d\d?")
CLOCK = r"\d\d?:\d\d"
WEEKDAY = "(?:[A-Z][a-z]+,? )??"
STAMP = rf"^\s*(?:{WEEKDAY}(?:{DATE})|(?:\d+ days? |\d*){CLOCK})"
DURATION = r"^(?:(\d+) days? )?(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)$"
PACKED = r"(?:19|20)\d{6}([T_ ]?)\d{6}(Z?)"  # 20240131T120000
CLOCKS = [
    clock + zone
    for clock in ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p")
    for zone in ("", "%#z")
]

TIME_NAME = re.compile(
    r"@?(unix|epoch|utc|gps|lcl|local|elapsed|sample|log)?"
    r"(time(stamp)?|date(/?time)?|ts|t|epoch|elapsed|seconds|millis|zeit(stempel)?|datum)"
    r"[(\[]?(?P<unit>ns|us|μs|ms|s|sec|seconds|min|h|utc|unix|epoch)?[)\]]?"
)
UNITS = {"ns": 1e9, "us": 1e6, "μs": 1e6, "ms": 1e3, "millis": 1e3, "min": 1 / 60, "h": 1 / 3600}
SPREADSHEET_1970, SPREADSHEET_2100 = 25_569, 73_051  # in days


def _text(column: pl.Series) -> pl.Series:
    """Stripped, with null for missing."""
    cells = column.cast(pl.String).str.strip_chars()
    return cells.set(cells.is_in([*MISSING, "NA", "NaT", "NaN", "nan", "NULL"]), None)


def _shape(column: pl.Series) -> str | None:
    """Whether a column holds a "stamp", only a "date" or only a "clock"."""
    if column.dtype.is_numeric():
        return None
    cells = _text(column).drop_nulls() if column.dtype != pl.Duration else pl.Series(["0:00"])
    if cells.is_empty():  # a logger that has no clock yet
        return {"date": "date", "time": "clock"}.get(fold(column.name)[-4:])
    if 2 * cells.str.contains(STAMP).sum() <= len(cells):
        return None
    if not cells.str.contains(DATE).any():
        return "clock"
    return "stamp" if cells.str.contains(CLOCK).any() else "date"


def _rising(column: pl.Series) -> NDArray[np.float64]:
    """The column's numbers if they rise, else none."""
    values = _text(column).str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
    return values.to_numpy() if values.is_sorted() and values.n_unique() > 1 else np.empty(0)


def is_time_name(column: pl.Series) -> bool:
    name = fold(column.name)
    if name in ("t", "ts"):  # as often a temperature, as is t_min
        return column.name.islower() and (name == "ts" or _rising(column).size > 0)
    return bool(TIME_NAME.fullmatch(name)) and (name[1:] not in ("min", "h", "ms", "s", "us"))


def is_count(column: pl.Series) -> bool:
    """Whether a time column holds plain numbers, which are quicker to parse than text."""
    cells = column.cast(pl.String).drop_nulls()
    plain = cells.str.contains(r"^\s*-?\d+(\.\d+)?$") & ~cells.str.contains(f"^{PACKED}$")
    return not cells.is_empty() and plain.all()


def find_time(sample: pl.DataFrame, chosen: str | None) -> list[str]:
    """The time's columns among `sample`'s: one, or a date, a clock and perhaps a UTC offset."""
    if not sample.width:
        return []
    named = [column.name for column in sample if is_time_name(column)]
    stamped = sample.head(20).select(pl.col(pl.String).str.contains(STAMP).any())
    likely = {*named, chosen, *(c.name for c in stamped if c.any())}
    shapes = {c.name: _shape(c) for c in sample if c.name in likely or c.dtype.is_temporal()}
    found = [name for name, shape in shapes.items() if shape or name in named]
    coarse = {n for n in found if shapes[n] == "date" or (not shapes[n] and fold(n)[-4:] == "date")}
    found.sort(key=lambda name: (name not in named, name in coarse))
    main = chosen or next(iter(found), None)
    if main is None:
        first = _rising(sample.to_series(0))
        is_epoch = first.size and re.fullmatch(r"1[2-9]\d{8}(\d{3}){0,3}", f"{first[0]:.0f}")
        return sample.columns[:1] if is_epoch else []
    parts = {shapes[name]: name for name in reversed([main, *found])}
    if shapes[main] in ("date", "clock") and "date" in parts and "clock" in parts:
        offset = [name for name in sample.columns if fold(name) in ("utcofst", "utcoffset")]
        return [parts["date"], parts["clock"], *offset]
    return [main]


def find_date_order(columns: Iterable[pl.Series]) -> str:
    """Whether dates like 01/02/2024 are "day-first", as shown by the first day over 12."""
    example = None
    for column in columns:
        cells = _text(column)
        cells = cells.filter(cells.str.contains(f"^{EITHER_ORDER}"))
        first, second = (cells.str.extract(EITHER_ORDER, n).cast(pl.Int32) for n in (1, 2))
        if (first > 12).any() != (second > 12).any():
            return "day-first" if (first > 12).any() else "month-first"
        if example is None and (first != second).any():
            example = f"{cells.filter(first != second)[0]!r} in column {column.name}"
    if example:
        raise InputError(
            f"{example} may have the day or the month first: "
            "give --dates day-first or --dates month-first"
        )
    return "day-first"


class Timeline:
    """Reads the time of one file. A time with no zone is taken as UTC."""

    def __init__(self, columns: Sequence[str], numbers: Numbers, order: Callable[[], str]) -> None:
        self._columns = columns
        self._numbers = numbers
        self._order = order
        self._in_days: bool | None = None

    def read(self, frame: pl.DataFrame) -> tuple[NDArray[np.float64], pl.Series]:
        """Seconds for each row, NaN where there are none, and the cells that made no sense."""
        column = frame[self._columns[0]]
        if len(self._columns) > 1:
            date, clock, *offset = (_text(frame[name]) for name in self._columns)
            column = date + " " + clock + (offset[0].fill_null("") if offset else "")
        elif column.dtype in (pl.Datetime, pl.Date):
            return _seconds(column.dt.epoch("us")), NO_CELLS
        elif column.dtype == pl.Duration:
            return _seconds(column.dt.total_microseconds()), NO_CELLS
        if column.dtype == pl.String and not (micros := _from_iso(column)).has_nulls():
            return _seconds(micros), NO_CELLS
        if column.dtype.is_numeric() or not column.cast(pl.String).str.contains(STAMP).any():
            counts, stray = self._numbers.read(column)
            return self._from_counts(counts.to_numpy(), column.name), stray
        cells = _text(column)
        micros = self._from_text(cells)
        return _seconds(micros), cells.filter(micros.is_null()).drop_nulls()

    def _from_counts(self, counts: NDArray[np.float64], name: str) -> NDArray[np.float64]:
        counts = np.where(np.isfinite(counts), counts, np.nan)
        known = counts[~np.isnan(counts)]
        if self._in_days is None and known.size:
            is_fine = known.size > 1 and 0 < np.median(np.diff(known)) < 0.0009
            in_range = SPREADSHEET_1970 < known[0] < SPREADSHEET_2100
            self._in_days = bool(in_range and (is_fine or "dat" in fold(name)))
        if self._in_days:
            return np.round((counts - SPREADSHEET_1970) * 86_400, 3)
        spelt = TIME_NAME.fullmatch(fold(name))
        per_second = UNITS.get(spelt["unit"] or spelt[0]) if spelt else None
        return counts / per_second if per_second else seconds_array(counts)

    def _from_text(self, cells: pl.Series) -> pl.Series:
        parts = cells.str.extract_groups(rf"^(?:{WEEKDAY}({DATE}))?[T, ]*(.*)$").struct
        date = parts[0].fill_null("1970-01-01")
        clock = parts[1].str.replace_all(r"\s", "").str.replace(",", ".").replace("", "00:00")
        clock = clock.str.replace(r"(?i)([ap])\.m\.", "${1}m")
        clock = clock.str.replace(r"([-+]\d\d:?\d\d)(?:[A-Z]+|\[.+\])$", "$1")  # its zone's name
        clock = clock.str.replace("(UTC|GMT)$", "Z").str.replace("UTC|GMT", "")
        days = date.replace_strict({text: self._iso_date(text) for text in date.unique()})
        micros = _parse(days + clock, [f"%F {spelling}" for spelling in CLOCKS])
        if micros.has_nulls():
            return micros.zip_with(micros.is_not_null(), _from_duration(cells))
        return micros

    def _iso_date(self, text: str) -> str:
        spelling = next(spelling for look, spelling in DATES.items() if re.fullmatch(look, text))
        spelling = spelling or ("%d-%m-%Y" if self._order() == "day-first" else "%m-%d-%Y")
        if spelling.endswith("%Y") and not text[-4:].isdecimal():
            spelling = spelling.replace("%Y", "%y")
        day = pl.Series([re.sub(r"\W+", "-", text)]).str.to_date(spelling, strict=False)
        return f"{day[0]} "


def _from_duration(cells: pl.Series) -> pl.Series:
    """Times that no clock shows: 25:00:00, 59:58.5 or 2 days 01:00:00."""
    parts = cells.str.extract_groups(DURATION).struct.unnest().cast(pl.Float64)
    days, hours, minutes, seconds = parts.get_columns()
    total = ((days.fill_null(0) * 24 + hours.fill_null(0)) * 60 + minutes) * 60 + seconds
    return (total * 1e6).round().cast(pl.Int64, strict=False)


def _from_iso(cells: pl.Series) -> pl.Series:
    """The quick way for most files, which spell every time alike, as ISO 8601 does."""
    first = re.fullmatch(r"\d{4}-\d\d-\d\d([T ])[\d:]{8}(\.\d+)?(.*)", cells[0] or "")
    if packed := re.fullmatch(PACKED, cells[0] or ""):
        return _parse(cells, [f"%Y%m%d{packed[1]}%H%M%S{packed[2]}"])
    if not first:
        return pl.Series([None])
    zone = first[3] if first[3] in ("", "Z") else "%#z"
    return _parse(cells, [f"%Y-%m-%d{first[1]}%H:%M:%S{'%.f' if first[2] else ''}{zone}"])


def _parse(cells: pl.Series, formats: Sequence[str]) -> pl.Series:
    """Microseconds by the first of `formats` that fits each cell."""
    parsed = cells.str.to_datetime(
        formats[0], time_unit="us", time_zone="UTC", strict=False, cache=False
    )
    micros = parsed.dt.epoch("us")
    left = micros.is_null() & cells.is_not_null()
    if formats[1:] and left.any():
        return micros.scatter(left.arg_true(), _parse(cells.filter(left), formats[1:]))
    return micros


def _seconds(micros: pl.Series) -> NDArray[np.float64]:
    return np.asarray(micros.cast(pl.Float64).to_numpy() / 1e6)
