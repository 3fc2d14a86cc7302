"""Looks for cliffs: other widths, other layouts of input, and input that stands still."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from edge_orbm.kernels.jit import Floats
from edge_orbm.models.oselm import OSELM
from edge_orbm.models.rbm import OnlineRBM
from edge_orbm_bench.speed.timing import at_once, each, rates
from edge_orbm_bench.speed.workloads import monitor_and_rows, patterns

CLIFF = 2  # times the cost of float32 rows, plus NumPy's own for converting to them
_ROWS, _NEURONS = 750, 32
_SETTLING = 100_000  # flat rows: enough for 0.999 ** n to become denormal


class Subject(NamedTuple):
    """A model that is ready to be timed."""

    neurons: int
    rows: Floats
    one: Callable[[Any], object]
    many: Callable[[Any], object]


def _monitor(width: int, learning: bool, frozen: bool = False) -> Subject:
    monitor, rows = monitor_and_rows(width, learning, _ROWS)
    monitor = monitor.freeze() if frozen else monitor
    return Subject(monitor.n_hidden, rows, monitor.update, monitor.update_many)


def _rbm(width: int, rule: str, learn: bool = True) -> Subject:
    rbm = OnlineRBM(width, rule, n_hidden=min(width, _NEURONS), marginal=0)
    verbs = (rbm.learn_one, rbm.learn_many) if learn else (rbm.transform, rbm.transform)
    return Subject(rbm.n_hidden, patterns(_ROWS, width), *verbs)


def _oselm(width: int) -> Subject:
    model = OSELM(width, _NEURONS, input_range=(0, 1), forgetting=0.999)
    return Subject(
        _NEURONS,
        patterns(_ROWS, width),
        lambda row: model.learn_one(row, 1.0),
        lambda rows: model.learn_many(rows, np.ones(len(rows))),
    )


SUBJECTS: dict[str, Callable[[int], Subject]] = {
    "Monitor, learning period": lambda width: _monitor(width, learning=True),
    "Monitor, afterwards": lambda width: _monitor(width, learning=False),
    "Monitor, frozen": lambda width: _monitor(width, learning=False, frozen=True),
    "CD": lambda width: _rbm(width, "cd"),
    "RLS": lambda width: _rbm(width, "rls"),
    "transform": lambda width: _rbm(width, "cd", learn=False),
    "OS-ELM": _oselm,
}


def measure(work: str, widths: Sequence[int]) -> Iterator[dict[str, Any]]:
    """Microseconds a row, at one row a call and then at many."""
    pairs = [(SUBJECTS[work](width), _settled(SUBJECTS[work](width))) for width in widths]
    for many in (False, True):
        for subject, flat in pairs:
            costs, cliffs = _costs(subject, flat, many)
            width = subject.rows.shape[1]
            yield {
                "work": work,
                "rows_a_call": _ROWS if many else 1,
                "channels": width,
                "neurons": subject.neurons,
                "microseconds": costs,
                "ns_a_weight": 1000 * costs["float32"] / (width * max(subject.neurons, 1)),
                "cliffs": cliffs,
            }


def _settled(subject: Subject) -> Subject:
    """After it has learned ordinary rows, and then a long stretch of zeros."""
    subject.many(subject.rows)
    zeros = np.zeros_like(subject.rows)
    for _ in range(_SETTLING // len(zeros)):
        subject.many(zeros)
    return subject._replace(rows=zeros)


def _costs(subject: Subject, flat: Subject, many: bool) -> tuple[dict[str, float], list[str]]:
    rows, lap = subject.rows, at_once if many else each
    layouts = {
        "float32": rows,
        "float64": rows.astype(np.float64),
        "strided": np.asfortranarray(rows),
        "list": rows.tolist(),
    }
    laps = [lap(subject.many if many else subject.one, given) for given in layouts.values()]
    laps.append(lap(flat.many if many else flat.one, flat.rows))
    laps += [lap(_converted, given) for given in layouts.values()]
    spent = [1e6 / rate for rate in rates(*laps, rounds=3, seconds=0.005)]
    costs = dict(zip([*layouts, "flat"], spent, strict=False))
    converting = dict(zip(layouts, spent[len(costs) :], strict=True))
    allowed = {name: CLIFF * (costs["float32"] + converting.get(name, 0)) for name in costs}
    return costs, [name for name in costs if costs[name] > allowed[name]]


def _converted(given: Any) -> Floats:
    return np.ascontiguousarray(given, np.float32)
