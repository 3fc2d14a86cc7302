import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from edge_orbm import OSELM, InputError
from edge_orbm_export.onnx_export import to_onnx
from papers_support import patterns, state


def batch_fit(h, targets, ridge):
    penalty = np.sqrt(ridge) * np.eye(h.shape[1])
    padded = np.concatenate([targets, np.zeros((len(penalty), *targets.shape[1:]))])
    return np.linalg.lstsq(np.vstack([h, penalty]), padded)[0]


@settings(max_examples=30)
@given(st.integers(1, 12), st.integers(1, 70), st.lists(st.integers(0, 200), max_size=8))
def test_chunks_of_any_size_equal_batch_least_squares(inputs, neurons, cuts):
    random = np.random.default_rng(0)
    rows = random.uniform(-1, 1, (200, inputs))
    targets = np.sin(3 * rows[:, [0, -1]]) + random.normal(0, 0.1, (200, 2))
    model = OSELM(inputs, neurons, n_outputs=2)
    for chunk in np.split(np.arange(200), sorted(cuts)):
        model.learn_many(rows[chunk], targets[chunk])
    h = model.transform(rows)
    assert_allclose(model.predict(rows), h @ batch_fit(h, targets, 1e-10), atol=1e-7)


def test_it_is_exact_where_the_normal_equations_fail():
    rows = np.linspace(-10, 10, 2000)[:, None]
    targets = np.sinc(rows[:, 0] / np.pi)
    model = OSELM(1, 16, input_range=(-10, 10), ridge=0).fit(rows, targets)
    h = model.transform(rows)
    assert np.linalg.cond(h) > 1e9
    assert_allclose(model.predict(rows), h @ np.linalg.lstsq(h, targets, rcond=0)[0], atol=1e-5)


def test_large_output_weights_survive_export():
    rows = np.linspace(1000, 3000, 500)[:, None]
    model = OSELM(1, 50, input_range=(1000, 3000)).fit(rows, np.sin(rows[:, 0] / 100))
    assert abs(model.output_weights).max() > 1e3
    assert to_onnx(model).vectors["y"].std() > 0.1


def test_classes_that_come_late_equal_batch_least_squares():
    rows, labels = patterns(300, 10, classes=4)
    model = OSELM(10, 25, task="classification")
    for label in (2, 0, 3, 1):
        model.learn_many(rows[labels == label], labels[labels == label])
    expected = batch_fit(model.transform(rows), np.eye(4)[labels], 1e-10)
    assert_allclose(model.output_weights, expected, atol=1e-7)
    assert_array_equal(model.classes_, [0, 1, 2, 3])
    assert np.mean(model.predict(rows) == labels) > 0.97


def test_forgetting_follows_a_change_even_after_flat_input():
    rows = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    model = OSELM(2, 20, forgetting=0.98).fit(rows, rows[:, 0])
    model.learn_many(np.zeros((100_000, 2)), np.zeros(100_000))
    factor = abs(model.to_snapshot().arrays["factor"])
    assert factor[factor > 0].min() > np.finfo(float).tiny
    assert_allclose(model.fit(rows, rows[:, 1]).predict(rows), rows[:, 1], atol=0.05)


def test_missing_and_misshapen_targets_change_nothing():
    model = OSELM(2).fit([[0, 1]], [1])
    before = state(model)
    model.learn_many([[1, 1], [1, 0]], [np.nan, np.inf])
    with pytest.raises(InputError, match="targets"):
        model.learn_many([[1, 1], [1, 0]], [1])
    assert state(model) == before


def test_it_does_not_predict_before_it_has_learned():
    with pytest.raises(InputError, match="learned nothing"):
        OSELM(2).predict([0, 0])
