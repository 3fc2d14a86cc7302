"""The output layer of the OS-ELM and of the classifier's RLS head."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels.least_squares import Doubles, solve
from edge_orbm.models.labels import Labels, merged


class LeastSquares:
    """Owns the factor that `kernels.least_squares` describes. Each class is one target."""

    def __init__(self, factor: Doubles, classes: Any = ()) -> None:
        self.factor, self.classes = factor.copy(), np.array(classes)
        self.solved: Doubles | None = None  # whoever changes the factor clears this

    @property
    def targets(self) -> int:
        return int(self.factor.shape[1]) - len(self.factor)

    def admit(self, labels: Labels) -> NDArray[np.intp]:
        """Give each new class a target, which was 0 until now. Returns where they went in."""
        if set(self.classes.tolist()).issuperset(labels.tolist()):
            return np.empty(0, np.intp)
        classes = merged(self.classes, labels)
        known = self.classes.astype(classes.dtype)
        places = np.searchsorted(known, np.setdiff1d(classes, known))
        self.factor = np.ascontiguousarray(np.insert(self.factor, places, 0, axis=1))
        self.classes, self.solved = classes, None
        return places

    def one_hot(self, labels: Labels) -> Doubles:
        return np.equal.outer(labels, self.classes).astype(np.float64)  # type: ignore[no-any-return]

    def solution(self, features: int) -> Doubles:
        """The weights of the first `features` features, as [feature, target]."""
        if self.solved is None or len(self.solved) != features:
            solved = np.empty((features, self.targets))
            solve(self.factor, solved)
            self.solved = solved
        return self.solved


def sharpness(classes: int) -> float:
    """What to multiply fitted one-hot targets by, for their softmax to resemble probabilities."""
    return 2 * float(np.log2(max(classes, 2)))


def softmax(scores: NDArray[Any]) -> NDArray[Any]:
    chances: NDArray[Any] = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -40))
    chances /= chances.sum(axis=-1, keepdims=True)
    return chances
