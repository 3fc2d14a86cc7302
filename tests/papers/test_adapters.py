import pickle

import numpy as np
import pytest
from river import anomaly
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from edge_orbm import Monitor
from edge_orbm.adapters.river import MonitorDetector
from edge_orbm.adapters.sklearn import (
    OSELMClassifier,
    OSELMRegressor,
    RBMClassifier,
    RBMTransformer,
)


@pytest.mark.parametrize(
    "estimator",
    [
        RBMTransformer(),
        RBMTransformer("rls"),
        RBMTransformer(max_hidden=[8, 4]),
        RBMClassifier(),
        RBMClassifier(head="rls"),
        OSELMRegressor(),
        OSELMClassifier(),
    ],
    ids=repr,
)
def test_scikit_learn_accepts_the_estimator(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(RBMTransformer("rls"), LogisticRegression()),
        RBMClassifier(),
        OSELMClassifier(),
    ],
)
def test_estimators_classify_a_table_in_raw_units(estimator):
    assert cross_val_score(estimator, *load_wine(return_X_y=True), cv=3).mean() > 0.9


def test_the_river_detector_gives_the_monitors_scores_and_scoring_changes_nothing():
    rows = np.random.default_rng(0).normal([1350, 2400], [5, 20], (800, 2))
    rows[700:, 0] -= 80
    detector, scores = MonitorDetector(learn_for=500).clone(), []
    for egt, rpm in rows:
        detector.score_one({"rpm": 0, "egt": 0})
        scores.append(detector.score_one({"rpm": rpm, "egt": egt}))
        detector.learn_one({"rpm": rpm, "egt": egt})
    expected = Monitor(["egt", "rpm"], learn_for=500).update_many(rows).score
    np.testing.assert_array_equal(scores[1:], expected[1:])
    alarm = anomaly.ThresholdFilter(pickle.loads(pickle.dumps(detector)), threshold=1)
    assert alarm.classify(alarm.score_one({"rpm": 2400, "egt": 1270}))


def test_features_join_the_river_detector_only_while_it_learns():
    detector = MonitorDetector(learn_for=50)
    detector.learn_one({})
    for step in range(100):
        detector.learn_one(dict.fromkeys(range(1 + step // 30), np.sin(step)))
    assert detector.monitor.channels == ["0", "1"]
