"""The online sequential extreme learning machine."""

from typing import Any, Self

import numpy as np

from edge_orbm.errors import InputError
from edge_orbm.kernels import elm
from edge_orbm.kernels.least_squares import Doubles
from edge_orbm.models import checks
from edge_orbm.models.base import Model
from edge_orbm.models.encoder import chunks
from edge_orbm.models.labels import Labels, as_labels
from edge_orbm.models.least_squares import LeastSquares, sharpness, softmax
from edge_orbm.snapshot import Snapshot


class OSELM(Model):
    """Fixed random sigmoid neurons, whose output weights are always the least-squares fit so far.

    task: "regression", of `n_outputs` values, or "classification", of classes as they appear.
    input_range: the usual (low, high) of the inputs, for all of them or for each.
    ridge: the penalty on the squared output weights.
    forgetting: the share of the past that is kept at each sample.

    >>> model = OSELM(1, 10)
    >>> x = np.linspace(-1, 1, 50)
    >>> model.learn_many(x[:, None], x**2)
    >>> round(float(model.predict([0.5])), 3)
    0.25
    """

    def __init__(
        self,
        n_inputs: int,
        n_hidden: int = 100,
        *,
        task: str = "regression",
        n_outputs: int = 1,
        input_range: tuple[Any, Any] = (-1, 1),
        ridge: float = 1e-10,
        forgetting: float = 1.0,
        seed: int = 0,
    ) -> None:
        self.n_inputs = checks.whole_number("n_inputs", n_inputs, 1, 2**14)
        self.n_hidden = checks.whole_number("n_hidden", n_hidden, 1, 2**13)
        self.task = checks.choice("task", task, ("regression", "classification"))
        targets = checks.whole_number("n_outputs", n_outputs, 1, 2**12 if self._regresses else 1)
        self.neurons = _random_neurons(self.n_inputs, self.n_hidden, input_range, seed)
        self._inputs = np.zeros((elm.INPUT_ROWS, self.n_inputs))
        self._book = np.zeros(elm.BOOK_SIZE)
        self._book[elm.RIDGE] = checks.number("ridge", ridge, 0, 1e30)
        self._book[elm.FORGETTING] = checks.number("forgetting", forgetting, 0.5, 1)
        width = self.n_hidden + (targets if self._regresses else 0)
        self._output = LeastSquares(np.zeros((self.n_hidden, width)))
        self._raw = self._inputs[elm.RAW]
        self._bind()

    @property
    def samples(self) -> int:
        return int(self._book[elm.SAMPLES])

    @property
    def classes_(self) -> Labels:
        return self._output.classes

    @property
    def mean(self) -> Doubles:
        """What stands in for each input when it is missing."""
        return self._inputs[elm.MEAN]  # type: ignore[no-any-return]

    @property
    def output_weights(self) -> Doubles:
        """β, as [neuron, output]."""
        if not self.samples:
            raise InputError("the OS-ELM has learned nothing yet: call learn_many first")
        return self._output.solution(self.n_hidden)

    def learn_one(self, x: Any, y: Any) -> None:
        """Learn from one row. A row whose target is missing is skipped."""
        checks.put_row(x, self._raw)
        if self._is_scalar and isinstance(y, float | np.floating):
            self._targets[0] = y
        elif self._regresses:
            self._targets[...] = self._checked_targets([y], 1)
        else:
            if not (np.isscalar(y) and y in self._class_index):
                self.add_classes([y])
            self._targets.fill(0)
            self._targets[self._class_index[y]] = 1
        self._output.solved = None
        elm.learn_row(*self._arrays)

    def learn_many(self, X: Any, y: Any) -> None:
        """Learn from a chunk of any size, exactly as a loop of `learn_one` would."""
        rows = checks.as_rows(X, self.n_inputs, None, np.float64)
        if self._regresses:
            wanted = self._checked_targets(y, len(rows))
        else:
            self.add_classes(wanted := as_labels(y, len(rows)))
        self._output.solved = None
        for part in chunks(len(rows), self._output.targets):
            targets = wanted[part] if self._regresses else self._output.one_hot(wanted[part])
            elm.learn_rows(*self._arrays, (rows[part], targets))

    def add_classes(self, labels: Any) -> None:
        """Make room for classes ahead of their first rows."""
        if self._regresses:
            raise InputError("classes need task='classification'")
        if len(self._output.admit(as_labels(labels, len(labels)))):
            self._bind()

    def fit(self, X: Any, y: Any) -> Self:
        """`learn_many`, for chaining. It adds to what has been learned."""
        self.learn_many(X, y)
        return self

    def transform(self, X: Any) -> Doubles:
        """H: the neurons' response to each row, or to one row."""
        rows = checks.as_numbers(X, np.float64)
        if rows.shape != (self.n_inputs,):
            rows = checks.as_rows(rows, self.n_inputs, None, np.float64)
        rows = np.where(abs(rows) <= elm.LARGEST, rows, self.mean)
        drive = rows @ self.neurons[:-1] + self.neurons[-1]
        return 1 / (1 + np.exp(np.minimum(-drive, elm.SATURATED)))  # type: ignore[no-any-return]

    def predict(self, X: Any) -> Any:
        """The outputs or the class of each row, or of one row."""
        outputs = self.transform(X) @ self.output_weights
        if not self._regresses:
            return self.classes_[outputs.argmax(axis=-1)]
        return outputs.take(0, axis=-1) if self._is_scalar else outputs

    def predict_proba(self, X: Any) -> Doubles:
        """A share for each of `classes_`, in the order of likelihood but not calibrated."""
        if self._regresses:
            raise InputError("predict_proba needs task='classification'")
        return softmax(self.transform(X) @ self.output_weights * sharpness(len(self.classes_)))

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "OSELM",
            "task": self.task,
            "inputs": self.n_inputs,
            "neurons": self.n_hidden,
            "outputs": self._output.targets,
            "classes": self.classes_.tolist(),
            "samples": self.samples,
            "bytes": self.nbytes,
        }

    def to_snapshot(self) -> Snapshot:
        meta = {"task": self.task, "classes": self.classes_.tolist()}
        return Snapshot("OSELM", meta, self._state() | {"factor": self._output.factor})

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        rows, n_hidden = snapshot.arrays["neurons"].shape
        model = cls(rows - 1, n_hidden, task=snapshot.meta["task"])
        for name, array in model._state().items():
            array[...] = snapshot.arrays[name]
        model._output = LeastSquares(snapshot.arrays["factor"], snapshot.meta["classes"])
        model._bind()
        return model

    @property
    def _regresses(self) -> bool:
        return self.task == "regression"

    def _state(self) -> dict[str, Doubles]:
        return {
            "neurons": self.neurons,
            "mean": self.mean,
            "seen": self._inputs[elm.SEEN],
            "samples": self._book[elm.SAMPLES, None],
            "forgetting": self._book[elm.FORGETTING, None],
            "ridge": self._book[elm.RIDGE, None],
        }

    def _bind(self) -> None:
        """Set up what `learn_one` uses, which depends on the number of targets."""
        sample = np.zeros(self._output.factor.shape[1])
        self._arrays = (self.neurons, self._inputs, self._output.factor, self._book, sample)
        self._targets = sample[: self._output.targets]
        self._is_scalar = self._regresses and len(self._targets) == 1
        self._class_index = {label: i for i, label in enumerate(self.classes_.tolist())}

    def _checked_targets(self, y: Any, rows: int) -> Doubles:
        targets, shape = checks.as_numbers(y, np.float64), (rows, self._output.targets)
        if targets.shape != shape and not (self._is_scalar and targets.shape == (rows,)):
            raise InputError(f"expected targets of the shape {shape}, not {targets.shape}")
        return targets.reshape(shape)


def _random_neurons(inputs: int, count: int, input_range: Any, seed: int) -> Doubles:
    """Weights, with the biases as a last row, that keep sigmoids responsive over the range."""
    try:
        low, high = (np.broadcast_to(np.asarray(end, float), inputs) for end in input_range)
    except (TypeError, ValueError):
        raise InputError(f"input_range must be (low, high), each 1 or {inputs} numbers") from None
    if not (np.isfinite([low, high]).all() and (low <= high).all()):
        raise InputError("input_range must be finite, with each low at most its high")
    random = np.random.default_rng(checks.whole_number("seed", seed, 0, 2**53))
    reach = np.where(high - low > 1e-30, (high - low) / 2, 1)
    weights = random.uniform(-1, 1, (inputs, count)) * np.sqrt(12 / inputs) / reach[:, None]
    return np.vstack([weights, random.uniform(-2, 2, count) - (low + high) / 2 @ weights])
