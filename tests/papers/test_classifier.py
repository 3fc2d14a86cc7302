import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edge_orbm import Classifier, InputError, OnlineRBM, imbalance_factor, measure
from edge_orbm.models import mlp
from edge_orbm.runtime import Runtime
from edge_orbm_export.onnx_export import to_onnx
from papers_support import patterns, state, with_gaps

ROWS, LABELS = patterns(900, 20)
UNSEEN, UNSEEN_LABELS = patterns(300, 20, seed=1)
CHANNELS = ["rpm", "debt", "spare", "noise"]
heads = pytest.mark.parametrize("head", ["mlp", "rls"])


def rare_faults(seed):
    """Raw units, a heavy tail, a constant, gaps, and a class that is 3% of the rows."""
    random = np.random.default_rng(seed)
    fault = np.sort(random.random(5000) < 0.03)
    z = random.normal(size=(3, 5000))
    columns = [2400 + 50 * (z[0] + 1.7 * fault), np.exp(4 * (z[1] + 1.7 * fault)), 0 * z[0], z[2]]
    return with_gaps(np.stack(columns, axis=1), 0.02), np.where(fault, "worn", "ok")


@heads
def test_fit_teaches_an_empty_rbm_and_leaves_a_taught_one_alone(head):
    rbm = OnlineRBM(20)
    first = Classifier(rbm, head).fit(ROWS, LABELS)
    assert (rbm.samples, sum(rbm.neurons_per_class.values())) == (900, rbm.n_hidden)
    taught = state(rbm)
    second = Classifier(rbm, head).fit(ROWS, LABELS)
    assert state(rbm) == taught
    for model in (first, second):
        assert np.mean(model.predict(UNSEEN) == UNSEEN_LABELS) > 0.98


def test_the_mlp_head_notices_that_its_features_have_moved():
    model = Classifier(OnlineRBM(20), units=8).fit(ROWS, LABELS)
    model.rbm.learn_many(1 - ROWS)
    with pytest.raises(InputError, match="call fit again"):
        model.predict(ROWS)


def test_the_mlp_gradients_are_those_of_its_loss():
    random = np.random.default_rng(0)
    parameters = [random.normal(size=shape).astype("f") for shape in [(20, 5), 5, (5, 3), 3]]
    x, index, weights = ROWS[:9], LABELS[:9], np.float32([1, 2, 3])

    def loss(inner, inner_bias, outer, outer_bias):
        scores = np.tanh((x @ inner + inner_bias) / 2) / 2 @ outer + outer_bias
        surprise = np.log(np.exp(scores).sum(axis=1)) - scores[range(9), index]
        return np.mean(weights[index] * surprise) + 0.05 * (np.sum(inner**2) + np.sum(outer**2))

    for i, gradient in enumerate(mlp.gradients(parameters, x, index, weights, 0.1)):
        nudged, nudge = (
            [p.astype(float) for p in parameters],
            random.normal(0, 1e-7, gradient.shape),
        )
        before = loss(*nudged)
        nudged[i] += nudge
        assert loss(*nudged) - before == pytest.approx(np.sum(gradient * nudge), rel=1e-3)


def test_the_rls_head_is_weighted_ridge_regression():
    model = Classifier(OnlineRBM(20, max_hidden=9), "rls").fit(ROWS, LABELS)
    h = np.c_[model.rbm.transform(ROWS), np.ones(900)]
    weighted = h.T * (np.bincount(LABELS).max() / np.bincount(LABELS))[LABELS]
    fit = np.linalg.solve(weighted @ h + 1e-3 * np.eye(10), weighted @ np.eye(3)[LABELS])
    odds = np.exp(h @ fit * 2 * np.log2(3))
    assert_allclose(model.predict_proba(ROWS), odds / odds.sum(axis=1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize("rule", ["cd", "rls"])
def test_the_rls_head_learns_a_late_class_while_the_layer_grows(rule):
    model = Classifier(OnlineRBM(20, rule, novelty=0.25), "rls")
    model.learn_many(ROWS[LABELS > 0], LABELS[LABELS > 0])
    neurons = model.rbm.n_hidden
    model.learn_many(ROWS, LABELS)
    assert model.rbm.n_hidden > neurons
    assert np.mean(model.predict(UNSEEN) == UNSEEN_LABELS) > 0.98


@heads
def test_a_rare_class_in_raw_units_is_found(head):
    rows, labels = rare_faults(1)
    model = Classifier.for_table(CHANNELS, head).fit(*rare_faults(0))
    assert measure(labels, model.predict(rows)).gmean > 0.84
    plain = Classifier.for_table(CHANNELS, head, balanced=False).fit(*rare_faults(0))
    assert measure(labels, plain.predict(rows)).tpr < 0.6


@pytest.mark.parametrize("rule", [lambda a, b: abs(a) > 1.5, lambda a, b: a * b > 0])
def test_classes_that_no_line_separates_are_learned(rule):
    seen, unseen = np.random.default_rng(0).normal(size=(2, 3000, 4))
    model = Classifier.for_table(CHANNELS).fit(seen, rule(*seen.T[:2]))
    assert measure(rule(*unseen.T[:2]), model.predict(unseen)).gmean > 0.94


def test_a_rare_class_is_found_online():
    random = np.random.default_rng(0)
    labels = random.random(8000) < 0.03
    rows = np.clip(random.normal(0.4, 0.1, (8000, 4)) + 0.12 * labels[:, None], 0, 1)
    model = Classifier(OnlineRBM(4, novelty=0.1, max_hidden=12), "rls")
    model.learn_many(rows[:4000], labels[:4000])
    assert measure(labels[4000:], model.predict(rows[4000:])).gmean > 0.84


def test_channels_are_matched_by_name():
    rows, labels = rare_faults(0)
    model = Classifier.for_table(CHANNELS, "rls").fit(rows, labels)
    frame = pl.DataFrame(rows, CHANNELS, orient="row")[::-1, ::-1]
    for table in (frame, frame.to_dict(as_series=False), frame.to_dicts()):
        assert_array_equal(model.predict(table)[::-1], model.predict(rows))
    assert model.predict({"rpm": 2600}) == model.predict([2600, None, None, None]) == "worn"
    with pytest.raises(InputError, match="no channel 'rmp'"):
        model.predict({"rmp": 2600})
    with pytest.raises(InputError, match="no column 'debt'"):
        model.predict(frame.drop("debt"))


@heads
def test_the_graph_takes_raw_units_and_names_its_classes(head):
    rows, labels = rare_faults(0)
    model = Classifier.for_table(CHANNELS, head).fit(rows, labels)
    runtime = Runtime(to_onnx(model).graph)
    assert (runtime.metadata["channels"], runtime.metadata["classes"]) == (CHANNELS, ["ok", "worn"])
    outputs = runtime.run(x=rows.astype(np.float32))
    assert_allclose(outputs["probabilities"], model.predict_proba(rows), atol=1e-3)
    assert np.mean(model.classes_[outputs["class_index"]] == model.predict(rows)) > 0.999


@pytest.mark.parametrize(
    "labels", [[0, 1], [0.5, 1, 1], [0, 1, np.nan], [0, None, 1], ["a", 1, 1], [[0], [1], [1, 2]]]
)
def test_bad_labels_change_nothing(labels):
    model = Classifier(OnlineRBM(20), "rls")
    before = state(model)
    for learn in (model.fit, model.learn_many):
        with pytest.raises(InputError, match="labels"):
            learn(ROWS[:3], labels)
    assert state(model) == before


def test_what_cannot_be_done_is_said():
    model = Classifier.for_table(["a"])
    for message, call in {
        "call fit first": lambda: model.predict([1]),
        "two classes": lambda: model.fit([[1], [2]], [0, 0]),
        "constant or missing": lambda: model.fit([[1], [1]], [0, 1]),
        "only head='rls'": lambda: model.learn_one([1], 0),
        "limit is 1,000": lambda: model.fit(np.ones((2000, 1)), range(2000)),
        "call fit on some rows": lambda: Classifier.for_table(["a"], "rls").learn_one([1], 0),
    }.items():
        with pytest.raises(InputError, match=message):
            call()


def test_the_papers_measures():
    true, predicted = [1] * 4 + [0] * 6, [1, 1, 1, 0, 0, 0, 0, 1, 1, 1]
    assert measure(true, predicted) == pytest.approx((0.6, 0.625, 0.75, 0.5, 0.375**0.5))
    assert measure(true, predicted, positive=0)[2:4] == (0.5, 0.75)
    assert measure(list("aabc"), list("abbc")).gmean == pytest.approx(0.5 ** (1 / 3))
    assert imbalance_factor([0] * 700 + [1] * 300) == pytest.approx(0.4)  # the paper's German set
