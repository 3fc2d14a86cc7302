import pytest
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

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
