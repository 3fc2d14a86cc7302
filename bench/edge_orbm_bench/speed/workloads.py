"""Models and made-up rows that the speed benchmarks share."""

import numpy as np

from edge_orbm.kernels.jit import Floats
from edge_orbm.models.monitor import Monitor
from edge_orbm_bench.plant import Plant
from edge_orbm_bench.speed.timing import Lap

CHANNELS = 31  # as many as a light aircraft's engine monitor records


def monitor_and_rows(width: int, learning: bool, count: int = 1500) -> tuple[Monitor, Floats]:
    """A grown monitor, in its learning period or past it, and healthy rows that are new to it."""
    plant = Plant(width)
    monitor = Monitor(plant.channels, learn_for=None)
    monitor.update_many(plant.rows(15_000))
    if not learning:
        monitor.finish_learning()
    return monitor, plant.rows(count)


def learned_by(monitor: Monitor, lap: Lap) -> Lap:
    """`lap`, counting only the rows that `monitor` learns from, since the others cost less."""

    def counted() -> int:
        before = monitor.learned
        lap()
        return monitor.learned - before

    return counted


def patterns(count: int, width: int) -> Floats:
    """Noisy copies of ten patterns, in [0, 1], with no zeros for anyone to skip."""
    random = np.random.default_rng(0)
    bright = random.random((10, width))[random.integers(10, size=count)] < 0.3
    return np.asarray(0.6 * bright + random.uniform(0.01, 0.4, bright.shape), np.float32)
