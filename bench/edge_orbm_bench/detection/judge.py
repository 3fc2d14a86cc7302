"""Figures for a detector on a task. All are point-wise, with no point adjustment."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from edge_orbm_bench.detection.tasks import FAULTY, HEALTHY, Case, Table, Trial


class Answer(NamedTuple):
    score: Table
    alarm: Table | None = None
    top_channel: Table | None = None


Scorer = Callable[[Table], Answer]
Detector = Callable[[list[Table]], Scorer]


def judge(detector: Detector, cases: Iterable[Case]) -> dict[str, float]:
    """`caught` is the share of faulty rows that score above 99% of the healthy ones."""
    caught, trials, answers = [], [], []
    for case in cases:
        scorer = detector(case.healthy)
        given = [scorer(trial.rows) for trial in case.trials]
        score = np.nan_to_num(np.concatenate([answer.score for answer in given]))
        truth = np.concatenate([trial.truth for trial in case.trials])
        caught.append(np.mean(score[truth == FAULTY] > np.quantile(score[truth == HEALTHY], 0.99)))
        trials += case.trials
        answers += given
    figures = {"caught": float(np.mean(caught))}
    return figures if answers[0].alarm is None else figures | _judge_alarms(trials, answers)


def _judge_alarms(trials: list[Trial], answers: list[Answer]) -> dict[str, float]:
    hits = false = onsets = blamed = 0
    for (_, truth, culprit), answer in zip(trials, answers, strict=True):
        alarm = np.asarray(answer.alarm)
        hits += np.sum(alarm & (truth == FAULTY))
        false += np.sum(alarm & (truth == HEALTHY))
        onsets += np.sum(np.diff(alarm, prepend=False) & alarm & (truth == HEALTHY))
        blamed += np.sum(alarm & (truth == FAULTY) & (answer.top_channel == culprit))
    truth = np.concatenate([trial.truth for trial in trials])
    figures = {
        "f1": 2 * hits / (hits + false + np.sum(truth == FAULTY)),
        "false_alarm_rate": false / np.sum(truth == HEALTHY),
        "false_alarms_a_recording": onsets / len(trials),
    }
    if trials[0].culprit is not None:
        figures["blame"] = blamed / max(hits, 1)
    return {name: float(value) for name, value in figures.items()}
