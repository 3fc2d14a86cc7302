"""Classes from the features of an RBM or a stack."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edge_orbm.errors import InputError
from edge_orbm.kernels.jit import Floats
from edge_orbm.models import checks, mlp
from edge_orbm.models.base import Model
from edge_orbm.models.encoder import Encoder, chunks
from edge_orbm.models.heads import HEADS, MLPHead, RLSHead
from edge_orbm.models.labels import Labels, as_labels, merged
from edge_orbm.models.least_squares import softmax
from edge_orbm.models.loading import restore
from edge_orbm.models.rbm import DEFAULT_MAX_HIDDEN, OnlineRBM
from edge_orbm.models.scaler import fit_ramps, scaled
from edge_orbm.snapshot import Snapshot

_OPTIONS = ("head", "channels", "scale", "balanced", "units", "epochs", "forgetting", "seed")


class Classifier(Model):
    """A head on `rbm`, which it uses as it is and does not copy.

    head: "mlp", a sigmoid perceptron of `units` trained by `fit` for `epochs`; or "rls", a linear
        head that can also learn online, keeping the share `forgetting` of its past at each sample.
    channels: the inputs' names, by which mappings and data frames are read.
    scale: take inputs in any units. The first `fit` learns how to bring them into [0, 1].
    balanced: every class counts equally, however rare it is.

    >>> rows, labels = [[900, 61], [950, 64], [2400, 88], [2450, 85]], ["idle", "idle", "on", "on"]
    >>> classifier = Classifier.for_table(["rpm", "oil"]).fit(rows, labels)
    >>> str(classifier.predict({"rpm": 2300, "oil": 80}))
    'on'
    """

    def __init__(
        self,
        rbm: Encoder,
        head: str = "mlp",
        *,
        channels: Any = None,
        scale: bool = False,
        balanced: bool = True,
        units: int = 256,
        epochs: int = 10,
        forgetting: float = 0.9999,
        seed: int = 0,
    ) -> None:
        if not isinstance(rbm, Encoder):
            raise InputError(
                f"a classifier needs an OnlineRBM or a Stack, not {type(rbm).__name__}"
            )
        self.rbm, self.head = rbm, checks.choice("head", head, list(HEADS))
        self.channels = None if channels is None else checks.channel_names(channels)
        if self.channels and len(self.channels) != rbm.n_visible:
            raise InputError(f"there are {len(self.channels)} channels for {rbm.n_visible} inputs")
        self.scale, self.balanced = bool(scale), bool(balanced)
        self.units = checks.whole_number("units", units, 1, 2**13)
        self.epochs = checks.whole_number("epochs", epochs, 1, 10**6)
        self.forgetting = checks.number("forgetting", forgetting, 0.5, 1)
        self.seed = checks.whole_number("seed", seed, 0, 2**53)
        self.ramps: Floats | None = None
        self._head: MLPHead | RLSHead | None = RLSHead(rbm.max_hidden) if head == "rls" else None
        self._fitted_at = 0  # the RBM's count of samples

    @classmethod
    def for_table(cls, channels: Any, head: str = "mlp", *, seed: int = 0, **options: Any) -> Self:
        """A classifier for named columns in their own units, with a compact CD layer."""
        names = checks.channel_names(channels)
        # Enough to span the columns, and no more than the paper has on its tables.
        neurons = min(max(2 * len(names) - 7, 12), DEFAULT_MAX_HIDDEN)
        rbm = OnlineRBM(len(names), max_hidden=neurons, novelty=0.1, seed=seed)
        return cls(rbm, head, channels=names, scale=True, seed=seed, **options)

    @property
    def classes_(self) -> Labels:
        """Sorted, and in the order of `predict_proba`'s columns."""
        return self._head.classes if self._head else np.array([])

    @property
    def fitted_head(self) -> MLPHead | RLSHead:
        if self._head is None or not len(self.classes_):
            raise InputError("the classifier has learned nothing yet: call fit first")
        if self.head == "mlp" and self.rbm.samples != self._fitted_at:
            raise InputError("the RBM has learned since the head was trained: call fit again")
        return self._head

    def fit(self, X: Any, y: Any) -> Self:
        """Train the head afresh. An RBM that has seen nothing first learns `X`, shuffled, once."""
        rows = checks.as_rows(X, self.rbm.n_visible, self.channels)
        labels = as_labels(y, len(rows))
        classes = merged(np.array([]), labels)
        if len(classes) < 2:
            raise InputError(f"fit needs at least two classes, and the labels have {len(classes)}")
        ramps = fit_ramps(rows) if self.scale and self.ramps is None else self.ramps
        rows = rows if ramps is None else scaled(ramps, rows)
        self.rbm.check(rows)
        if not (np.isfinite(rows) & (rows != 0)).any():
            raise InputError("there is nothing to learn from: every input is constant or missing")
        self.ramps = ramps
        if not (self.rbm.samples and self.rbm.n_hidden):
            order = np.random.default_rng(self.seed).permutation(len(rows))
            for part in chunks(*rows.shape):
                self.rbm.learn_checked(rows[order[part]], labels[order[part]], 1, None)
        self._head = self._trained(self.rbm.encode(rows), labels, classes)
        self._fitted_at = self.rbm.samples
        return self

    def learn_one(self, x: Any, y: Any) -> None:
        """The RBM and the RLS head both learn from one row."""
        self.learn_many(checks.as_row(x, self.rbm.n_visible, self.channels)[None], [y])

    def learn_many(self, X: Any, y: Any) -> None:
        """A loop of `learn_one`."""
        if not isinstance(head := self._head, RLSHead):
            raise InputError("only head='rls' learns online: train head='mlp' with fit")
        rows = self._scaled(checks.as_rows(X, self.rbm.n_visible, self.channels))
        labels = as_labels(y, len(rows))
        self.rbm.check(rows)
        head.admit(labels)
        for part in chunks(len(rows), self.rbm.max_hidden + len(head.classes)):
            named = labels[part]
            features = np.empty((len(named), self.rbm.max_hidden), np.float32)
            self.rbm.learn_checked(rows[part], named, 1, features)
            weights = head.running_weights(named) if self.balanced else np.ones(len(named))
            head.learn(features, named, weights, self.forgetting)

    def predict(self, X: Any) -> Any:
        """The class of each row, or of one row."""
        index = self._scores(X).argmax(axis=-1)
        return self.classes_[index]

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """A probability for each of `classes_`; with `balanced`, as if they were equally common."""
        return softmax(self._scores(X))

    def describe(self) -> dict[str, Any]:
        return self.rbm.describe() | {
            "kind": "Classifier",
            "head": self.head,
            "channels": self.channels,
            "classes": self.classes_.tolist(),
            "bytes": self.nbytes,
        }

    def to_snapshot(self) -> Snapshot:
        options = {name: getattr(self, name) for name in _OPTIONS}
        meta = {"options": options, "fitted_at": self._fitted_at}
        parts = {"rbm": self.rbm.to_snapshot()}
        if self._head:
            parts["head"] = self._head.to_snapshot()
        return Snapshot(
            "Classifier", meta, {} if self.ramps is None else {"ramps": self.ramps}, parts
        )

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        model = cls(restore(snapshot.parts["rbm"]), **snapshot.meta["options"])
        model._fitted_at = snapshot.meta["fitted_at"]
        if "ramps" in snapshot.arrays:
            model.ramps = snapshot.arrays["ramps"].copy()
        if "head" in snapshot.parts:
            model._head = HEADS[model.head].from_snapshot(snapshot.parts["head"])
        return model

    def _trained(self, features: Floats, labels: Labels, classes: Labels) -> MLPHead | RLSHead:
        index = np.searchsorted(classes, labels)
        counts = np.bincount(index)
        weights = counts.mean() / counts if self.balanced else np.ones(len(classes))
        if self.head == "mlp":
            options = (self.units, self.epochs, self.seed)
            return MLPHead(classes, mlp.train(features, index, weights.astype("f"), *options))
        head = RLSHead(self.rbm.max_hidden)
        head.admit(classes)
        for part in chunks(len(labels), self.rbm.max_hidden + len(classes)):
            head.learn(features[part], labels[part], weights[index[part]] / weights.min(), 1.0)
        return head

    def _scaled(self, rows: Floats) -> Floats:
        if self.scale and self.ramps is None:
            raise InputError("the scaling is not known yet: call fit on some rows first")
        return rows if self.ramps is None else scaled(self.ramps, rows)

    def _scores(self, X: Any) -> NDArray[Any]:
        head = self.fitted_head
        rows, is_one = checks.as_row_or_rows(X, self.rbm.n_visible, self.channels)
        scores = np.empty((len(rows), len(head.classes)), np.float32)
        for part in chunks(len(rows), max(self.rbm.n_hidden, self.units)):
            scores[part] = head.scores(self.rbm.encode(self._scaled(rows[part])))
        return scores[0] if is_one else scores
