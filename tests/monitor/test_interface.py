import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from edge_orbm import InputError, Monitor
from edge_orbm_bench.plant import Plant

PLANT = Plant(5)
HEALTHY, LATER = PLANT.rows(2000), PLANT.rows(600)
LATER[200:400, 1] += 30 * PLANT.noise[1]


def stored(monitor):
    return monitor.to_snapshot().to_bytes()


@pytest.fixture
def monitor():
    monitor = Monitor(PLANT.channels)
    monitor.learn_many(HEALTHY)
    return monitor


def test_every_way_in_gives_the_same_verdicts_and_the_same_model(monitor):
    looped, named, advanced = (copy.deepcopy(monitor) for _ in range(3))
    verdicts = monitor.update_many(LATER)
    for twin, rows in (
        (looped, LATER),
        (named, [dict(zip(PLANT.channels[::-1], row[::-1], strict=True)) for row in LATER]),
    ):
        singles = [twin.update(row) for row in rows]
        for field in ("score", "alarm", "top_channel"):
            assert_array_equal([getattr(v, field) for v in singles], getattr(verdicts, field))
    stops = [0]
    while stops[-1] < len(LATER):
        stops.append(stops[-1] + advanced.advance(LATER[stops[-1] :]))
    assert stops[1:-1] == list(np.flatnonzero(np.diff(verdicts.state)) + 2)
    assert stored(looped) == stored(named) == stored(advanced) == stored(monitor)


def test_learning_in_chunks_equals_learning_at_once(monitor):
    chunked = Monitor(PLANT.channels, learn_for=None)
    for chunk in np.array_split(HEALTHY, 7):
        chunked.update_many(chunk)
    chunked.finish_learning()
    assert_array_equal(chunked.score_many(LATER).score, monitor.score_many(LATER).score)


def test_a_frozen_monitor_is_independent_causal_and_never_learns(monitor):
    frozen = monitor.freeze()
    first = frozen.score_many(LATER).score
    monitor.learn_many(LATER)
    frozen.update_many(HEALTHY)
    assert_array_equal(frozen.score_many(LATER).score, first)
    assert_array_equal(frozen.score_many(LATER[:300]).score, first[:300])
    for learn in (frozen.accept, lambda: frozen.learn_many(HEALTHY)):
        with pytest.raises(InputError, match="frozen"):
            learn()


def test_too_few_rows_leave_it_learning():
    monitor = Monitor(PLANT.channels)
    monitor.learn_many(HEALTHY[:10])
    monitor.learn_many(np.full((100, 5), np.nan))
    assert monitor.state == "learning"
    with pytest.raises(InputError, match="learned 10 rows"):
        monitor.freeze()


@pytest.mark.parametrize(
    ("condition", "runs_at"),
    [
        ("a b > 0.1", [0.2]),
        ("a b>=0.1", [0.1, 0.2]),
        ("a b < 1e-1", [0]),
        (" a b <= +.1 ", [0, 0.1]),
        ("a b == 0.1", [0.1]),
        ("a b != 0.1", [0, 0.2]),
    ],
)
def test_conditions(condition, runs_at):
    monitor = Monitor(["a b"], running=condition)
    for value in (0, 0.1, 0.2):
        wanted = "learning" if value in runs_at else "off"
        assert [monitor.update([x]).state for x in (value, np.nan)] == [wanted, wanted]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"channels": []}, "one or more"),
        ({"channels": "rpm"}, "list"),
        ({"channels": ["a", "a"]}, "'a'"),
        ({"channels": [str(n) for n in range(5000)]}, "2,048"),
        ({"rule": "sgd"}, "rule"),
        ({"max_hidden": 0}, "max_hidden"),
        ({"learn_for": "24h"}, "learn_for"),
        ({"sensitivity": float("nan")}, "sensitivity"),
        ({"running": "rpm >"}, "such as"),
        ({"running": "rmp > 5"}, "'rmp'"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        Monitor(**{"channels": ["rpm"]} | options)


@pytest.mark.parametrize("row", [[1, 2, 3, 4, "x"], [1], 7, "12345", {"rpm": 1}, np.ones((5, 1))])
def test_a_bad_row_changes_nothing(monitor, row):
    before = stored(monitor)
    with pytest.raises(InputError):
        monitor.update(row)
    assert stored(monitor) == before
