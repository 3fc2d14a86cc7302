"""The paper's head: a perceptron with one hidden layer of sigmoid units, trained in batch."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels.jit import Floats
from edge_orbm.models.encoder import chunks
from edge_orbm.models.least_squares import softmax
from edge_orbm.models.rules import sigmoid_layer

BATCH = 128
MIN_STEPS = 300  # a small table needs more than the usual epochs
RATE = 0.005
PENALTY = 0.7  # on squared weights, against the summed loss: it matters only when rows are few
# Noise on the whitened features smooths the boundary, where a larger penalty would straighten it.
NOISE, MAX_NOISE = 0.003, 0.6  # for each feature, and in all
SCARCE_NOISE = 1.5  # with no more rows than features; it falls with the root of the rows
WHITENED = 32  # directions that get equal variance; weaker ones stay in proportion


class Perceptron(NamedTuple):
    centre: Floats
    hidden_weights: Floats
    hidden_bias: Floats
    output_weights: Floats
    output_bias: Floats

    def scores(self, features: Floats) -> Any:
        """In float64: in float32, BLAS rounds a row differently by its place among the others."""
        drive = (features - self.centre).astype(np.float64) @ self.hidden_weights + self.hidden_bias
        return (np.tanh(drive / 2) + 1) / 2 @ self.output_weights + self.output_bias


def train(
    features: Floats, index: NDArray[np.intp], weights: Floats, units: int, epochs: int, seed: int
) -> Perceptron:
    """Fit each row's class `index`, with `weights` for the classes. Spoils `features`."""
    random = np.random.default_rng(seed)
    (rows, width), classes = features.shape, len(weights)
    centre, whitening = _whiten(features)
    shapes = [(width, units), (units,), (units, classes), (classes,)]
    parameters = [np.zeros(shape, np.float32) for shape in shapes]
    parameters[0][:] = random.normal(0, width**-0.5, shapes[0])
    # Sigmoids with no bias are odd functions, and slow to learn an even one such as "out of band".
    parameters[1][:] = random.normal(0, 1.5, units)
    # Drawing noise afresh would take longer than learning, so each batch gets a stretch of this.
    noise = random.standard_normal(16 * BATCH * width, np.float32)
    noise *= max(min(NOISE * width, MAX_NOISE), SCARCE_NOISE * math.sqrt(min(width / rows, 1)))
    batches = math.ceil(rows / BATCH)
    epochs = max(epochs, math.ceil(MIN_STEPS / batches))
    adam = _Adam(parameters, epochs * batches)
    for _ in range(epochs):
        for batch in np.array_split(random.permutation(rows), batches):
            x = features[batch]
            x += noise[random.integers(len(noise) - x.size) :][: x.size].reshape(x.shape)
            adam.step(gradients(parameters, x, index[batch], weights, PENALTY / rows))
    inner, inner_bias, outer, outer_bias = parameters
    return Perceptron(centre, whitening @ inner, inner_bias, outer, outer_bias - outer.sum(0) / 2)


def _whiten(features: Floats) -> tuple[Floats, Floats]:
    """Centre and decorrelate in place: neurons that grew from similar samples respond alike."""
    rows, width = features.shape
    centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    features -= centre
    parts = [features[part] for part in chunks(rows, width)]
    covariance = sum(part.T.astype(np.float64) @ part for part in parts) / rows
    variances, directions = np.linalg.eigh(covariance)
    rounding = max(1e-10 * float(np.square(centre, dtype=np.float64).mean()), 1e-30)
    floor = max(variances.mean() / 300, variances[-WHITENED] if width > WHITENED else 0, rounding)
    variances = variances.clip(0)
    spread = max((variances / (variances + floor)).mean(), 1 / width)
    whitening = (directions / np.sqrt((variances + floor) * spread)).astype(np.float32)
    for part in parts:
        part[:] = part @ whitening
    return centre, whitening


def gradients(
    parameters: list[Floats], x: Floats, index: NDArray[np.intp], weights: Floats, penalty: float
) -> list[Any]:
    """Of the weighted cross-entropy. Hidden units are centred on 1/2, which speeds learning."""
    inner, inner_bias, outer, outer_bias = parameters
    hidden = sigmoid_layer(x, inner, inner_bias) - np.float32(0.5)
    error = softmax(hidden @ outer + outer_bias)
    error[np.arange(len(x)), index] -= 1
    error *= weights[index, None] / len(x)
    back = error @ outer.T * (0.25 - hidden * hidden)
    return [
        x.T @ back + penalty * inner,
        back.sum(axis=0),
        hidden.T @ error + penalty * outer,
        error.sum(axis=0),
    ]


class _Adam:
    """Adam, with a rate that falls to zero over the second half of the steps."""

    def __init__(self, parameters: list[Floats], steps: int) -> None:
        self.moments = [(value, np.zeros_like(value), np.zeros_like(value)) for value in parameters]
        self.steps, self.taken = steps, 0

    def step(self, gradients: list[Any]) -> None:
        self.taken += 1
        rate = RATE * min(1, 2 * (1 - self.taken / (self.steps + 1)))
        rate *= math.sqrt(1 - 0.99**self.taken) / (1 - 0.9**self.taken)
        for (value, mean, square), gradient in zip(self.moments, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            value -= rate * mean / (np.sqrt(square) + 1e-8)
