"""Growing RBMs on top of each other."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from edge_orbm.errors import InputError
from edge_orbm.kernels.jit import Floats
from edge_orbm.models.encoder import Action, Encoder, Learned, chunks
from edge_orbm.models.rbm import OnlineRBM
from edge_orbm.snapshot import Snapshot

UPPER_NOVELTY = 0.1  # a layer's response is smoother than data, so less of it is unexplained


class Stack(Encoder):
    """Layers that all learn from each sample, each from the response of the one below.

    A layer has an input for each neuron that the one below may ever have; those that do not exist
    yet are missing values. Learning reports what the first layer did, and `transform` gives the
    last layer's response.

    >>> stack = Stack.of(4, [8, 3])
    >>> stack.learn_one([1, 0, 0, 1])
    <Action.ADD: 2>
    >>> [rbm.n_hidden for rbm in stack.layers]
    [1, 1]
    """

    def __init__(self, layers: Sequence[OnlineRBM]) -> None:
        self.layers = tuple(layers) if isinstance(layers, Sequence) else ()
        if not self.layers or not all(isinstance(rbm, OnlineRBM) for rbm in self.layers):
            raise InputError("a stack is a list of one or more OnlineRBM")
        if len(set(self.layers)) < len(self.layers):
            raise InputError("each layer must be an OnlineRBM of its own")
        for lower, upper in pairwise(self.layers):
            if upper.n_visible != lower.max_hidden:
                raise InputError(
                    f"a layer on one with max_hidden={lower.max_hidden} needs as many inputs, "
                    f"not {upper.n_visible}"
                )
            if (lower.rule, upper.rule) == ("rls", "cd"):
                raise InputError("CD cannot go on RLS, whose response is not within [0, 1]")
        self.n_visible, self.max_hidden = self.layers[0].n_visible, self.layers[-1].max_hidden

    @classmethod
    def of(
        cls, n_visible: int, max_hidden: Iterable[int], rule: str = "cd", **options: Any
    ) -> Self:
        """A layer for each of `max_hidden`, all with the same `OnlineRBM` options."""
        if not isinstance(max_hidden, Iterable):
            raise InputError(f"max_hidden must list each layer's size, not be {max_hidden!r}")
        layers: list[OnlineRBM] = []
        for size in max_hidden:
            layers.append(OnlineRBM(n_visible, rule, max_hidden=size, **options))
            n_visible = layers[-1].max_hidden
            options.setdefault("novelty", UPPER_NOVELTY)
        return cls(layers)

    @property
    def n_hidden(self) -> int:
        return self.layers[-1].n_hidden

    @property
    def samples(self) -> int:
        return self.layers[0].samples

    @property
    def neurons_per_class(self) -> dict[Any, int]:
        """In the last layer, whose neurons `n_hidden` counts."""
        return self.layers[-1].neurons_per_class

    def learn_one(self, x: Any, label: Any = None) -> Action:
        action = self.layers[0].learn_one(x, label)
        for lower, upper in pairwise(self.layers):
            upper.learn_one(lower.layer.latest_response(), label)
        return action

    def learn_checked(
        self, rows: Floats, labels: Any, batch_size: int, features: Floats | None
    ) -> Learned:
        learned = Learned.empty(len(rows))
        for part in chunks(len(rows), max(rbm.max_hidden for rbm in self.layers), batch_size):
            given, named = rows[part], None if labels is None else labels[part]
            for rbm in self.layers:
                response = np.empty((len(given), rbm.max_hidden), np.float32)
                outcome = rbm.learn_checked(given, named, batch_size, response)
                if rbm is self.layers[0]:
                    learned.actions[part], learned.errors[part] = outcome
                given = response
            if features is not None:
                features[part] = given
        return learned

    def begin_epoch(self) -> None:
        for rbm in self.layers:
            rbm.begin_epoch()

    def check(self, rows: Floats) -> None:
        self.layers[0].check(rows)

    def encode(self, rows: Floats) -> Floats:
        for rbm in self.layers:
            inputs = rows
            if rows.shape[1] < rbm.n_visible:
                inputs = np.zeros((len(rows), rbm.n_visible), np.float32)
                inputs[:, : rows.shape[1]] = rows
            rows = rbm.encode(inputs)
        return rows

    def decode(self, features: Floats) -> Floats:
        for rbm in reversed(self.layers):
            features = rbm.decode(features[:, : rbm.n_hidden])
        return features

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"layers": [rbm.describe() for rbm in self.layers]}

    def to_snapshot(self) -> Snapshot:
        parts = {str(depth): rbm.to_snapshot() for depth, rbm in enumerate(self.layers)}
        return Snapshot("Stack", {}, {}, parts)

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        return cls([OnlineRBM.from_snapshot(part) for part in snapshot.parts.values()])
