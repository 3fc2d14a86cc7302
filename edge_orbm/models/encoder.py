"""What one RBM and a stack of them have in common: they learn features without labels."""

from abc import abstractmethod
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels import layer
from edge_orbm.kernels.jit import Floats
from edge_orbm.models import checks
from edge_orbm.models.base import Model
from edge_orbm.models.labels import as_labels


class Action(IntEnum):
    """What became of a sample."""

    IGNORE = layer.IGNORED
    ADAPT = layer.ADAPTED
    ADD = layer.ADDED


ACTIONS = tuple(Action)


class Learned(NamedTuple):
    """For each row, its `Action` and its reconstruction RMSE before it was learned."""

    actions: NDArray[np.int8]
    errors: Floats

    @classmethod
    def empty(cls, rows: int) -> Self:
        return cls(np.empty(rows, np.int8), np.empty(rows, np.float32))


def chunks(rows: int, width: int, multiple: int = 1) -> list[slice]:
    """Slices of so few rows of `width` values that temporary arrays stay small."""
    step = max(2**18 // max(width, 1) // multiple, 1) * multiple
    return [slice(start, start + step) for start in range(0, rows, step)]


class Encoder(Model):
    """The concrete methods check what users pass; the abstract ones take float32 rows."""

    n_visible: int
    max_hidden: int

    @property
    @abstractmethod
    def n_hidden(self) -> int:
        """The neurons that exist, and so the features that `transform` gives."""

    @property
    @abstractmethod
    def samples(self) -> int:
        """Rows taken in, ever."""

    @property
    def full(self) -> bool:
        return self.n_hidden == self.max_hidden

    @abstractmethod
    def learn_one(self, x: Any, label: Any = None) -> Action:
        """Learn from one row. A label only counts towards `neurons_per_class`."""

    def learn_many(self, X: Any, labels: Any = None, *, batch_size: int = 1) -> Learned:
        """A loop of `learn_one`; with a larger `batch_size`, one update for each batch."""
        return self.learn_checked(*self._checked(X, labels, batch_size), None)

    def fit(self, X: Any, labels: Any = None, *, epochs: int = 1, batch_size: int = 1) -> Self:
        """Go on learning, in passes over `X`. Each RLS pass starts from orthonormal weights."""
        checked = self._checked(X, labels, batch_size)
        for _ in range(checks.whole_number("epochs", epochs, 1, 10**9)):
            self.begin_epoch()
            self.learn_checked(*checked, None)
        return self

    def transform(self, X: Any) -> Floats:
        """The neurons' response to each row, or to one row."""
        rows, is_one = checks.as_row_or_rows(X, self.n_visible)
        features = self.encode(rows)
        return features[0] if is_one else features

    def reconstruct(self, X: Any) -> Floats:
        """Each row, or one row, as the neurons' response describes it. Fills in missing values."""
        features = self.transform(X)
        rows = self.decode(np.atleast_2d(features))
        return rows if features.ndim == 2 else rows[0]

    def describe(self) -> dict[str, Any]:
        return {
            "kind": type(self).__name__,
            "inputs": self.n_visible,
            "neurons": self.n_hidden,
            "max_neurons": self.max_hidden,
            "full": self.full,
            "samples": self.samples,
            "bytes": self.nbytes,
        }

    def _checked(self, X: Any, labels: Any, batch_size: int) -> tuple[Floats, Any, int]:
        rows = checks.as_rows(X, self.n_visible)
        self.check(rows)
        labels = None if labels is None else as_labels(labels, len(rows))
        return rows, labels, checks.whole_number("batch_size", batch_size, 1, 2**40)

    @abstractmethod
    def check(self, rows: Floats) -> None:
        """Raise `InputError` if a value is outside the range that the rule takes."""

    @abstractmethod
    def learn_checked(
        self, rows: Floats, labels: Any, batch_size: int, features: Floats | None
    ) -> Learned:
        """Learn, and fill `features[row, max_hidden]` with the response to each row as it came."""

    @abstractmethod
    def begin_epoch(self) -> None:
        """Get ready to see the same rows again."""

    @abstractmethod
    def encode(self, rows: Floats) -> Floats:
        """Rows to features."""

    @abstractmethod
    def decode(self, features: Floats) -> Floats:
        """Features to rows."""
