"""Wear: what a monitor that adapts would learn away, measured against the approved baseline.

A spell is a flight, or a day of a machine that never stops. Each channel's deviation in a spell is
the median of value less expected over an even sample of its rows. Healthy spells differ too, by
far more for the outside air than for the oil pressure, so a deviation is measured against how much
that channel's has changed from one spell to the next. Steady wear adds little to that.
"""

from bisect import bisect_right
from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import msgspec
import numpy as np

from edge_orbm.medians import median
from edge_orbm.verdict import Evidence
from edge_orbm.watch.deviation import Deviations, measure
from edge_orbm.watch.findings import Finding
from edge_orbm.watch.scorer import Reference
from edge_orbm.watch.strips import Strip, Thinned, Values

SAMPLE_ROWS = 256  # or fewer of a wide asset, which `Thinned` sees to
FEWEST_ROWS = 40
SHORTEST_SECONDS = 900.0  # a shorter spell runs on into the next
LONGEST_SECONDS = 86_400.0
SPELLS_KEPT = 32

PLAIN = 6.0  # spreads of the baseline; one spell this far off is wear
LASTING_SPELLS, LASTING = 3, 2.0  # and so are this many in succession, by this many jitters
GROWN = 1.5  # times its size when an alarm was raised
CLEAR_BELOW = 0.75  # of either, so that a warning does not come and go
USUAL_JITTER = 1 / 3  # in spreads, until spells have shown their own
LEAST_JITTER = 0.4  # of the rows' own scatter, within which a shift troubles nobody


class Worn(NamedTuple):
    evidence: Evidence  # the median reading, and what the baseline expects in its place
    since: float
    starts: list[float]  # of the latest spells, up to this one
    course: list[float]  # its deviation in each, in jitters, and positive in the present direction
    opening: float  # when the first tenth of this spell was over

    def is_more_than(self, alarm: Finding) -> bool:
        """Whether it is more than the fault of that alarm: it showed before, or has grown since."""
        if len(self.course) == 1:  # no earlier spell can tell, so only a plain step is ruled out
            sizes = [_size(each) for each in alarm.channels if each.name == self.evidence.name]
            is_steady = any(_size(self.evidence) <= GROWN * size for size in sizes)
            return alarm.raised <= self.opening or not is_steady
        during = max(0, bisect_right(self.starts, alarm.raised) - 1)
        before, after = self.course[:during], self.course[during + 1 :]
        has_grown = bool(after) and after[-1] > GROWN * max(after[0], self.course[during])
        return has_grown or (bool(before) and before[-1] > LASTING)


class Review(NamedTuple):
    """What a spell has shown, so far or in the end."""

    start: float
    channels: Sequence[str]
    deviation: Values  # in the sensors' units
    worn: list[Worn]  # worst first
    sound: set[str]  # the channels that are back at the baseline


class Wear(msgspec.Struct):
    sample: Thinned = msgspec.field(default_factory=Thinned)  # of the spell that is under way
    spells: Strip = msgspec.field(default_factory=Strip)  # when each began, and its deviations

    def rows_owed(self, period: float) -> int:
        """Until the next review. They come at doubling lengths, since a flight ends unannounced."""
        due, rows = 2 * _shortest(period), self.sample.offered
        while due <= rows:
            due *= 2
        return max(1, min(due, _longest(period)) - rows)

    def forget(self, columns: Sequence[int] | None = None) -> None:
        """The baseline has moved, for these channels or for all."""
        self.sample = Thinned()
        self.spells = Strip() if columns is None else self.spells.blanked(columns)

    def disregard(self, columns: Sequence[int], since: float) -> None:
        """These channels had a fault from that time on, which has now been mended."""
        self.sample.cells = self.sample.blanked(columns, since).cells
        self.spells = self.spells.blanked(columns, since)

    def lately(self) -> Values:
        return np.nan_to_num(self.spells.latest(LASTING_SPELLS).values)

    def can_end(self, period: float) -> bool:
        return self.sample.offered >= _shortest(period)

    def must_end(self, period: float) -> bool:
        return self.sample.offered >= _longest(period)

    def review(self, baseline: Reference, channels: Sequence[str], ends: bool) -> Review:
        start, spread = self.sample.time[0], baseline.spread
        earlier = self.spells.values.reshape(-1, len(channels))
        before, usual = earlier[1 - LASTING_SPELLS :], _usual_step(earlier, spread)

        def jitter_of(found: Deviations) -> Values:
            least = LEAST_JITTER * np.clip(found.scatter, spread / 2, spread)
            return np.asarray(np.fmax(usual, least), np.float32)

        def excess(found: Deviations) -> Values:
            """1 or more is wear."""
            size = abs(found.lasting) / (PLAIN * spread)
            if len(before) == LASTING_SPELLS - 1:
                least = (np.vstack([before, found.lasting]) * np.sign(found.lasting)).min(axis=0)
                size = np.fmax(size, least / (LASTING * jitter_of(found)))
            return np.nan_to_num(size)

        with np.errstate(all="ignore"):
            found = measure(baseline, self.sample.values, excess)
            sizes, jitter = excess(found), jitter_of(found)
        table, starts = np.vstack([earlier, found.median]), [*self.spells.time, start]
        worn, opening = [], self.sample.time[len(self.sample.time) // 10]
        for at in sorted(np.flatnonzero(sizes >= 1).tolist(), key=lambda at: -sizes[at]):
            value, deviation = float(found.value[at]), float(found.median[at])
            share = float(sizes[at] / sizes[sizes >= 1].sum())
            evidence = Evidence(channels[at], value, value - deviation, share, "fine")
            course = table[:, at] * np.sign(deviation) / jitter[at]
            spells = 1 + int(np.cumprod(course[-2::-1] > 1).sum()) if len(course) > 1 else 1
            worn.append(Worn(evidence, starts[-spells], starts, course.tolist(), opening))
        is_sound = abs(found.median) < np.minimum(LASTING * jitter, PLAIN * spread) * CLEAR_BELOW
        sound = {channels[at] for at in np.flatnonzero(is_sound & ends).tolist()}
        if ends:
            self.spells.add([start], found.median)
            self.spells, self.sample = self.spells.latest(SPELLS_KEPT), Thinned()
        return Review(start, channels, found.median, worn, sound)


def _size(evidence: Evidence) -> float:
    return abs(evidence.value - evidence.expected)


def _usual_step(spells: Values, spread: Values) -> Values:
    """How much each channel's deviation usually changes between two spells."""
    steps, usual = abs(np.diff(spells, axis=0)), USUAL_JITTER * spread
    steps = np.vstack([np.where(np.isnan(steps), usual, steps), usual, usual])
    return np.asarray(median(steps), np.float32)


def _shortest(period: float) -> int:
    return max(FEWEST_ROWS, ceil(SHORTEST_SECONDS / period))


def _longest(period: float) -> int:
    return max(FEWEST_ROWS, ceil(LONGEST_SECONDS / period))
