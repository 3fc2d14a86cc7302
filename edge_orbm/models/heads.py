"""From an RBM's features to classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels.jit import Floats
from edge_orbm.kernels.least_squares import Doubles, add_samples
from edge_orbm.models import mlp
from edge_orbm.models.labels import Labels
from edge_orbm.models.least_squares import LeastSquares, sharpness
from edge_orbm.snapshot import Snapshot

RIDGE = 1e-3
_HEAD_START = 10  # rows credited to each class, so that a new one's first cannot swamp the rest


@dataclass(frozen=True)
class MLPHead:
    classes: Labels
    network: mlp.Perceptron

    def scores(self, features: Floats) -> Any:
        return self.network.scores(features)

    def to_snapshot(self) -> Snapshot:
        return Snapshot("mlp", {"classes": self.classes.tolist()}, self.network._asdict())

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        arrays = {name: array.copy() for name, array in snapshot.arrays.items()}
        return cls(np.array(snapshot.meta["classes"]), mlp.Perceptron(**arrays))


class RLSHead:
    """Weighted least squares on a constant and on the features, of which more may appear."""

    def __init__(self, max_features: int) -> None:
        self._fit = LeastSquares(np.zeros((max_features + 1, max_features + 1)))
        self._counts = np.zeros(0)

    @property
    def classes(self) -> Labels:
        return self._fit.classes

    def admit(self, labels: Labels) -> None:
        if len(places := self._fit.admit(labels)):
            self._counts = np.insert(self._counts, places, 0)

    def running_weights(self, labels: Labels) -> Doubles:
        """Weights that even out the classes, by their counts up to each row."""
        targets = self._fit.one_hot(labels)
        counts = self._counts + _HEAD_START + targets.cumsum(axis=0)
        return counts.max(axis=1) / (counts * targets).sum(axis=1)  # type: ignore[no-any-return]

    def learn(self, features: Floats, labels: Labels, weights: Doubles, forgetting: float) -> None:
        """Take in rows of admitted classes. Features that do not exist are NaN or left off."""
        targets = self._fit.one_hot(labels)
        self._counts += targets.sum(axis=0)
        samples = np.full((len(labels), self._fit.factor.shape[1]), np.nan)
        first = len(self.classes) + 1
        samples[:, : first - 1], samples[:, first - 1] = targets, 1
        samples[:, first : first + features.shape[1]] = features
        add_samples(self._fit.factor, samples, weights, forgetting, RIDGE)
        self._fit.solved = None

    def linear(self, features: int) -> tuple[Doubles, Doubles]:
        """The weights and biases that give the scores."""
        solution = self._fit.solution(features + 1) * sharpness(len(self.classes))
        return solution[1:], solution[0]

    def scores(self, features: Floats) -> NDArray[Any]:
        weights, bias = self.linear(features.shape[1])
        return features @ weights + bias

    def to_snapshot(self) -> Snapshot:
        arrays = {"factor": self._fit.factor, "counts": self._counts}
        return Snapshot("rls", {"classes": self.classes.tolist()}, arrays)

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        head = cls(0)
        head._fit = LeastSquares(snapshot.arrays["factor"], snapshot.meta["classes"])
        head._counts = snapshot.arrays["counts"].copy()
        return head


HEADS: dict[str, type[MLPHead | RLSHead]] = {"mlp": MLPHead, "rls": RLSHead}
