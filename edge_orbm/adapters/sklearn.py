"""scikit-learn estimators. The model inside a fitted one is `model_`."""

# mypy: allow-subclassing-any

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn import base
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from edge_orbm.models.checks import as_numbers
from edge_orbm.models.classifier import Classifier
from edge_orbm.models.encoder import Encoder
from edge_orbm.models.oselm import OSELM
from edge_orbm.models.rbm import OnlineRBM
from edge_orbm.models.scaler import fit_ramps, scaled
from edge_orbm.models.stack import Stack


class _Estimator(base.BaseEstimator):
    model_: Any
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validated(self, *data: Any, reset: bool = False, **options: Any) -> Any:
        if not reset:
            check_is_fitted(self, "model_")
        return validate_data(self, *data, reset=reset, ensure_all_finite="allow-nan", **options)

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31))


class _Classifier(base.ClassifierMixin, _Estimator):
    @property
    def classes_(self) -> Any:
        return self.model_.classes_

    def predict(self, X: Any) -> Any:
        rows = self._validated(X)
        return self.model_.predict(rows)

    def predict_proba(self, X: Any) -> Any:
        rows = self._validated(X)
        return self.model_.predict_proba(rows)


class _RBM(_Estimator):
    def __init__(
        self,
        rule: str = "cd",
        *,
        max_hidden: int | Sequence[int] | None = None,
        novelty: float | None = None,
        marginal: float | None = None,
        learning_rate: float = 0.01,
        scale: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.rule, self.max_hidden, self.learning_rate = rule, max_hidden, learning_rate
        self.novelty, self.marginal = novelty, marginal
        self.scale, self.random_state = scale, random_state

    def _encoder(self) -> Encoder:
        options = {name: getattr(self, name) for name in ("novelty", "marginal", "learning_rate")}
        options = {name: value for name, value in options.items() if value is not None}
        build: Any = Stack.of if isinstance(self.max_hidden, Sequence) else OnlineRBM
        options |= {"rule": self.rule, "max_hidden": self.max_hidden, "seed": self._seed()}
        return build(self.n_features_in_, **options)  # type: ignore[no-any-return]


class RBMTransformer(base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, _RBM):
    """An `OnlineRBM`, or a `Stack` if `max_hidden` is a list. `scale` is as in `Classifier`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return int(self.model_.n_hidden)

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = as_numbers(self._validated(X, reset=True))
        self.ramps_ = fit_ramps(rows) if self.scale else None
        self.model_ = self._encoder().fit(self._scaled(rows))
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Go on learning. The first call's rows fix the scaling."""
        if not hasattr(self, "model_"):
            return self.fit(X)
        self.model_.learn_many(self._scaled(self._validated(X)))
        return self

    def transform(self, X: Any) -> Any:
        rows = self._scaled(self._validated(X))
        return self.model_.transform(rows)

    def _scaled(self, rows: Any) -> Any:
        return rows if self.ramps_ is None else scaled(self.ramps_, as_numbers(rows))


class RBMClassifier(_Classifier, _RBM):
    """A `Classifier` on what `RBMTransformer` would build."""

    def __init__(
        self,
        rule: str = "cd",
        *,
        head: str = "mlp",
        balanced: bool = True,
        max_hidden: int | Sequence[int] | None = None,
        novelty: float | None = None,
        marginal: float | None = None,
        learning_rate: float = 0.01,
        scale: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.head, self.balanced = head, balanced
        super().__init__(
            rule,
            max_hidden=max_hidden,
            novelty=novelty,
            marginal=marginal,
            learning_rate=learning_rate,
            scale=scale,
            random_state=random_state,
        )

    def fit(self, X: Any, y: Any) -> Self:
        rows, labels = self._validated(X, y, reset=True, ensure_min_samples=2)
        check_classification_targets(labels)
        self.model_ = Classifier(
            self._encoder(), self.head, scale=self.scale, balanced=self.balanced, seed=self._seed()
        ).fit(rows, labels)
        return self


class _OSELM(_Estimator):
    def __init__(
        self,
        n_hidden: int = 100,
        *,
        ridge: float = 1e-3,
        forgetting: float = 1,
        random_state: Any = 0,
    ) -> None:
        self.n_hidden, self.ridge, self.forgetting = n_hidden, ridge, forgetting
        self.random_state = random_state

    def _start(self, rows: Any, **options: Any) -> OSELM:
        """A model for the range of these rows."""
        ends = [np.nan_to_num(end.reduce(rows.astype(float))) for end in (np.fmin, np.fmax)]
        options |= {"ridge": self.ridge, "forgetting": self.forgetting, "seed": self._seed()}
        return OSELM(rows.shape[1], self.n_hidden, input_range=(ends[0], ends[1]), **options)


class OSELMRegressor(base.MultiOutputMixin, base.RegressorMixin, _OSELM):
    """An `OSELM` for the range of the first rows that it is given."""

    def fit(self, X: Any, y: Any) -> Self:
        rows, targets = self._validated(X, y, reset=True, multi_output=True, y_numeric=True)
        self.model_ = self._start(rows, n_outputs=targets[0].size).fit(rows, targets)
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        if not hasattr(self, "model_"):
            return self.fit(X, y)
        self.model_.learn_many(*self._validated(X, y, multi_output=True, y_numeric=True))
        return self

    def predict(self, X: Any) -> Any:
        rows = self._validated(X)
        return self.model_.predict(rows)


class OSELMClassifier(_Classifier, _OSELM):
    """An `OSELM` for the range of the first rows that it is given."""

    def fit(self, X: Any, y: Any) -> Self:
        rows, labels = self._validated(X, y, reset=True)
        check_classification_targets(labels)
        self.model_ = self._start(rows, task="classification").fit(rows, labels)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Go on learning. `classes` may name those still to come."""
        if hasattr(self, "model_"):
            self.model_.learn_many(*self._validated(X, y))
        else:
            self.fit(X, y)
        if classes is not None:
            self.model_.add_classes(classes)
        return self
