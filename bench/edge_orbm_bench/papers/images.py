"""MNIST in one pass, in several orders."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edge_orbm.models.classifier import Classifier
from edge_orbm.models.encoder import Learned
from edge_orbm.models.rbm import OnlineRBM
from edge_orbm.models.stack import Stack
from edge_orbm_bench.papers import baselines, datasets, plots
from edge_orbm_bench.papers.datasets import Split
from edge_orbm_bench.papers.results import Result, Run, Table

DEFAULT, BEST = "edge-orbm, defaults", "edge-orbm, RLS rule, 512-unit head, 30 epochs"
METHODS: dict[str, Callable[[int], Classifier]] = {
    DEFAULT: lambda n: Classifier(OnlineRBM(n)),
    BEST: lambda n: Classifier(OnlineRBM(n, "rls", max_hidden=64), units=512, epochs=30),
    "edge-orbm, stack of two": lambda n: Classifier(Stack.of(n, [400, 400])),
    "edge-orbm, RLS head": lambda n: Classifier(OnlineRBM(n), "rls"),
}
OTHER_ORDERS = 3  # at most, for each method but the default
NOVELTIES = (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
SWEEP_ROWS, SWEEP_CAPACITY, HELD_OUT = 20_000, 1000, 1000


@dataclass(frozen=True)
class Trial:
    rbm: Any
    learned: Learned
    seconds: float  # of processor time, for the RBM's pass
    accuracy: float


def mnist(run: Run) -> Table:
    data, results = datasets.mnist(run.data / "mnist"), []
    for method, build in METHODS.items():
        trials = []
        for order in range(run.orders if method == DEFAULT else min(run.orders, OTHER_ORDERS)):
            run.say(f"MNIST: {method}, order {order + 1}")
            trials.append(_trial(build(data.train.shape[1]), data.shuffled(order)))
        results.append(_result(method, trials))
        if method == DEFAULT:
            _draw(run, data, trials)
    for name in baselines.BASELINES if run.baselines else ():
        run.say(f"MNIST: {name}")
        predicted = baselines.predictions(name, data, 400)
        accuracy = np.mean(predicted == data.test_labels)
        results.append(Result.of(name, [accuracy], neurons=[] if "SVM" in name else [400]))
    results.append(Result("paper: online RBM", 0.97, 0.02, neurons=403, seconds=26 * 60))
    return Table("MNIST, one pass", "accuracy", results)


def _trial(model: Classifier, split: Split) -> Trial:
    model.rbm.learn_many(split.train[:0])  # so that compiling is not timed
    start = time.process_time()
    learned = model.rbm.learn_many(split.train, split.train_labels)
    seconds = time.process_time() - start
    predicted = model.fit(split.train, split.train_labels).predict(split.test)
    return Trial(model.rbm, learned, seconds, float(np.mean(predicted == split.test_labels)))


def _result(method: str, trials: list[Trial]) -> Result:
    neurons, seconds = [t.rbm.n_hidden for t in trials], [t.seconds for t in trials]
    result = Result.of(method, [t.accuracy for t in trials], neurons=neurons, seconds=seconds)
    if method == DEFAULT:
        met = result.score >= 0.975 and max(neurons) <= 400 and max(seconds) < 10
        return replace(result, target="0.975 with at most 400 neurons, in under 10 s", met=met)
    return replace(result, target="0.98", met=result.score >= 0.98) if method == BEST else result


def _draw(run: Run, data: Split, trials: list[Trial]) -> None:
    plots.stream(run.plots, trials[0].learned)
    plots.neurons_per_class(run.plots, [trial.rbm.neurons_per_class for trial in trials])
    plots.digits(run.plots, data.test[:20], trials[0].rbm.reconstruct(data.test[:20]))
    rows, curves = data.shuffled(0).train, {}
    held_out, rows = rows[:HELD_OUT], rows[HELD_OUT:][:SWEEP_ROWS]
    for novelty in NOVELTIES:
        run.say(f"MNIST: novelty {novelty}")
        rbm = OnlineRBM(rows.shape[1], novelty=novelty, max_hidden=SWEEP_CAPACITY)
        points = []
        for part in np.array_split(rows, 20):
            rbm.learn_many(part)
            points.append((rbm.samples, rbm.n_hidden, datasets.rmse(rbm, held_out)))
        curves[novelty] = np.array(points)
    plots.novelty_sweep(run.plots, curves)
