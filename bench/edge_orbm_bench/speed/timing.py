"""Timing several pieces of work so that a noisy machine treats them alike."""

import time
from collections.abc import Callable, Iterable
from statistics import median
from typing import Any

Lap = Callable[[], int]  # does a little of the work, and returns how many rows that was


def each(action: Callable[[Any], object], rows: Iterable[Any]) -> Lap:
    """A lap that makes one call for each of `rows`."""
    ready = list(rows)

    def lap() -> int:
        for row in ready:
            action(row)
        return len(ready)

    return lap


def at_once(action: Callable[[Any], object], rows: Any) -> Lap:
    """A lap that makes one call for all of `rows`."""

    def lap() -> int:
        action(rows)
        return len(rows)

    return lap


def rates(*laps: Lap, rounds: int = 7, seconds: float = 0.04) -> list[float]:
    """Rows a CPU second for each lap: the median of rounds in which they take turns."""
    for lap in laps:
        lap()  # compiles, and fills the caches
    table = [[_rate(lap, seconds) for lap in laps] for _ in range(rounds)]
    return [median(column) for column in zip(*table, strict=True)]


def _rate(lap: Lap, seconds: float) -> float:
    began, rows = time.process_time(), lap()
    while (spent := time.process_time() - began) < seconds:
        rows += lap()
    return rows / spent
