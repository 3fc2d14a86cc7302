"""The tasks: healthy recordings to learn from, and test recordings whose faults are known."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Table = NDArray[Any]
Fault = tuple[str, str, float]  # channel, kind, size

HEALTHY, FAULTY, UNJUDGED = 0, 1, -1
FAULT_ROWS, RECOVERY_ROWS = 600, 100

CREDITS = (
    "SKAB (Katser and Kozitsin); Tennessee Eastman (Braatz group); C-MAPSS (NASA, Saxena and "
    "Goebel); Cessna 172 flights (NGAFID, Desell et al.); Garmin logs (roznet/flightlogstats). "
    "Faults in flights are synthetic."
)


class Trial(NamedTuple):
    rows: Table
    truth: Table
    culprit: int | None = None


class Case(NamedTuple):
    healthy: list[Table]
    trials: list[Trial]


def skab(data: Path) -> Iterator[Case]:
    """As on SKAB's leaderboard: each run's first 400 rows teach, and the rest are scored."""
    for folder in ("other", "valve1", "valve2"):
        for path in sorted((data / "skab" / folder).iterdir()):
            table = np.loadtxt(path, delimiter=";", skiprows=1, usecols=range(1, 10))
            yield Case([table[:400, :8]], [Trial(table[400:, :8], table[400:, 8])])


def tep(data: Path) -> Iterator[Case]:
    """500 rows teach. Run 0 is healthy, and the other 21 are faulty from row 160."""
    trials = []
    for run in range(22):
        rows = np.loadtxt(data / f"tep/d{run:02d}_te.dat")
        truth = np.where(np.arange(len(rows)) >= 160, FAULTY if run else HEALTHY, HEALTHY)
        trials.append(Trial(rows, truth))
    yield Case([np.loadtxt(data / "tep/d00.dat").T], trials)


def cmapss(data: Path, subset: str) -> Iterator[Case]:
    """50 engines teach and 30 are scored: healthy in the first third, faulty in the last 50."""
    table = np.loadtxt(data / f"cmapss/train_{subset}.txt")
    lives = [table[table[:, 0] == engine, 2:] for engine in range(1, 81)]
    trials = [Trial(life, np.full(len(life), UNJUDGED)) for life in lives[50:]]
    for life, truth, _ in trials:
        truth[: len(life) // 3], truth[-50:] = HEALTHY, FAULTY
    yield Case([life[: len(life) // 3] for life in lives[:50]], trials)


def flights(data: Path, faults: list[Fault], first: int, seed: int) -> Iterator[Case]:
    """Nine flights from `first` on teach; the other three are flown once with each fault."""
    paths = [data / f"ngafid/c172_file_{(first + n) % 12 + 1}.csv" for n in range(12)]
    names = paths[0].read_text().partition("\n")[0].split(",")
    logs = [np.loadtxt(path, delimiter=",", skiprows=1) for path in paths]
    rng = np.random.default_rng(seed)
    yield Case(logs[:9], [_spoil(log, names, fault, rng) for log in logs[9:] for fault in faults])


def rotated_flights(data: Path) -> Iterator[Case]:
    """The same faults, with each other run of three flights held out in turn."""
    for first in range(1, 12):
        yield from flights(data, FAULTS, first, seed=first)


def garmin(data: Path) -> Iterator[Case]:
    """One flight teaches, and another is flown with each fault: far too little to learn from."""
    from edge_orbm.ingest.files import Recording

    engine = ["FFlow", "OilT", "OilP", "MAP", "RPM", "TIT1", "TIT2"]
    engine += [f"{kind}{cylinder}" for kind in ("CHT", "EGT") for cylinder in range(1, 7)]
    names = [f"E1 {name}" for name in engine] + ["OAT", "IAS", "AltMSL", "VSpd", "Pitch"]
    trial, lesson = (
        np.vstack(
            [rows.values for rows in Recording(data / f"g1000/flight_{n}.csv", channels=names)]
        )
        for n in "ab"
    )
    faults = [("E1 EGT3", "bias", -120), ("E1 CHT2", "ramp", 60), ("E1 OilP", "bias", -15.0)]
    rng = np.random.default_rng(0)
    yield Case([lesson], [_spoil(trial, names, fault, rng) for fault in faults])


def _spoil(log: Table, names: list[str], fault: Fault, rng: np.random.Generator) -> Trial:
    name, kind, size = fault
    rows, channel = log.copy(), names.index(name)
    start = int(len(rows) * rng.uniform(0.3, 0.6))
    stop = start + FAULT_ROWS
    values = rows[start:stop, channel]
    if kind == "stuck":
        values[:] = values[0]
    elif kind == "gain":
        values *= size
    else:
        values += np.linspace(size / 3 if kind == "ramp" else size, size, FAULT_ROWS)
    truth = np.full(len(rows), HEALTHY)
    truth[start:stop], truth[stop : stop + RECOVERY_ROWS] = FAULTY, UNJUDGED
    return Trial(rows, truth, channel)


FAULTS: list[Fault] = [
    ("E1_EGT3", "bias", -80),
    ("E1_CHT2", "ramp", 50),
    ("E1_OilP", "bias", -12),
    ("E1_FFlow", "gain", 1.25),
    ("IAS", "stuck", 0),
]
# These and their seed and order of flights played no part in choosing the defaults.
FRESH_FAULTS: list[Fault] = [
    ("E1_EGT4", "bias", 120),
    ("E1_CHT1", "ramp", -50),
    ("E1_CHT3", "gain", 1.1),
    ("AltB", "bias", 300),
    ("E1_OilP", "stuck", 0),
]

Task = Callable[[Path], Iterator[Case]]
TASKS: dict[str, Task] = {
    "skab": skab,
    "tep": tep,
    "cmapss": partial(cmapss, subset="FD002"),
    "flights": partial(flights, faults=FAULTS, first=0, seed=0),
    "cmapss-fd001": partial(cmapss, subset="FD001"),
    "flights-rotated": rotated_flights,
    "flights-fresh": partial(flights, faults=FRESH_FAULTS, first=7, seed=7),
    "garmin": garmin,
}
