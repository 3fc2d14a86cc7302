"""Simulated flights of a four-cylinder light aircraft, for trying things out.

The numbers are plausible, and come from no real aircraft.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

Curve = NDArray[np.float64]

FIRST_DEPARTURE = 1_767_258_000  # 2026-01-01 09:00 UTC
TURNAROUND = 3600  # seconds on the ground between flights

# When each phase ends as a share of the flight, its power, airspeed (kt) and climb (ft/min).
PHASES = {
    "taxi": (0.10, 0.12, 8, 0),
    "climb": (0.28, 1.00, 76, 650),
    "cruise": (0.70, 0.72, 108, 0),
    "descent": (0.92, 0.35, 92, -530),
    "taxi in": (1.00, 0.12, 8, 0),
}


@dataclass(frozen=True)
class Flight:
    """One row a second. `time` is in Unix seconds."""

    channels: list[str]
    time: Curve
    rows: NDArray[np.float32]

    def with_fault(self, channel: str, offset: float, start: int, rows: int) -> Self:
        """A copy in which `channel` reads `offset` more, for `rows` rows from row `start`."""
        faulty = self.rows.copy()
        faulty[start : start + rows, self.channels.index(channel)] += offset
        return replace(self, rows=faulty)

    def write_csv(self, path: str | Path) -> None:
        header = ",".join(["time", *self.channels])
        formats = ["%d"] + ["%.2f"] * len(self.channels)
        np.savetxt(path, np.c_[self.time, self.rows], formats, ",", header=header, comments="")


def fly(number: int = 0, seconds: int = 1800) -> Flight:
    """A healthy flight. Its number seeds the weather and the pilot, and puts it after the last.

    >>> flight = fly(3).with_fault("egt_3", -120, start=800, rows=300)
    >>> flight.rows.shape
    (1800, 17)
    """
    rng = np.random.default_rng(number)

    def wander(size: float, lag: float) -> Curve:
        return _lag(np.r_[0, rng.normal(0, size * np.sqrt(2 * lag), seconds)], lag)[1:]

    ends, *targets = np.array(list(PHASES.values())).T
    ends[:-1] += rng.uniform(-0.015, 0.015, len(ends) - 1)
    phase = np.searchsorted(ends * seconds, np.arange(seconds))
    power, airspeed, climb = (target[phase] for target in targets)
    aloft = _lag(airspeed > 40, 8)

    power = _lag(power * rng.uniform(0.96, 1.02), 5) + wander(0.012, 30)
    gusts = wander(45, 6) * aloft
    airspeed = _lag(airspeed, 14) + wander(1.2, 12) - gusts / 40
    climb = _lag(climb, 8) * min(1, 3000 / seconds)  # a long flight stays under its ceiling
    climb[climb < 0] *= climb[climb > 0].sum() / -climb[climb < 0].sum()  # land at field height
    altitude = 600 + np.cumsum(climb) / 60 + wander(8, 20) * aloft
    outside = rng.uniform(55, 70) - 3.5 * altitude / 1000
    head = _lag(215 + 205 * power - 0.35 * airspeed + 0.6 * outside, 70)
    oil = _lag(120 + 60 * power + 0.4 * outside, 200)
    exhaust = _lag(1080 + 520 * power - 230 * power**2, 6) + wander(5, 40)

    sensors = {  # the true value, and the sensor's noise
        "rpm": (760 + 1650 * power + 1.9 * airspeed, 6),
        "fuel_flow": (1.2 + 11.5 * power**2 + 1.5 * power, 0.07),
        **{f"egt_{n}": (exhaust + bias, 2.5) for n, bias in enumerate((-18, 7, 22, -9), 1)},
        **{f"cht_{n}": (head * gain, 0.7) for n, gain in enumerate((0.96, 0.98, 1.04, 1.02), 1)},
        "oil_pressure": (84 + 20 * power - 0.17 * oil, 0.35),
        "oil_temp": (oil, 0.4),
        "airspeed": (airspeed, 0.5),
        "altitude": (altitude, 3),
        "vertical_speed": (climb + gusts, 12),
        "pitch": (1 + (climb + gusts) / 110, 0.2),
        "outside_temp": (outside, 0.3),
    }
    rows = np.column_stack([rng.normal(*sensor) for sensor in sensors.values()])
    departure = FIRST_DEPARTURE + number * (seconds + TURNAROUND)
    return Flight(list(sensors), departure + np.arange(float(seconds)), rows.round(2).astype("f4"))


def _lag(target: NDArray[np.float64 | np.bool_], seconds: float) -> Curve:
    """What follows `target` with a first-order lag, having been settled at its first value."""
    weights = np.exp(-np.arange(6 * seconds) / seconds)
    padded = np.pad(target.astype(float), (len(weights) - 1, 0), "edge")
    return np.convolve(padded, weights / weights.sum(), "valid")
