"""The public data sets, and the splits that every method is tried on."""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from skimage import data, transform
from sklearn.model_selection import GroupKFold, StratifiedShuffleSplit

Array = NDArray[Any]
FAILURE_HORIZON = 20  # cycles


@dataclass(frozen=True)
class Split:
    train: Array
    train_labels: Array
    test: Array
    test_labels: Array

    def shuffled(self, seed: int) -> "Split":
        order = np.random.default_rng(seed).permutation(len(self.train))
        return Split(self.train[order], self.train_labels[order], self.test, self.test_labels)


def mnist(folder: Path) -> Split:
    """Any four IDX files with MNIST's names, in [0, 1]."""

    def read(name: str) -> Array:
        content = gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes())
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape[0], -1)

    def part(name: str) -> tuple[Array, Array]:
        return read(f"{name}-images-idx3") / np.float32(255), read(f"{name}-labels-idx1").ravel()

    return Split(*part("train"), *part("t10k"))


def german(root: Path, count: int) -> Iterator[Split]:
    table = np.loadtxt(root / "credit/german.data-numeric")
    return _stratified(table[:, :-1], table[:, -1] == 2, count)


def australian(root: Path, count: int) -> Iterator[Split]:
    table = np.loadtxt(root / "credit/australian.dat")
    return _stratified(table[:, :-1], table[:, -1] == 1, count)


def give_me_some_credit(root: Path, count: int) -> Iterator[Split]:
    frame = pl.read_csv(root / "credit/cs-training.csv", null_values="NA", infer_schema_length=None)
    table = frame.to_numpy()  # a row number, the label, the features
    return _stratified(table[:, 2:], table[:, 1] == 1, count)


def turbofans(root: Path, count: int) -> Iterator[Split]:
    """C-MAPSS FD001's settings and sensors, in five folds that share no engine."""
    table = np.loadtxt(root / "cmapss/train_FD001.txt")
    engines, cycles = table[:, 0].astype(int), table[:, 1]
    failing = np.bincount(engines)[engines] - cycles <= FAILURE_HORIZON
    folds = list(GroupKFold(5).split(table, groups=engines))
    return _splits(table[:, 2:], failing, folds[:count])


def cameraman() -> Array:
    image: Array = transform.resize(data.camera(), (250, 250))  # type: ignore[no-untyped-call]
    return image.astype(np.float32)


def _stratified(rows: Array, labels: Array, count: int) -> Iterator[Split]:
    splitter = StratifiedShuffleSplit(count, test_size=0.3, random_state=0)
    return _splits(rows, labels, splitter.split(rows, labels))


def _splits(rows: Array, labels: Array, indices: Any) -> Iterator[Split]:
    return (Split(rows[a], labels[a], rows[b], labels[b]) for a, b in indices)


def rmse(model: Any, rows: Array) -> float:
    return float(np.sqrt(np.mean(np.square(model.reconstruct(rows) - rows))))
