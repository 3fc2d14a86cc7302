"""edge-orbm beside other libraries, on the same rows. Each peer's input is prepared beforehand."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from edge_orbm.models.oselm import OSELM
from edge_orbm.models.rbm import OnlineRBM
from edge_orbm.runtime import Runtime
from edge_orbm_bench.speed.timing import Lap, at_once, each, rates
from edge_orbm_bench.speed.workloads import CHANNELS, learned_by, monitor_and_rows, patterns
from edge_orbm_export.onnx_export import to_onnx


class Peer(NamedTuple):
    module: str
    name: str


class Race(NamedTuple):
    work: str
    peer: Peer
    target: float  # times the peer's rate
    prepare: Callable[[], tuple[Lap, Lap]]  # ours and the peer's

    @property
    def possible(self) -> bool:
        return find_spec(self.peer.module) is not None

    def run(self) -> dict[str, Any]:
        ours, theirs = rates(*self.prepare())
        return {
            "work": self.work,
            "peer": self.peer.name,
            "rows_a_second": ours,
            "peer_rows_a_second": theirs,
            "times": ours / theirs,
            "target": self.target,
            "met": ours >= self.target * theirs,
        }


def _monitor(learning: bool, many: bool) -> tuple[Lap, Lap]:
    from river.anomaly import HalfSpaceTrees

    monitor, rows = monitor_and_rows(CHANNELS, learning)
    scaled = (rows - rows.min(0)) / np.ptp(rows, axis=0)
    trees: Any = HalfSpaceTrees(seed=0)

    def score_and_learn(row: dict[str, float]) -> None:
        trees.score_one(row)
        trees.learn_one(row)

    dicts = (dict(zip(monitor.channels, row, strict=True)) for row in scaled.tolist())
    ours = at_once(monitor.update_many, rows) if many else each(monitor.update, rows)
    return learned_by(monitor, ours), each(score_and_learn, dicts)


def _cd(width: int, neurons: int, many: bool) -> tuple[Lap, Lap]:
    from sklearn.neural_network import BernoulliRBM

    ours = OnlineRBM(width, n_hidden=neurons, marginal=0)  # so that no row is skipped
    theirs = BernoulliRBM(neurons, learning_rate=0.01, batch_size=10, n_iter=1, random_state=0)
    if many:  # enough rows for the setting-up in each `fit` to count for little
        rows = patterns(2000, width)
        return at_once(ours.learn_many, rows), at_once(theirs.fit, rows)
    rows = patterns(100, width)
    return each(ours.learn_one, rows), each(theirs.partial_fit, rows[:, None])


def _oselm(neurons: int) -> tuple[Lap, Lap]:
    from pyoselm import OSELMRegressor

    rows = patterns(3 * neurons, CHANNELS).astype(np.float64)
    targets = np.sin(rows.sum(1))
    ours = OSELM(CHANNELS, neurons, input_range=(0, 1)).fit(rows, targets)
    theirs = OSELMRegressor(neurons, use_woodbury=True).fit(rows, targets)  # its faster method
    return (
        each(lambda pair: ours.learn_one(*pair), zip(rows, targets.tolist(), strict=True)),
        each(lambda pair: theirs.fit(*pair), zip(rows[:, None], targets[:, None], strict=True)),
    )


def _frozen_monitor() -> tuple[Lap, Lap]:
    monitor, rows = monitor_and_rows(CHANNELS, learning=False)
    graph = Runtime(to_onnx(monitor).graph)
    inputs = {"state": np.zeros((1, graph.widths["state"]), np.float32)}
    run, wanted = graph.session.run, ["next_state", "score", "alarm", "top_channel"]

    def step(row: Any) -> None:
        inputs["x"] = row
        inputs["state"] = run(wanted, inputs)[0]

    return each(monitor.freeze().update, rows), each(step, rows[:, None])


def _transform(width: int, neurons: int) -> tuple[Lap, Lap]:
    rbm, rows = OnlineRBM(width, n_hidden=neurons), patterns(10_000, width)
    run = Runtime(to_onnx(rbm).graph).session.run
    return at_once(rbm.transform, rows), at_once(lambda x: run(None, {"x": x}), rows)


_TREES = Peer("river", "River HalfSpaceTrees")
_PARTIAL_FIT = Peer("sklearn", "scikit-learn partial_fit")
_FIT = Peer("sklearn", "scikit-learn fit")
_PYOSELM = Peer("pyoselm", "pyoselm")
_ONNX = Peer("onnxruntime", "onnxruntime")

RACES = [
    Race("Monitor.update, learning period", _TREES, 10, partial(_monitor, True, many=False)),
    Race("Monitor.update, afterwards", _TREES, 10, partial(_monitor, False, many=False)),
    Race("Monitor.update_many, learning period", _TREES, 20, partial(_monitor, True, many=True)),
    Race("Monitor.update_many, afterwards", _TREES, 20, partial(_monitor, False, many=True)),
    Race("CD learn_one, 784×400", _PARTIAL_FIT, 25, partial(_cd, 784, 400, many=False)),
    Race("CD learn_one, 32×16", _PARTIAL_FIT, 100, partial(_cd, 32, 16, many=False)),
    Race("CD learn_many, 784×400", _FIT, 4, partial(_cd, 784, 400, many=True)),
    Race("CD learn_many, 32×16", _FIT, 10, partial(_cd, 32, 16, many=True)),
    Race("OS-ELM learn_one, 31×20", _PYOSELM, 100, partial(_oselm, 20)),
    Race("OS-ELM learn_one, 31×100", _PYOSELM, 100, partial(_oselm, 100)),
    Race("Frozen Monitor.update", _ONNX, 3, _frozen_monitor),
    Race("transform 10,000 rows, 784×400", _ONNX, 1, partial(_transform, 784, 400)),
    Race("transform 10,000 rows, 32×16", _ONNX, 1, partial(_transform, 32, 16)),
]
