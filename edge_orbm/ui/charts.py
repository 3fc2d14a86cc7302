"""The geometry of the charts that the dashboard and the report share; parts.html draws it.

Points are evenly spaced whatever their times, so a night in the hangar takes no room.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_orbm.ui import words

Array = NDArray[np.float64]
Tick = tuple[float, str]  # where, in percent from the left or the top, and its label

GRID = 1000  # a path's coordinates run from 0 to this, both ways
TICK_SPACING = 0.16  # the least share of the height between two labels of a score
NARROWEST_BAND = 0.3  # percent, so that one row in a million still shows


@dataclass(frozen=True)
class Timeline:
    """Each point's time, or row number if not `timed`, and which points get each kind of shade."""

    time: Array
    shades: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    timed: bool = True

    def ticks(self) -> list[Tick]:
        last = len(self.time) - 1
        places = sorted({round(last * quarter / 4) for quarter in range(5)})
        days = {words.moment(time, "%F") for time in self.time[places]}
        span = np.ptp(self.time[places])
        pattern = "%H:%M:%S" if len(days) == 1 or span < words.DAY / 4 else "%d %b %H:%M"

        def label(time: float) -> str:
            return words.moment(time, pattern) if self.timed else f"row {time:,.0f}"

        return [(round(100 * at / max(last, 1), 1), label(self.time[at])) for at in places]

    def bands(self) -> list[tuple[str, float, float]]:
        """Each shaded stretch: its kind, and its left edge and width in percent."""
        step, bands = 100 / max(len(self.time) - 1, 1), []
        for kind, shaded in self.shades.items():
            for left, right in ((runs(shaded) - 0.5) * step).clip(0, 100).tolist():
                bands.append((kind, round(left, 2), round(max(right - left, NARROWEST_BAND), 2)))
        return bands


@dataclass(frozen=True)
class Chart:
    timeline: Timeline
    paths: dict[str, str]  # by kind of line
    levels: list[Tick]
    threshold: float | None = None  # percent from the top


def runs(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The start and end (exclusive) of each stretch of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def score_chart(timeline: Timeline, scores: ArrayLike) -> Chart:
    """On a scale that is logarithmic for large scores, so that the threshold stays in sight."""
    heights = np.log1p(_finite(scores))
    top = 1.05 * np.nanmax(heights, initial=math.log1p(2))
    marks = [0.0, 1.0]
    for mark in (first * 10.0**power for power in range(39) for first in (1, 2, 5)):
        if math.log1p(marks[-1]) + TICK_SPACING * top < math.log1p(mark) <= top:
            marks.append(mark)
    levels = [(_from_top(math.log1p(mark) / top), _short(mark)) for mark in marks]
    threshold = levels[1][0]
    if threshold > 100 * (1 - TICK_SPACING):
        del levels[0]
    return Chart(timeline, {"score": _path(heights / top)}, levels, threshold)


def line_chart(timeline: Timeline, **lines: ArrayLike) -> Chart:
    """Lines on one scale. A line has a value a point, or a lowest and a highest value a point."""
    curves = {kind: _finite(line) for kind, line in lines.items()}
    known = np.concatenate([curve[~np.isnan(curve)] for curve in curves.values()])
    marks = _round_marks(known.min(), known.max()) if len(known) else _round_marks(0, 1)
    low, span = marks[0], marks[-1] - marks[0]
    paths = {kind: _path((curve - low) / span) for kind, curve in curves.items()}
    digits = 3 + int(math.log10(max(abs(marks).max() / span, 1)))
    levels = [(_from_top((mark - low) / span), _short(mark, digits)) for mark in marks]
    return Chart(timeline, paths, levels)


def _round_marks(low: float, high: float) -> Array:
    """Up to six round, evenly spaced numbers that cover `low` to `high`."""
    if high - low <= 1e-7 * abs(high):
        margin = abs(high) / 10 or 1
        low, high = low - margin, high + margin
    unit = 10.0 ** math.floor(math.log10((high - low) / 4))
    step = next(unit * times for times in (1, 2, 5, 10, 20) if 4 * unit * times >= high - low)
    return np.arange(math.floor(low / step), math.ceil(high / step) + 1, dtype=np.float64) * step


def _short(mark: float, digits: int = 3) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e5) <= abs(mark) < 1000 * size:
            return words.number(mark / size, digits) + suffix
    return words.number(mark, digits)


def _finite(values: ArrayLike) -> Array:
    array = np.array(values, np.float64)  # None becomes NaN
    return np.where(np.isfinite(array), array, np.nan)


def _from_top(height: float) -> float:
    return round(100 * (1 - float(height)), 1)


def _path(heights: Array) -> str:
    """SVG path data for heights from 0 to 1, with a break at each NaN."""
    across = np.linspace(0, GRID, len(heights))
    if heights.ndim == 2:  # visit both extremes of a point, in the direction of the curve
        falling = np.diff(heights[:, 0], append=heights[-1, 0]) < 0
        heights, across = np.where(falling[:, None], heights[:, ::-1], heights), across.repeat(2)
    points = np.c_[across, GRID * (1 - heights.ravel())].round()
    strokes = []
    for start, end in runs(~np.isnan(points[:, 1])):
        stroke = points[start:end].astype(int)
        steps = np.diff(stroke, axis=0)
        moves = steps[steps.any(axis=1)].ravel().tolist() or [0, 0]  # a lone point is a dot
        strokes.append(f"M{stroke[0, 0]} {stroke[0, 1]}l{' '.join(map(str, moves))}")
    return "".join(strokes).replace(" -", "-")
