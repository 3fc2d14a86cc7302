"""`edge-orbm score` on a large CSV file, against `pandas.read_csv` of the same file."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import polars as pl

from edge_orbm.models.monitor import Monitor
from edge_orbm_bench import rig
from edge_orbm_bench.plant import Plant
from edge_orbm_bench.speed.workloads import CHANNELS

_ROUNDS, _BLOCK = 3, 100_000

# pandas is timed after its import, and edge-orbm from before Python starts.
_READ_CSV = """
import pandas, sys, time
began = time.monotonic()
pandas.read_csv(sys.argv[1])
print(time.monotonic() - began)
"""


def measure(folder: Path, rows: int, say: Callable[[str], None]) -> list[dict[str, Any]]:
    """Seconds on the clock, on one core and on all of them, since both programs use threads."""
    model, recording = folder / "plant.orbm", folder / "plant.csv"
    say("Writing the file")
    _prepare(model, recording, rows)
    available, results = sorted(os.sched_getaffinity(0)), []
    timers: list[Callable[[], float]] = [lambda: _score(model, recording)]
    if find_spec("pandas"):
        timers.append(lambda: float(_python("-c", _READ_CSV, recording, stdout=subprocess.PIPE)))
    for cores in sorted({1, len(available)}):
        say(f"Cores: {cores}")
        os.sched_setaffinity(0, available[:cores])  # which the programs inherit
        rounds = [[timer() for timer in timers] for _ in range(_ROUNDS)]
        ours, *peer = map(median, zip(*rounds, strict=True))
        results.append(
            {
                "rows": rows,
                "megabytes": recording.stat().st_size / 1e6,
                "cores": cores,
                "seconds": ours,
                "peer_seconds": peer[0] if peer else None,
                "times": peer[0] / ours if peer else None,
                "target": 1,
                "met": ours <= peer[0] if peer else None,
            }
        )
    return results


def _prepare(model: Path, recording: Path, rows: int) -> None:
    plant = Plant(CHANNELS)
    monitor = Monitor(plant.channels)
    monitor.learn_many(plant.rows(15_000))
    monitor.save(model)
    with recording.open("wb") as file:
        for first in range(0, rows, _BLOCK):
            times = int(rig.START) + np.arange(first, min(first + _BLOCK, rows))
            block = pl.DataFrame(plant.rows(len(times)), plant.channels, orient="row")
            block.insert_column(0, pl.Series("time", times))
            block.write_csv(file, include_header=not first, float_precision=3)


def _score(model: Path, recording: Path) -> float:
    began = time.monotonic()
    _python("-m", "edge_orbm", "score", model, recording, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def _python(*arguments: str | Path, stdout: int) -> bytes:
    done = subprocess.run([sys.executable, *arguments], stdout=stdout, stderr=subprocess.PIPE)
    if done.returncode:
        raise ChildProcessError(done.stderr.decode().strip().rpartition("\n")[2] or "it was killed")
    return done.stdout
