"""Monitors of format version 1, which were scored in another way.

Their ranges, regimes and covariance carry over as they are. They measured their errors on rows that
they had just learned, and sudden change not at all, so the new limits start from cautious guesses
and go on calibrating.
"""

import numpy as np

from edge_orbm.kernels.library import step
from edge_orbm.kernels.monitor.constants import BINS_PER_DOUBLING, CLIP, FEW, RECORD
from edge_orbm.kernels.monitor.state import (
    ALARM,
    BEHAVIOUR_FLAG,
    BINS,
    LEARNING,
    NORMAL,
    OFF,
    STUCK,
    STUCK_FLAG,
)
from edge_orbm.models.monitor.memory import Doubles, Memory
from edge_orbm.models.monitor.pooling import set_covariance
from edge_orbm.snapshot import Arrays, Snapshot

_SAME_SCALARS = [
    "sensitivity",
    "paused",
    "samples",
    "learned",
    "studied",
    "ready",
    "parks",
    "jitter",
    "calibrated",
]
_SAME_ARRAYS = [
    "origin",
    "gain",
    "seen",
    "last",
    "low",
    "high",
    "rises",
    "falls",
    "rest",
    "precision",
    "spread",
    "spread_quick",
    "spread_slow",
    "previous",
    "surprise",
    "quick",
    "slow",
    "expected",
    "status",
]
_VOTES_FOR_A_CODE = 3


def from_version_1(snapshot: Snapshot, m: Memory) -> None:
    numbers, old = snapshot.meta["scalars"], snapshot.arrays
    for name in _SAME_SCALARS:
        setattr(m, name, numbers[name])
    for name in _SAME_ARRAYS:
        setattr(m, name, old[name])
    _take_channels(old, m)
    _take_network(numbers, old, m)
    _take_calibration(numbers, old, m)
    step.renew_judge(m.array)
    _take_recording(numbers, old, m)


def _take_channels(old: Arrays, m: Memory) -> None:
    scale = 1 / old["gain"].astype(np.float64)
    m.mean, m.variance = m.origin + old["average"] * scale, old["variance"] * scale**2
    m.resolution = np.where(old["resolution"] > 0, old["resolution"], np.inf)
    m.turns = np.minimum(m.rises, m.falls) * np.isfinite(old["stuck_after"])
    m.rest_repeats, m.most_repeats = old["rest_run"] + 1, old["longest_run"] + 1
    # Zero was taken for a code, and is a reading now, unless an operator had called it dead.
    is_code = (old["votes"] >= _VOTES_FOR_A_CODE) & (old["sentinel"] != 0) | np.isinf(old["votes"])
    m.code = np.where(is_code, old["sentinel"], np.nan)


def _take_network(numbers: dict[str, float], old: Arrays, m: Memory) -> None:
    m.mass, m.regimes = numbers["mass"], len(old["visits"])
    for name in ("centres", "noises", "visits"):
        getattr(m, name)[: len(old["visits"])] = old[name]
    m.readings = m.visits[:, None]
    weights: Doubles = old["weights"].astype(np.float64)
    if len(weights):
        inside = weights.T @ np.linalg.pinv(old["covariance"] * m.mass, hermitian=True) @ weights
        outside = (np.eye(weights.shape[1]) - weights.T @ weights) * numbers["leftover"]
        set_covariance(m, inside + outside)


def _take_calibration(numbers: dict[str, float], old: Arrays, m: Memory) -> None:
    m.liveliness, m.restlessness = numbers["liveliness"], min(numbers["jitter"] / 2, 1)
    m.spread_sudden = np.maximum(m.spread - m.spread_quick, old["spread_band"])
    m.spread_step, m.spread_beyond = 2 * m.spread_sudden / m.precision, 1 / RECORD
    m.spread_shake = 1 / 2  # it never measured how much a channel's noise varies
    for counts, peak in ((m.lasting_counts, 1), (m.sudden_counts, CLIP / FEW)):
        at = np.log2(numbers["threshold"] * peak) * BINS_PER_DOUBLING
        counts[int(np.clip(at, 0, BINS - 1))] = 1


def _take_recording(numbers: dict[str, float], old: Arrays, m: Memory) -> None:
    m.reading, m.repeats, m.runs = old["x"], old["run"] + 1, numbers["running"] * m.gate
    m.latest, m.score, m.top = old["x"], numbers["score"], numbers["top"]
    m.state = OFF if numbers["state"] == OFF else NORMAL if m.ready else LEARNING
    if numbers["raised"]:
        top = int(m.top)
        m.state, m.alarm_rows, m.blame[top] = ALARM, 1, 1
        if m.status[top] == STUCK:
            m.stuck[top], m.flags[top] = 1, STUCK_FLAG
            m.repeats[top] = max(m.repeats[top], min(m.stuck_after[top] + 1, RECORD**2))
        else:
            m.blamed[top], m.flags[top] = FEW, BEHAVIOUR_FLAG
