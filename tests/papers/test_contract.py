"""What every model does, whatever it is for."""

import copy
import json
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edge_orbm import OSELM, Classifier, InputError, Monitor, OnlineRBM, Stack, load
from edge_orbm.runtime import Runtime
from edge_orbm_export.onnx_export import to_onnx
from papers_support import patterns, state, with_gaps

WIDTH = 19
NAMES = [f"c{i}" for i in range(WIDTH)]
ROWS, LABELS = patterns(600, WIDTH)
GAPPY = with_gaps(ROWS)


@dataclass(frozen=True)
class Case:
    """A model, and its names for the verbs that all models have."""

    make: Callable
    answer: Callable = lambda model, rows: model.transform(rows)
    output: str = "features"
    targets: Callable = lambda labels: labels
    learn: Callable = lambda model, rows, y: model.learn_many(rows, y)
    learn_one: Callable | None = lambda model, row, y: model.learn_one(row, y)

    def teach(self, model, rows, part=slice(None)):
        self.learn(model, rows[part], self.targets(LABELS[part]))
        return model


CLASSES = {"answer": lambda model, rows: model.predict_proba(rows), "output": "probabilities"}
BATCH = CLASSES | {"learn": lambda model, rows, y: model.fit(rows, y), "learn_one": None}
TEXT = {"targets": np.array(["b", "a longer name", "ü"]).take}
WATCH = {
    "answer": lambda model, rows: model.score_many(rows).score,
    "output": "score",
    "learn": lambda model, rows, _: model.update_many(rows),
    "learn_one": lambda model, row, _: model.update(row),
}
CASES = {
    "rls monitor": Case(lambda: Monitor(NAMES, learn_for=300), **WATCH),
    "cd monitor": Case(lambda: Monitor(NAMES, rule="cd", learn_for=300), **WATCH),
    "cd": Case(lambda: OnlineRBM(WIDTH, max_hidden=21)),
    "cd-3, random start": Case(lambda: OnlineRBM(WIDTH, gibbs_steps=3, start="random"), **TEXT),
    "cd on cd, wide": Case(lambda: Stack.of(WIDTH, [300, 37], novelty=0.05)),
    "rls": Case(lambda: OnlineRBM(WIDTH, "rls")),
    "fixed rls": Case(lambda: OnlineRBM(WIDTH, "rls", n_hidden=5)),
    "cd stack": Case(lambda: Stack.of(WIDTH, [30, 9, 5])),
    "rls stack": Case(lambda: Stack.of(WIDTH, [12, 5], "rls")),
    "mixed stack": Case(lambda: Stack([OnlineRBM(WIDTH, max_hidden=40), OnlineRBM(40, "rls")])),
    "os-elm regression": Case(
        lambda: OSELM(WIDTH, 30, n_outputs=2, forgetting=0.999),
        answer=lambda model, rows: model.predict(rows),
        output="y",
        targets=lambda labels: np.stack([labels * 100.0, -labels], axis=1),
    ),
    "os-elm classes": Case(lambda: OSELM(WIDTH, 30, task="classification"), **CLASSES, **TEXT),
    "rls head": Case(lambda: Classifier(OnlineRBM(WIDTH, max_hidden=50), "rls"), **CLASSES, **TEXT),
    "rls head on a stack": Case(
        lambda: Classifier(Stack.of(WIDTH, [9, 5], "rls"), "rls"), **CLASSES
    ),
    "mlp head": Case(lambda: Classifier(OnlineRBM(WIDTH, max_hidden=50), units=16), **BATCH),
    "table": Case(lambda: Classifier.for_table(NAMES, units=16), **BATCH, **TEXT),
}
ONLINE = [name for name, case in CASES.items() if case.learn_one]


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture
def model(case):
    return case.teach(case.make(), GAPPY, slice(400))


@pytest.mark.parametrize("case", ONLINE, indirect=True)
def test_many_rows_equal_a_loop_bit_for_bit(case):
    looped = case.make()
    for row, y in zip(GAPPY, case.targets(LABELS), strict=True):
        case.learn_one(looped, row, y)
    assert state(looped) == state(case.teach(case.make(), GAPPY))


def test_saved_and_copied_models_continue_bit_for_bit_and_on_their_own(case, model, tmp_path):
    model.save(tmp_path / "model.orbm")
    before = state(model)
    twins = [load(tmp_path / "model.orbm"), copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    for twin in twins:
        assert_array_equal(case.answer(twin, GAPPY), case.answer(model, GAPPY))
        case.teach(twin, GAPPY, slice(400, None))
    assert state(model) == before
    case.teach(model, GAPPY, slice(400, None))
    assert {state(twin) for twin in twins} == {state(model)}


def test_a_new_model_saves_too(case):
    twin = copy.deepcopy(case.make())
    assert state(case.teach(twin, ROWS)) == state(case.teach(case.make(), ROWS))


@pytest.mark.parametrize("case", ONLINE, indirect=True)
def test_memory_does_not_grow(case, model):
    before = model.nbytes
    assert case.teach(model, 1 - ROWS).nbytes == before > 0


def test_missing_values_never_reach_the_answers(case, model):
    rows = GAPPY.copy()
    rows[::7], rows[:, 3] = np.nan, np.inf
    for learner in (model, case.make()):
        assert np.isfinite(case.answer(case.teach(learner, rows), rows)).all()


@pytest.mark.parametrize(
    "layout",
    [
        lambda rows: rows.astype(np.float64),
        lambda rows: rows.astype(">f4"),
        lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
        lambda rows: np.broadcast_to(rows, rows.shape),  # read-only
        lambda rows: np.ma.array(np.nan_to_num(rows), mask=~np.isfinite(rows)),
        np.asfortranarray,
        np.ndarray.tolist,
    ],
)
def test_the_layout_of_rows_makes_no_difference(case, model, layout):
    taught = case.teach(case.make(), layout(GAPPY), slice(400))
    assert_array_equal(case.answer(taught, layout(GAPPY)), case.answer(model, GAPPY))


@pytest.mark.parametrize(
    "rows",
    [
        ROWS[:, 1:],
        ROWS[:, :1],
        ROWS[:, :, None],
        [["x"] * WIDTH] * 600,
        (ROWS * 1j).tolist(),
        [None] * 600,
    ],
)
def test_bad_rows_get_one_line_and_change_nothing(case, model, rows):
    before = state(model)
    calls = [lambda: case.teach(model, rows), lambda: case.answer(model, rows)]
    if case.learn_one:
        calls.append(lambda: case.learn_one(model, rows[0], case.targets(LABELS)[0]))
    for call in calls:
        with pytest.raises(InputError, match=r"\A.+\Z"):
            call()
    assert state(model) == before


def test_no_rows_get_no_answers(case, model):
    assert len(case.answer(model, np.empty((0, WIDTH)))) == 0


def test_the_description_is_json(model):
    assert json.loads(json.dumps(model.describe(), allow_nan=False))["kind"] == type(model).__name__


def test_the_onnx_graph_agrees_on_real_rows(case, model):
    outputs = Runtime(to_onnx(model).graph).run_recording(GAPPY)
    assert_allclose(outputs[case.output], case.answer(model, GAPPY), rtol=1e-3, atol=1e-3)


def test_models_need_neither_scikit_learn_nor_scipy():
    script = """
import sys
sys.modules["scipy"] = sys.modules["sklearn"] = None
from edge_orbm import OSELM, Classifier, measure
rows, labels = [[0], [1]], [0, 1]
for model in (Classifier.for_table(["a"]), OSELM(1, task="classification")):
    assert measure(labels, model.fit(rows, labels).predict(rows)).gmean == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)
