"""The papers' figures, as PNG files."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from edge_orbm.models.encoder import Action, Learned
from edge_orbm_bench.papers.datasets import Array

RULES = {"rls": "RLS", "cd": "CD-5"}
_GREY: dict[str, Any] = {"cmap": "gray", "vmin": 0, "vmax": 1}


@contextmanager
def _figure(path: Path, title: str, rows: int = 1, columns: int = 1) -> Iterator[Any]:
    figure = Figure((max(min(5 * columns, 13), 7), 2 + 2 * rows), layout="constrained")
    figure.suptitle(title)
    yield figure.subplots(rows, columns)
    figure.savefig(path, dpi=110)


def stream(folder: Path, learned: Learned) -> None:
    with _figure(folder / "mnist-stream.png", "MNIST: error and growth", 1, 2) as (error, growth):
        error.plot(learned.errors, ",", alpha=0.3)
        error.set(xlabel="samples", ylabel="reconstruction RMSE")
        growth.plot(np.cumsum(learned.actions == Action.ADD))
        growth.set(xlabel="samples", ylabel="neurons")


def novelty_sweep(folder: Path, curves: dict[float, Array]) -> None:
    """Each curve has the columns: samples, neurons, RMSE."""
    path = folder / "mnist-novelty.png"
    with _figure(path, "MNIST: the novelty threshold", 1, 2) as (error, growth):
        for novelty, curve in curves.items():
            error.plot(curve[:, 0], curve[:, 2], label=str(novelty))
            growth.plot(curve[:, 0], curve[:, 1])
        error.set(xlabel="samples", ylabel="RMSE on held-out rows")
        growth.set(xlabel="samples", ylabel="neurons", yscale="log")
        for axes in (error, growth):
            axes.locator_params("x", nbins=4)
        error.figure.legend(title="novelty", loc="outside right center")


def neurons_per_class(folder: Path, trials: list[dict[Any, int]]) -> None:
    classes = sorted(set().union(*trials))
    counts = np.array([[trial.get(label, 0) for label in classes] for trial in trials])
    with _figure(folder / "mnist-classes.png", "MNIST: neurons added by each class") as axes:
        axes.bar(list(map(str, classes)), counts.mean(axis=0), yerr=counts.std(axis=0))
        axes.set(xlabel="class", ylabel=f"neurons, over {len(trials)} orders")


def digits(folder: Path, originals: Array, reconstructions: Array) -> None:
    side = math.isqrt(originals.shape[1])
    pairs = np.hstack([originals, reconstructions]).reshape(2, -1, 2 * side, side)
    path = folder / "mnist-reconstructions.png"
    with _figure(path, "MNIST: test images above their reconstructions") as axes:
        axes.imshow(np.block([list(row) for row in pairs]), **_GREY)
        axes.set_axis_off()


def iterations(folder: Path, curves: dict[tuple[str, int], Array]) -> None:
    """Each curve, for a rule and a number of neurons, has the columns: RMSE, seconds."""
    sizes = sorted({size for _, size in curves})
    path = folder / "cameraman-iterations.png"
    with _figure(path, "Cameraman: RMSE and time by iteration", 1, 2) as both:
        for axes, column, name in zip(both, (0, 1), ("RMSE", "seconds so far"), strict=True):
            for (rule, size), curve in curves.items():
                style = f"C{sizes.index(size)}{'-' if rule == 'rls' else '--'}"
                label = None if column else f"{RULES[rule]}, {size}"
                axes.loglog(np.arange(len(curve)) + 1, curve[:, column], style, label=label)
            axes.set(xlabel="iteration", ylabel=name)
        axes.figure.legend(title="rule, neurons", loc="outside right center")


def cameramen(folder: Path, pictures: dict[str, Array]) -> None:
    """The original, then a column for each pair of reconstructions."""
    path = folder / "cameraman-reconstructions.png"
    with _figure(path, "Cameraman: reconstructions", 2, len(pictures) // 2 + 1) as grid:
        for axes in grid.flat:
            axes.set_axis_off()
        places = np.delete(grid.T.ravel(), 1)
        for axes, (title, picture) in zip(places, pictures.items(), strict=True):
            axes.imshow(picture, **_GREY)
            axes.set_title(title)
