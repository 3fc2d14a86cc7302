"""What this machine is, and what one monitor costs on it."""

import os
import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import llvmlite.binding
import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels.jit import Floats
from edge_orbm.models.monitor import Monitor
from edge_orbm_bench.plant import Plant
from edge_orbm_bench.speed.timing import at_once, each, rates
from edge_orbm_bench.speed.workloads import CHANNELS, learned_by, monitor_and_rows

TAIL_TARGET = 50  # the 99.99th percentile, in medians
_LATENCY_ROWS, _REPLAYS = 150_000, 3


def hardware() -> dict[str, Any]:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu = {key.strip(): value.strip() for key, _, value in lines}
    return {
        "processor": cpu.get("Model") or cpu.get("model name") or platform.machine(),
        "core": llvmlite.binding.get_host_cpu_name(),
        "architecture": platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gb": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9,
        "load": os.getloadavg()[0],
        "python": platform.python_version(),
        "numba": version("numba"),
    }


def throughput() -> dict[str, Any]:
    """After the learning period, where a monitor spends its life."""
    monitor, rows = monitor_and_rows(CHANNELS, learning=False)
    laps = each(monitor.update, rows), at_once(monitor.update_many, rows)
    one, many = rates(*(learned_by(monitor, lap) for lap in laps))
    return {
        "channels": CHANNELS,
        "neurons": monitor.n_hidden,
        "model_bytes": monitor.nbytes,
        "update_rows_a_second": one,
        "update_many_rows_a_second": many,
    }


def latency() -> dict[str, Any]:
    """Microseconds a call, from a monitor's first row until well after its learning period.

    A row does the same work in each replay, so its least time is the monitor's `own`, without
    the system's interruptions.
    """
    plant = Plant(CHANNELS)
    rows = plant.rows(_LATENCY_ROWS)
    replays = np.array([_timed(Monitor(plant.channels), rows) for _ in range(_REPLAYS)])
    return {"seen": _percentiles(replays), "own": _percentiles(replays.min(0))}


def _timed(monitor: Monitor, rows: Floats) -> NDArray[np.float64]:
    spans, clock, update = np.empty(len(rows)), time.perf_counter_ns, monitor.update
    for at, row in enumerate(rows):
        began = clock()
        update(row)
        spans[at] = clock() - began
    return spans / 1000


def _percentiles(spans: NDArray[np.float64]) -> dict[str, Any]:
    p50, p99, tail, worst = np.percentile(spans, [50, 99, 99.99, 100]).tolist()
    return {
        "p50_us": p50,
        "p99_us": p99,
        "p99_99_us": tail,
        "worst_us": worst,
        "times": tail / p50,
        "target": TAIL_TARGET,
        "met": tail <= TAIL_TARGET * p50,
    }
