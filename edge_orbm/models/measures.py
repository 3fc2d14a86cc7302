"""The measures of Savitha, Ambikapathi and Rajaraman, as fractions rather than percentages."""

from typing import Any, NamedTuple

import numpy as np

from edge_orbm.errors import InputError
from edge_orbm.models.labels import as_labels, merged


class Measures(NamedTuple):
    overall: float  # efficiency: the share of rows that are right
    average: float  # efficiency: the mean, over classes, of the share that are right
    tpr: float
    tnr: float
    gmean: float  # of TPR and TNR; with more than two classes, of each class's share


def measure(true: Any, predicted: Any, positive: Any = None) -> Measures:
    """Compare labels. TPR and TNR set `positive`, by default the last class, against the rest."""
    true = as_labels(true, np.size(true))
    predicted = as_labels(predicted, len(true))
    classes, index, counts = np.unique(true, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        raise InputError("the true labels must have at least two classes")
    merged(classes, predicted)  # refuses text against numbers, which would all count as wrong
    if positive is None:
        positive = classes[-1]
    elif positive not in classes.tolist():
        raise InputError(f"the positive class {positive!r} is not among the true labels")
    right = true == predicted
    shares = np.bincount(index, right) / counts
    return Measures(
        overall=float(right.mean()),
        average=float(shares.mean()),
        tpr=float(right[true == positive].mean()),
        tnr=float((predicted[true != positive] != positive).mean()),
        gmean=float((shares ** (1 / len(shares))).prod()),
    )


def imbalance_factor(labels: Any) -> float:
    """0 when the classes are equally common, and near 1 when one of them is rare."""
    counts = np.unique_counts(as_labels(labels, np.size(labels))).counts
    if not len(counts):
        raise InputError("there are no labels")
    return float(1 - counts.min() / counts.mean())
