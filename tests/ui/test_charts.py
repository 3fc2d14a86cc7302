import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_orbm.ui import words
from edge_orbm.ui.charts import GRID, Timeline, line_chart, score_chart
from edge_orbm.ui.envelope import Envelope


def points(path):
    """The absolute points of each stroke of SVG path data."""
    strokes = [re.findall(r"-?\d+", stroke) for stroke in path.split("M")[1:]]
    return [np.array(stroke, int).reshape(-1, 2).cumsum(axis=0).tolist() for stroke in strokes]


@given(st.lists(st.integers(1, 300), min_size=1, max_size=12), st.integers(2, 41))
def test_an_envelope_holds_the_extremes_of_equal_stretches_however_rows_arrive(sizes, most):
    rows = np.random.default_rng(0).normal(size=(sum(sizes), 1))
    envelope = Envelope(1, most)
    for block in np.split(rows, np.cumsum(sizes)[:-1]):
        envelope.add(block)
    stretch = next(2**n for n in range(20) if most * 2**n >= len(rows))
    parts = [rows[at : at + stretch] for at in range(0, len(rows), stretch)]
    assert envelope.columns()[0].tolist() == [[part.min(), part.max()] for part in parts]


def test_an_envelope_passes_over_what_is_missing():
    envelope = Envelope(1, 2)
    envelope.add(np.array([[np.inf], [3], [np.nan], [np.nan]]))
    np.testing.assert_equal(envelope.columns()[0], [[3, 3], [np.nan, np.nan]])


@given(st.lists(st.floats(width=32) | st.none(), min_size=1, max_size=20))
def test_any_readings_are_drawn_inside_the_frame_with_distinct_labels(values):
    chart = line_chart(Timeline(np.arange(float(len(values)))), measured=values)
    drawn = [n for stroke in points(chart.paths["measured"]) for point in stroke for n in point]
    assert all(0 <= n <= GRID for n in drawn)
    assert bool(drawn) == any(value is not None and np.isfinite(value) for value in values)
    assert 2 <= len({label for _, label in chart.levels}) == len(chart.levels) <= 6


def test_a_line_lies_on_its_scale_and_breaks_where_a_reading_is_missing():
    chart = line_chart(Timeline(np.arange(5.0)), measured=[10, 20, None, 30, None])
    assert (chart.levels[0], chart.levels[-1]) == ((100, "10"), (0, "30"))
    assert points(chart.paths["measured"]) == [[[0, 1000], [250, 500]], [[750, 0], [750, 0]]]


@pytest.mark.parametrize("peak", [0.1, 3, 500, 1e9, 3e38])
def test_a_score_of_one_lies_on_the_threshold(peak):
    chart = score_chart(Timeline(np.arange(2.0)), [1, peak])
    [[one, highest]] = points(chart.paths["score"])
    assert one[1] / GRID * 100 == pytest.approx(chart.threshold, abs=0.1)
    assert (chart.threshold, "1") in chart.levels
    assert highest[1] >= 0


def test_one_point_in_alarm_among_many_still_has_a_band():
    [(kind, left, width)] = Timeline(np.arange(9001.0), {"alarm": np.arange(9001) == 4500}).bands()
    assert (kind, round(left)) == ("alarm", 50)
    assert width >= 0.3


@pytest.mark.parametrize(
    ("timeline", "last"),
    [
        (Timeline(np.array([1767258000.0, 1767258061])), "09:01:01"),
        (Timeline(np.array([1767258000.0, 1767358061])), "02 Jan 12:47"),
        (Timeline(np.array([0.0, 3725])), "1:02:05"),
        (Timeline(np.array([0.0, 3725]), timed=False), "row 3,725"),
        (Timeline(np.array([0.0, np.nan])), "—"),
    ],
)
def test_times_are_labelled_to_suit_their_span(timeline, last):
    assert timeline.ticks()[-1] == (100, last)


def test_words():
    shown = [words.number(n) for n in (1234.56, 100, -0.012345, 0, 3e-7, float("nan"))]
    assert shown == ["1,235", "100", "−0.01235", "0", "3e−07", "—"]
    assert words.reading(1013.26, 1013.31) == "1,013.26"
    assert [words.percent(n) for n in (0, 1e-6, 0.25, 0.99999, 1)] == [
        *("0%", "<0.1%", "25%", ">99.9%", "100%")
    ]
    assert [words.duration(n) for n in (0.25, 269, 7260, 200_000)] == [
        *("0.25 s", "4 min 29 s", "2 h 1 min", "2 d 7 h")
    ]
