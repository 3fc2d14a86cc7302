"""A hidden layer's arrays, and what each learning rule does with them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from edge_orbm.errors import InputError
from edge_orbm.kernels import cd_layer, layer, response, rls_layer
from edge_orbm.kernels.jit import Floats, aligned_zeros
from edge_orbm.kernels.lanes import LANES, padded
from edge_orbm.snapshot import Arrays

_TILED_ROWS = 8 * response.TILE


class Settings(NamedTuple):
    """The arguments of `OnlineRBM`, checked and with defaults filled in."""

    n_visible: int
    rule: str
    max_hidden: int
    n_hidden: int
    novelty: float
    marginal: float
    learning_rate: float
    gibbs_steps: int
    start: str
    start_scale: float
    forgetting: float
    seed: int


def sigmoid_layer(rows: Floats, weights: Floats, bias: Floats) -> Floats:
    """sigmoid(rows @ weights + bias)"""
    size = len(rows) * len(bias)
    flat = np.empty(padded(size), np.float32)
    flat[size:] = 0
    out = np.matmul(rows, weights, out=flat[:size].reshape(len(rows), len(bias)))
    out += bias
    response.squash(flat)
    return out


class Layer(ABC):
    """Owns the four arrays that `kernels.layer` describes."""

    novelty: ClassVar[float]  # the rule's default thresholds
    marginal: ClassVar[float]
    limits: ClassVar[tuple[float, float]]
    advice: ClassVar[str]  # for a value outside them

    def __init__(self, settings: Settings, extra_hidden_rows: int = 0) -> None:
        self.width, self.capacity = settings.n_visible, settings.max_hidden
        self.weights = aligned_zeros(padded(settings.max_hidden), padded(self.width))
        self.visible = aligned_zeros(layer.VISIBLE_ROWS, padded(self.width))
        self.visible[layer.RAW] = np.nan
        self.hidden = aligned_zeros(layer.HIDDEN_ROWS + extra_hidden_rows, len(self.weights))
        self.book = np.zeros(layer.BOOK_SIZE)
        for place, value in {
            layer.COUNT: settings.n_hidden,
            layer.CAPACITY: settings.max_hidden,
            layer.SEED: settings.seed,
            layer.NOVELTY: settings.novelty,
            layer.MARGINAL: settings.marginal,
            layer.RATE: settings.learning_rate,
            layer.GIBBS_STEPS: settings.gibbs_steps,
            layer.START: cd_layer.STARTS.index(settings.start),
            layer.START_SCALE: settings.start_scale,
            layer.FORGETTING: settings.forgetting,
        }.items():
            self.book[place] = value
        self.arrays = (self.weights, self.visible, self.hidden, self.book)
        self.mean = self.visible[layer.MEAN, : self.width]
        random = np.random.default_rng(settings.seed)
        self.live_weights[:] = random.normal(0, 0.01, self.live_weights.shape)
        self._response = (self.visible[layer.MEAN], self.hidden[layer.BIAS], settings.rule == "cd")

    @property
    def count(self) -> int:
        return int(self.book[layer.COUNT])

    @property
    def live_weights(self) -> Floats:
        return self.weights[: self.count, : self.width]

    def latest_response(self) -> Floats:
        """To the sample just learned, with NaN for each neuron that does not exist yet."""
        values: Floats = self.hidden[layer.ACTIVE, : self.capacity].copy()
        values[self.count :] = np.nan
        return values

    def state(self) -> Arrays:
        """Views of all that has been learned, by name, so that snapshots outlive the layout."""
        return {
            "weights": self.weights[: self.capacity, : self.width],
            "mean": self.mean,
            "seen": self.visible[layer.SEEN, : self.width],
            "ignored_adapted_added": self.book[: layer.ADDED + 1],
            "count": self.book[layer.COUNT, None],
            "draws": self.book[layer.DRAWS, None],
        }

    def restore(self, arrays: Arrays) -> None:
        for name, view in self.state().items():
            view[...] = arrays[name]

    def check(self, values: Floats) -> bool:
        """Refuse values outside the rule's limits. Returns whether none is missing."""
        low, high = self.limits
        if not values.size or (low <= values.min() and values.max() <= high):
            return True
        outside = values[((values < low) | (values > high)) & np.isfinite(values)]
        if outside.size:
            raise InputError(f"an input is {outside[0]:g}, but {self.advice}")
        return False

    def imputed(self, rows: Floats) -> Floats:
        """Checked rows, with each channel's mean in place of its missing values."""
        return rows if self.check(rows) else np.where(np.isfinite(rows), rows, self.mean)

    def encode(self, rows: Floats) -> Floats:
        count, (capacity, width) = self.count, self.weights.shape
        if len(rows) == 1:
            work = np.zeros(width + capacity, np.float32)
            work[: self.width] = rows
            is_in_range = response.respond(self.weights, *self._response, count, work)
            out = work[None, width : width + count]
        else:
            by_block = self.weights[: padded(count), : self.width].reshape(-1, LANES, self.width)
            panels = aligned_zeros(len(by_block), self.width, LANES)
            panels[:] = by_block.transpose(0, 2, 1)
            tiles = (aligned_zeros(_TILED_ROWS, width), aligned_zeros(_TILED_ROWS, capacity))
            out = np.empty((len(rows), count), np.float32)
            is_in_range = response.respond_to_rows(panels, *self._response, rows, tiles, out)
        if not is_in_range:
            self.check(rows)
        return out

    @abstractmethod
    def decode(self, features: Floats) -> Floats: ...

    @abstractmethod
    def free_energy(self, rows: Floats) -> Floats: ...

    @abstractmethod
    def bound_step(self) -> Callable[[], int]:
        """A function that learns from the sample in RAW."""

    @abstractmethod
    def learn_rows(self, rows: Floats, results: Any) -> None: ...

    @abstractmethod
    def learn_batch(self, rows: Floats, results: Any, is_all: bool) -> None:
        """One update from `rows`, which may be all that there are."""

    @abstractmethod
    def begin_epoch(self) -> None: ...


class CDLayer(Layer):
    """Sigmoid units and contrastive divergence (Savitha, Ambikapathi and Rajaraman)."""

    novelty, marginal, limits = 0.25, 0.07, layer.CD_RANGE
    advice = (
        "rule='cd' takes values in [0, 1]: scale each column, as in "
        "np.clip((X - low) / (high - low), 0, 1) or X / 255 for images, or use rule='rls'"
    )

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.hidden[layer.BIAS, self.count :] = cd_layer.UNBORN
        self._parameters = (self.weights, self.visible[layer.BIAS], self.hidden[layer.BIAS])

    @property
    def visible_bias(self) -> Floats:
        return self.visible[layer.BIAS, : self.width]

    @property
    def hidden_bias(self) -> Floats:
        return self.hidden[layer.BIAS, : self.count]

    def state(self) -> Arrays:
        bias = np.pad(self.hidden_bias, (0, self.capacity - self.count))  # without UNBORN
        return super().state() | {"visible_bias": self.visible_bias, "hidden_bias": bias}

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self.hidden_bias[:] = arrays["hidden_bias"][: self.count]

    def decode(self, features: Floats) -> Floats:
        return sigmoid_layer(features, self.live_weights, self.visible_bias)

    def free_energy(self, rows: Floats) -> Floats:
        softplus = np.logaddexp(0, rows @ self.live_weights.T + self.hidden_bias)
        return -(rows @ self.visible_bias) - softplus.sum(axis=1)  # type: ignore[no-any-return]

    def sample(self, count: int, steps: int, random: np.random.Generator) -> Floats:
        def draw(chances: Floats) -> Floats:
            return (random.random(chances.shape, np.float32) < chances).astype(np.float32)

        chances = np.tile(self.mean, (count, 1))
        for _ in range(steps):
            chances = self.decode(draw(self.encode(draw(chances))))
        return chances

    def bound_step(self) -> Callable[[], int]:
        return partial(cd_layer.learn_row, *self.arrays)

    def learn_rows(self, rows: Floats, results: Any) -> None:
        cd_layer.learn_rows(*self.arrays, rows, results)

    def learn_batch(self, rows: Floats, results: Any, is_all: bool) -> None:
        changes: Any = tuple(map(np.zeros_like, self._parameters))
        cd_layer.sum_changes(*self.arrays, rows, results, changes)
        for parameter, change in zip(self._parameters, changes, strict=True):
            change /= len(rows)
            parameter += change

    def begin_epoch(self) -> None:
        """CD carries nothing from one pass to the next but its weights."""


class RLSLayer(Layer):
    """Linear units and recursive least squares (Berghout)."""

    novelty, marginal, limits = 0.1, 0.0, layer.RLS_RANGE
    advice = "rule='rls' takes values of size up to 1e12: divide the column by a constant"

    _inverse: tuple[float, Floats] | None  # the pseudo-inverse, after so many samples

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, extra_hidden_rows=padded(settings.max_hidden))
        self.covariance = self.hidden[layer.HIDDEN_ROWS :]
        self.begin_epoch()

    def state(self) -> Arrays:
        return super().state() | {"covariance": self.covariance[: self.capacity, : self.capacity]}

    def decode(self, features: Floats) -> Floats:
        samples = self.book[: layer.ADDED + 1].sum()
        if self._inverse is None or self._inverse[0] != samples:
            weights = self.live_weights.astype(np.float64)
            inverse = np.linalg.pinv(weights @ weights.T, hermitian=True, rtol=1e-10) @ weights
            self._inverse = samples, inverse.astype(np.float32)
        return features @ self._inverse[1]

    def free_energy(self, rows: Floats) -> Floats:
        residual = rows - self.decode(self.encode(rows))
        return np.square(residual).sum(axis=1) / 2  # type: ignore[no-any-return]

    def bound_step(self) -> Callable[[], int]:
        return partial(rls_layer.learn_row, *self.arrays)

    def learn_rows(self, rows: Floats, results: Any) -> None:
        rls_layer.learn_rows(*self.arrays, True, rows, results)

    def learn_batch(self, rows: Floats, results: Any, is_all: bool) -> None:
        rls_layer.learn_rows(*self.arrays, False, rows, results)
        rows, count = rows[results[0] != layer.IGNORED], self.count
        if not (len(rows) and count):
            return
        weights, covariance = self.live_weights, self.covariance[:count, :count]
        x = self.imputed(rows).astype(np.float64)
        h = x @ weights.T
        error = np.where(np.isfinite(rows), x - h @ weights, 0)
        # (I - K H) P is the inverse of this, which has a row for each neuron, not for each sample.
        information = np.linalg.pinv(covariance.astype(np.float64), hermitian=True)
        information = information * self.book[layer.FORGETTING] ** len(rows) + h.T @ h
        # After a reset the old weights count as the kernel counts them, unless all is here.
        prior = 0 if is_all or covariance.any() else np.square(error).sum() / len(rows)
        floor = max(prior, 1 / rls_layer.CEILING, information.trace() * 1e-12)
        updated = np.linalg.inv(information + floor * np.eye(count))
        weights += updated @ (h.T @ error)
        covariance[:] = (updated + updated.T) / 2

    def begin_epoch(self) -> None:
        if self.count:
            self.live_weights[:] = np.linalg.qr(self.live_weights.T.astype(np.float64)).Q.T
        self.covariance[:] = 0
        self._inverse = None


RULES: dict[str, type[Layer]] = {"cd": CDLayer, "rls": RLSLayer}
