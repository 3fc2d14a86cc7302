"""scikit-learn's classifiers, on the same splits, with the same scaling and class weights."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import BernoulliRBM, MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from edge_orbm_bench.papers.datasets import Array, Split

SVM_ROWS = 8000  # its cost grows with the square of the rows


def _svm(split: Split, neurons: int) -> Any:
    few = split.shuffled(0)
    return SVC(class_weight="balanced").fit(few.train[:SVM_ROWS], few.train_labels[:SVM_ROWS])


def _mlp(split: Split, neurons: int) -> Any:
    rows = len(split.train)
    epochs = int(np.clip(500_000 // rows, 10, 200))
    model = MLPClassifier([neurons], alpha=100 / rows, max_iter=epochs, random_state=0)
    weights = compute_sample_weight("balanced", split.train_labels)
    return model.fit(split.train, split.train_labels, sample_weight=weights)


def _bernoulli_rbm(split: Split, neurons: int) -> Any:
    epochs = int(np.clip(50_000 // len(split.train), 1, 10))
    rbm = BernoulliRBM(neurons, learning_rate=0.05, n_iter=epochs, random_state=0)
    model = make_pipeline(rbm, StandardScaler(), LogisticRegression(class_weight="balanced"))
    return model.fit(split.train, split.train_labels)


BASELINES = {
    f"scikit-learn SVM, up to {SVM_ROWS:,} rows": _svm,
    "scikit-learn MLP": _mlp,
    "scikit-learn BernoulliRBM, logistic head": _bernoulli_rbm,
}


def predictions(name: str, split: Split, neurons: int) -> Array:
    """A baseline's labels for the test rows, with as many neurons as ours where it has any."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return BASELINES[name](split, neurons).predict(split.test)  # type: ignore[no-any-return]
