"""Credit scoring, and turbofans in place of the paper's private aircraft data."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge_orbm.models.checks import as_numbers
from edge_orbm.models.classifier import Classifier
from edge_orbm.models.measures import Measures, imbalance_factor, measure
from edge_orbm.models.scaler import fit_ramps, scaled
from edge_orbm_bench.papers import baselines, datasets
from edge_orbm_bench.papers.datasets import Split
from edge_orbm_bench.papers.results import Result, Run, Table

QUOTED = ("online RBM", "SVM", "NN", "ClassRBM", "PBL-McRBFN", "scoring table")


@dataclass(frozen=True)
class Problem:
    title: str
    splits: Callable[[Path, int], Iterator[Split]]
    target: float
    neurons: int  # the paper's
    quoted: tuple[float, ...] = ()  # its Gmean on one split, for each of QUOTED

    def __call__(self, run: Run) -> Table:
        measures: dict[str, list[Measures]] = defaultdict(list)
        neurons = []
        for seed, split in enumerate(self.splits(run.data, run.splits)):
            run.say(f"{self.title}: split {seed + 1}")
            channels = [str(column) for column in range(split.train.shape[1])]
            for head in ("mlp", "rls"):
                model = Classifier.for_table(channels, head, seed=seed)
                predicted = model.fit(split.train, split.train_labels).predict(split.test)
                method = f"edge-orbm, {head.upper()} head"
                measures[method].append(measure(split.test_labels, predicted))
            neurons.append(model.rbm.n_hidden)
            for name in baselines.BASELINES if run.baselines else ():
                predicted = baselines.predictions(name, _prepared(split), neurons[-1])
                measures[name].append(measure(split.test_labels, predicted))
        results = [_result(method, each, neurons) for method, each in measures.items()]
        results[0] = replace(
            results[0],
            target=f"{self.target} with at most {self.neurons} neurons",
            met=results[0].score >= self.target and max(neurons) <= self.neurons,
        )
        for method, score in zip(QUOTED, self.quoted, strict=False):
            size = self.neurons if method == QUOTED[0] else None
            results.append(Result(f"paper: {method}", score, neurons=size))
        imbalance = imbalance_factor(split.train_labels)
        return Table(f"{self.title} (imbalance factor {imbalance:.2f})", "Gmean", results)


def _result(method: str, measures: list[Measures], neurons: list[int]) -> Result:
    columns = dict(zip(Measures._fields, zip(*measures, strict=True), strict=True))
    sizes = [] if "SVM" in method else neurons
    return Result.of(method, columns.pop("gmean"), neurons=sizes, **columns)


def _prepared(split: Split) -> Split:
    """Scaled and filled in as `Classifier.for_table` does it."""
    ramps = fit_ramps(as_numbers(split.train))
    parts = [scaled(ramps, as_numbers(rows)) for rows in (split.train, split.test)]
    train, test = (np.where(np.isnan(rows), np.nanmean(parts[0], axis=0), rows) for rows in parts)
    return replace(split, train=train, test=test)


german = Problem("German credit", datasets.german, 0.72, 48, (0.71, 0.54, 0.62, 0.60, 0.69, 0.68))
australian = Problem(
    "Australian credit", datasets.australian, 0.865, 38, (0.89, 0.8579, 0.836, 0.8602, 0.80, 0.816)
)
give_me_some_credit = Problem(
    "Give Me Some Credit",
    datasets.give_me_some_credit,
    0.76,
    13,
    (0.74, 0.72, 0.7363, 0.73, 0.43, 0.566),
)
turbofans = Problem("C-MAPSS FD001, failure within 20 cycles", datasets.turbofans, 0.96, 41)
