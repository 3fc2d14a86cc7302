"""Every experiment, by name."""

from collections.abc import Callable, Iterator, Sequence

from edge_orbm.errors import InputError
from edge_orbm_bench.papers import images, reconstruction, tables
from edge_orbm_bench.papers.results import Run, Table

# Each with a file that it reads from the data folder.
EXPERIMENTS: dict[str, tuple[Callable[[Run], Table], str | None]] = {
    "mnist": (images.mnist, "mnist/train-images-idx3-ubyte.gz"),
    "german": (tables.german, "credit/german.data-numeric"),
    "australian": (tables.australian, "credit/australian.dat"),
    "gmsc": (tables.give_me_some_credit, "credit/cs-training.csv"),
    "cmapss": (tables.turbofans, "cmapss/train_FD001.txt"),
    "cameraman": (reconstruction.cameraman, None),
}


def run_experiments(names: Sequence[str], run: Run) -> Iterator[Table]:
    """Look for all the data first, then run each in turn."""
    for name in names:
        if (file := EXPERIMENTS[name][1]) and not (run.data / file).is_file():
            raise InputError(
                f"{name} needs {run.data / file}: give its folder with --data or EDGE_ORBM_DATA"
            )
    if {"mnist", "cameraman"}.intersection(names):
        run.plots.mkdir(parents=True, exist_ok=True)
    return (EXPERIMENTS[name][0](run) for name in names)
