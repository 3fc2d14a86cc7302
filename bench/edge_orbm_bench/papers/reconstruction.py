"""Berghout's experiment: the rows of the cameraman image, by RLS and by CD-5."""

import time
from dataclasses import replace

import numpy as np

from edge_orbm.models.rbm import OnlineRBM
from edge_orbm_bench.papers import datasets, plots
from edge_orbm_bench.papers.datasets import Array
from edge_orbm_bench.papers.results import Result, Run, Table

SIZES = (10, 25, 50, 100)
ITERATIONS, FEW = 100, 5


def cameraman(run: Run) -> Table:
    image, results = datasets.cameraman(), []
    squares = np.linalg.svd(image).S ** 2
    curves, pictures = {}, {"original": image}
    for size in SIZES:
        run.say(f"Cameraman: {size} neurons")
        optimum = float(np.sqrt(squares[size:].sum() / image.size))
        for rule, iterations in (("rls", FEW), ("cd", ITERATIONS)):
            trials = [_iterate(image, rule, size, seed) for seed in range(run.orders)]
            history = np.array([history for history, _ in trials])
            curves[rule, size] = history.mean(axis=0)
            pictures[f"{plots.RULES[rule]}, {size} neurons"] = trials[0][1]
            errors, seconds = history[:, iterations - 1].T
            method = f"{plots.RULES[rule]}, {iterations} iterations"
            result = Result.of(method, errors, neurons=[size], seconds=seconds)
            if rule == "rls":
                met = bool(result.score <= 1.02 * optimum)
                result = replace(result, target="within 2% of the optimum", met=met)
            results.append(result)
        results.append(Result.of("optimum (truncated SVD)", [optimum], neurons=[size]))
    plots.iterations(run.plots, curves)
    plots.cameramen(run.plots, pictures)
    return Table("Cameraman (paper: RLS converges in under 5 iterations)", "RMSE", results)


def _iterate(image: Array, rule: str, size: int, seed: int) -> tuple[Array, Array]:
    """The RMSE and the time so far after each iteration, and the final reconstruction."""
    rbm = OnlineRBM(
        image.shape[1], rule, n_hidden=size, gibbs_steps=5, learning_rate=0.1, seed=seed
    )
    batch_size = len(image) if rule == "rls" else 10
    OnlineRBM(1, rule).fit([[1]], batch_size=batch_size)  # so that compiling is not timed
    history, seconds = [], 0.0
    for _ in range(ITERATIONS):
        start = time.process_time()
        rbm.fit(image, batch_size=batch_size)
        seconds += time.process_time() - start
        history.append((datasets.rmse(rbm, image), seconds))
    return np.array(history), rbm.reconstruct(image)
