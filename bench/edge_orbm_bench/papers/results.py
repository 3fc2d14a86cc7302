"""What an experiment hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Run:
    """What the experiments were asked for."""

    data: Path
    plots: Path
    orders: int
    splits: int
    baselines: bool
    say: Callable[[str], None]  # what is being done now


@dataclass(frozen=True)
class Result:
    """One method's score: measured here, or with `runs` of 0 quoted from the paper."""

    method: str
    score: float
    spread: float | None = None  # standard deviation
    runs: int = 0
    neurons: float | None = None
    seconds: float | None = None
    target: str = ""
    met: bool | None = None
    details: dict[str, float] = field(default_factory=dict)

    @staticmethod
    def of(method: str, scores: Sequence[float], **means: Sequence[float]) -> "Result":
        spread = float(np.std(scores, ddof=1)) if len(scores) > 1 else None
        details = {name: float(np.mean(values)) for name, values in means.items() if len(values)}
        neurons, seconds = details.pop("neurons", None), details.pop("seconds", None)
        score = float(np.mean(scores))
        return Result(method, score, spread, len(scores), neurons, seconds, details=details)


@dataclass(frozen=True)
class Table:
    title: str
    measure: str
    results: list[Result]
