"""Floors under the figures of `edge-orbm bench detection`, so that no change lowers them unseen."""

import pytest

from edge_orbm_bench.detection.detectors import scorer_of, taught
from edge_orbm_bench.detection.judge import judge, mean_of
from edge_orbm_bench.detection.tasks import TASKS

# Rounding on another processor can make the regimes fall differently, so each floor leaves room.
LEAST_CAUGHT = {"skab": 0.66, "tep": 0.82, "cmapss": 0.89, "flights": 0.74, "batadal": 0.7}


def test_one_set_of_defaults_holds_on_thirteen_machines(data):
    results = {"frozen": {}, "live": {}, "attended": {}}
    for name, task in TASKS.items():
        cases = list(task(data))
        monitors = {id(case.healthy): taught(case.healthy, case.period) for case in cases}
        for mode, figures in results.items():

            def detector(healthy, _, monitors=monitors, mode=mode):
                return scorer_of(monitors[id(healthy)], mode)

            figures[name] = judge(detector, cases)
    frozen, live, attended = (mean_of(list(figures.values())) for figures in results.values())
    for name, least in LEAST_CAUGHT.items():
        assert results["frozen"][name]["caught"] >= least, name
    assert frozen["caught"] >= 0.68
    assert frozen["blame"] >= 0.95
    assert (live["found"] >= 0.7, live["far"] <= 0.11, live["false/10k"] <= 4) == (True,) * 3, live
    assert (attended["found"] >= 0.73, attended["false/10k"] <= 4.5) == (True, True), attended


@pytest.mark.parametrize("name", ["batadal", "tep", "jpi", "turbine"])
def test_it_hardly_alarms_on_the_rows_that_it_learned(data, name):
    for case in TASKS[name](data):
        monitor = taught(case.healthy, case.period)
        alarms = sum(monitor.score_many(rows).alarm.sum() for rows in case.healthy)
        assert alarms < 0.03 * monitor.learned
