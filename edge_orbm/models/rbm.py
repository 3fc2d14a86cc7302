"""The restricted Boltzmann machine whose hidden layer grows as samples arrive."""

from collections import Counter
from typing import Any, Self

import numpy as np

from edge_orbm.errors import InputError
from edge_orbm.kernels import layer
from edge_orbm.kernels.cd_layer import STARTS
from edge_orbm.kernels.jit import Floats
from edge_orbm.models import checks
from edge_orbm.models.encoder import ACTIONS, Action, Encoder, Learned
from edge_orbm.models.hidden_layer import Settings
from edge_orbm.models.labels import as_labels
from edge_orbm.models.rules import RULES, CDLayer
from edge_orbm.snapshot import Snapshot

MAX_WEIGHTS = 2**27
DEFAULT_MAX_HIDDEN = 400


class OnlineRBM(Encoder):
    """An RBM that starts with no hidden neurons, and adds one for each sample that is novel.

    A sample whose reconstruction RMSE is above `novelty` adds a neuron, one from `marginal` up
    adapts those that exist, and any other is ignored. A full layer goes on adapting.

    rule: "cd" for sigmoid units on inputs in [0, 1]; "rls" for linear units on any inputs.
    max_hidden: the neurons that memory is set aside for.
    n_hidden: start with this many random neurons; without `max_hidden` the layer is fixed.
    learning_rate, gibbs_steps: CD's step size, and the k of CD-k.
    start, start_scale: a new CD neuron's weights are `start_scale` times the "input", the
        "residual", or "random" numbers in [-1, 1].
    forgetting: the share of its past that RLS keeps at each sample.

    >>> rbm = OnlineRBM(4)
    >>> rbm.learn_one([1, 0, 0, 1])
    <Action.ADD: 2>
    >>> rbm.transform([[1, 0, 0, 1], [0, 1, 1, 0]]).shape
    (2, 1)
    """

    def __init__(
        self,
        n_visible: int,
        rule: str = "cd",
        *,
        max_hidden: int | None = None,
        n_hidden: int = 0,
        novelty: float | None = None,
        marginal: float | None = None,
        learning_rate: float = 0.01,
        gibbs_steps: int = 1,
        start: str = "input",
        start_scale: float = 0.01,
        forgetting: float = 0.999,
        seed: int = 0,
    ) -> None:
        kind = RULES[checks.choice("rule", rule, list(RULES))]
        n_visible = checks.whole_number("n_visible", n_visible, 1, 2**18)
        most = min(MAX_WEIGHTS // n_visible, 2**13)
        n_hidden = checks.whole_number("n_hidden", n_hidden, 0, most)
        if max_hidden is None:
            max_hidden = n_hidden or DEFAULT_MAX_HIDDEN
        max_hidden = checks.whole_number("max_hidden", max_hidden, max(n_hidden, 1), most)
        if rule == "rls":  # linear neurons beyond the number of inputs would have nothing to do
            checks.whole_number("under RLS, n_hidden", n_hidden, 0, n_visible)
            max_hidden = min(max_hidden, n_visible)
        novelty = checks.number("novelty", kind.novelty if novelty is None else novelty)
        if marginal is None:
            marginal = 0 if n_hidden else min(kind.marginal, novelty)
        self.settings = Settings(
            n_visible=n_visible,
            rule=rule,
            max_hidden=max_hidden,
            n_hidden=n_hidden,
            novelty=novelty,
            marginal=checks.number("marginal", marginal, 0, novelty),
            learning_rate=checks.number("learning_rate", learning_rate, 0, 100, above=True),
            gibbs_steps=checks.whole_number("gibbs_steps", gibbs_steps, 1, 10_000),
            start=checks.choice("start", start, STARTS),
            start_scale=checks.number("start_scale", start_scale, 0, 100),
            forgetting=checks.number("forgetting", forgetting, 0.5, 1),
            seed=checks.whole_number("seed", seed, 0, 2**53),
        )
        self.n_visible, self.max_hidden, self.rule = n_visible, max_hidden, rule
        self.layer = kind(self.settings)
        self._causes: list[Any] = []  # the label of each labelled sample that added a neuron
        # Looked up once: at small sizes the look-ups would cost as much as the learning.
        self._raw = self.layer.visible[layer.RAW, :n_visible]
        self._step = self.layer.bound_step()

    @property
    def n_hidden(self) -> int:
        return self.layer.count

    @property
    def samples(self) -> int:
        return sum(self.tally.values())

    @property
    def tally(self) -> dict[Action, int]:
        """How many samples have met each fate."""
        return {action: int(self.layer.book[action]) for action in Action}

    @property
    def error(self) -> float:
        """The latest sample's reconstruction RMSE, before it was learned."""
        return float(self.layer.book[layer.ERROR])

    @property
    def neurons_per_class(self) -> dict[Any, int]:
        """How many neurons each class has added, among the samples that came with a label."""
        return dict(Counter(self._causes))

    @property
    def weights(self) -> Floats:
        """A copy, with a row for each neuron."""
        return self.layer.live_weights.copy()

    def learn_one(self, x: Any, label: Any = None) -> Action:
        if label is not None:
            label = as_labels([label], 1).item()
        checks.put_row(x, self._raw)
        action = self._step()
        if action == layer.REFUSED:
            self.layer.check(self._raw)
        if label is not None and action == layer.ADDED:
            self._causes.append(label)
        return ACTIONS[action]

    def learn_checked(
        self, rows: Floats, labels: Any, batch_size: int, features: Floats | None
    ) -> Learned:
        learned = Learned.empty(len(rows))
        results = (*learned, np.empty((len(rows), 0), np.float32) if features is None else features)
        if batch_size == 1:
            self.layer.learn_rows(rows, results)
        else:
            for start in range(0, len(rows), batch_size):
                batch = slice(start, start + batch_size)
                own = tuple(part[batch] for part in results)
                self.layer.learn_batch(rows[batch], own, batch_size >= len(rows))
        if labels is not None:
            self._causes += labels[learned.actions == Action.ADD].tolist()
        return learned

    def begin_epoch(self) -> None:
        self.layer.begin_epoch()

    def check(self, rows: Floats) -> None:
        self.layer.check(rows)

    def encode(self, rows: Floats) -> Floats:
        return self.layer.encode(rows)

    def decode(self, features: Floats) -> Floats:
        return self.layer.decode(features)

    def free_energy(self, X: Any) -> Floats:
        """Minus the log of each row's probability, or one row's, up to a constant."""
        rows, is_one = checks.as_row_or_rows(X, self.n_visible)
        energies = self.layer.free_energy(self.layer.imputed(rows))
        return energies[0] if is_one else energies

    def sample(self, count: int, *, steps: int = 100, seed: int | None = None) -> Floats:
        """Generate rows by Gibbs sampling: the probabilities of the visible units at the end."""
        if not isinstance(self.layer, CDLayer):
            raise InputError("sampling needs rule='cd': the units of the RLS rule are not random")
        count = checks.whole_number("count", count, 0, 2**31 // self.n_visible)
        steps = checks.whole_number("steps", steps, 1, 10**9)
        if seed is not None:
            seed = checks.whole_number("seed", seed, 0, 2**53)
        return self.layer.sample(count, steps, np.random.default_rng(seed))

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "rule": self.rule,
            "novelty": self.settings.novelty,
            "marginal": self.settings.marginal,
            "ignored": self.tally[Action.IGNORE],
            "neurons_per_class": {str(k): n for k, n in self.neurons_per_class.items()},
        }

    def to_snapshot(self) -> Snapshot:
        meta = {"settings": self.settings._asdict(), "causes": list(self._causes)}
        return Snapshot("OnlineRBM", meta, self.layer.state())

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        rbm = cls(**snapshot.meta["settings"])
        rbm._causes = list(snapshot.meta["causes"])
        rbm.layer.restore(snapshot.arrays)
        return rbm
