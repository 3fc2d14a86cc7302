"""A monitor's graph, and a made-up recording that takes it down every path."""

import itertools

import numpy as np

from edge_orbm.errors import InputError
from edge_orbm.kernels.jit import Floats
from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.models.memory import Memory
from edge_orbm.models.monitor import Monitor
from edge_orbm.runtime import TOLERANCE
from edge_orbm.verdict import STATUSES
from edge_orbm_export.monitor_graph import MonitorGraph
from edge_orbm_export.recipe import Recipe


def recipe(monitor: Monitor) -> Recipe:
    if not monitor.memory.s[at.READY]:
        raise InputError(f"the monitor is still learning ({monitor.learned:,} rows so far)")
    frozen = monitor.freeze()
    for seed in itertools.count():  # rounding may decide an alarm that is too close to call
        rows = _recording(frozen.memory, np.random.default_rng(seed))
        verdicts = frozen.score_many(rows, explain=True)
        margin = abs(verdicts.score[:, None] - [1, tuning.CLEAR_BELOW]).min()
        if margin > TOLERANCE or seed == 20:
            break
    answers = {name: getattr(verdicts, name) for name in ("score", "alarm", "status")}
    metadata = {
        "channels": monitor.channels,
        "threshold": 1.0,
        "statuses": STATUSES,
        "running": monitor.running,
        "neurons": monitor.n_hidden,
    }
    return Recipe(MonitorGraph(frozen.memory), rows, answers, metadata)


def _recording(memory: Memory, rng: np.random.Generator) -> Floats:
    """Visits to the regimes, then an offset, missing values and a channel that stands still."""
    rows, (centres, _, visits) = memory.rows, memory.regimes()
    width = rows.shape[1]
    regimes = np.resize(np.argsort(-visits), 24).repeat(5)
    z = centres[regimes] + rng.normal(size=(len(regimes), width)) / rows[at.PRECISION] ** 0.5 / 3
    z[30:45, rng.integers(width)] += 10
    z[60:75][rng.random((15, width)) < min(0.3, 2 / width)] = np.nan
    z[75] = np.nan
    z[90:, np.argmin(rows[at.STUCK_AFTER])] = z[89, np.argmin(rows[at.STUCK_AFTER])]
    return np.asarray(rows[at.ORIGIN] + z / rows[at.GAIN], np.float32)
