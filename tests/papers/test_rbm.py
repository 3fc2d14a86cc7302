import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edge_orbm import Action, InputError, OnlineRBM, Stack
from papers_support import low_rank, patterns, state

ROWS, LABELS = patterns(3000, 24)


def rmse(model, rows):
    return np.sqrt(np.mean((model.reconstruct(rows) - rows) ** 2))


def test_the_defaults_are_the_papers():
    settings = OnlineRBM(784).settings
    assert (settings.novelty, settings.start, settings.start_scale) == (0.25, "input", 0.01)
    assert (settings.rule, settings.gibbs_steps, settings.n_hidden) == ("cd", 1, 0)


def test_each_sample_is_added_adapted_or_ignored_by_its_error():
    rbm = OnlineRBM(24, marginal=0.1, max_hidden=3000)
    actions, errors = rbm.learn_many(ROWS, LABELS)
    assert_array_equal(actions, np.digitize(errors, [0.1, 0.25]))
    assert rbm.tally == {action: np.sum(actions == action) for action in Action}
    assert min(rbm.tally.values()) > 0
    assert rbm.neurons_per_class == dict(enumerate(np.bincount(LABELS[actions == Action.ADD])))


@pytest.mark.parametrize("rule", ["cd", "rls"])
def test_a_full_layer_says_so_and_keeps_learning(rule):
    rbm = OnlineRBM(24, rule, max_hidden=3)
    rbm.learn_many(ROWS[:10])
    before = rmse(rbm, ROWS)
    assert rbm.full
    assert Action.ADD not in rbm.learn_many(ROWS).actions
    assert rmse(rbm, ROWS) < 0.95 * before


@pytest.mark.parametrize("rule", ["cd", "rls"])
def test_an_empty_layer_gives_no_features(rule):
    rbm = OnlineRBM(24, rule)
    assert rbm.learn_one(np.full(24, np.nan)) is Action.IGNORE
    assert all(np.isfinite(array).all() for array in rbm.to_snapshot().arrays.values())
    assert rbm.transform(ROWS).shape == (3000, 0)
    assert rbm.reconstruct(ROWS).shape == ROWS.shape


@pytest.mark.parametrize("value", [255, -0.1])
def test_cd_refuses_unscaled_input_and_says_how_to_scale(value):
    rbm, rows = OnlineRBM(24).fit(ROWS[:50]), ROWS[:50].copy()
    before, rows[-1, -2:] = state(rbm), (np.nan, value)
    for call, given in itertools.chain(
        itertools.product([rbm.learn_many, rbm.transform, rbm.free_energy], [rows]),
        itertools.product([rbm.learn_one, rbm.transform], [rows[-1]]),
    ):
        with pytest.raises(InputError, match=rf"is {value}, .*\[0, 1\]: scale"):
            call(given)
    assert state(rbm) == before


@pytest.mark.parametrize(
    "option",
    [
        {"rule": "hebb"},
        {"max_hidden": 0},
        {"max_hidden": 10**9},
        {"max_hidden": 2.5},
        {"novelty": np.nan},
        {"marginal": 0.3},
        {"learning_rate": 0},
        {"start": None},
        {"seed": -1},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        OnlineRBM(8, **option)


def test_free_energy_is_the_sum_over_hidden_states():
    rbm = OnlineRBM(24, max_hidden=4).fit(ROWS)
    h = np.array(list(itertools.product([0, 1], repeat=4)))
    x, layer = ROWS[:20], rbm.layer
    energy = -x @ rbm.weights.T @ h.T - (x @ layer.visible_bias)[:, None] - h @ layer.hidden_bias
    assert_allclose(rbm.free_energy(x), -np.log(np.exp(-energy).sum(axis=1)), rtol=1e-4)


@pytest.mark.parametrize("rule", ["cd", "rls"])
def test_strange_rows_have_more_free_energy(rule):
    rbm = OnlineRBM(24, rule, max_hidden=8).fit(ROWS)
    assert np.median(rbm.free_energy(ROWS[:, ::-1])) > rbm.free_energy(ROWS).max()


def test_samples_resemble_the_data_and_leave_the_model_alone():
    rbm = OnlineRBM(24).fit(ROWS, epochs=3)
    before, samples = state(rbm), rbm.sample(50, seed=1)
    distances = abs(samples[:, None] - ROWS[:100]).mean(axis=2).min(axis=1)
    assert np.median(distances) < 0.12
    assert_array_equal(rbm.sample(50, seed=1), samples)
    assert state(rbm) == before


@pytest.mark.parametrize("batch_size", [1, 50])
def test_rls_grows_to_the_rank_of_the_data(batch_size):
    rbm, rows = OnlineRBM(30, "rls", novelty=0.3), low_rank(2000, 30, 6)
    rbm.learn_many(rows, batch_size=batch_size)
    assert rbm.n_hidden == 6
    assert rmse(rbm, rows) < 0.012


@pytest.mark.parametrize("batch_size", [1, 20, 200])
@pytest.mark.parametrize("scale", [1e-2, 1, 1e6])
def test_rls_nears_the_truncated_svd_in_five_passes(batch_size, scale):
    random = np.random.default_rng(0)
    rows = random.normal(size=(200, 60)).cumsum(axis=0).cumsum(axis=1) * scale
    rows = random.permutation(rows)  # a stream that drifts takes more passes
    best = np.sqrt(np.sum(np.linalg.svd(rows).S[10:] ** 2) / rows.size)
    rbm = OnlineRBM(60, "rls", n_hidden=10).fit(rows, epochs=5, batch_size=batch_size)
    assert rmse(rbm, rows) < 1.02 * best


@pytest.mark.parametrize("rule", ["cd", "rls"])
def test_every_layer_of_a_stack_grows_and_together_they_reconstruct(rule):
    stack = Stack.of(24, [20, 10], rule).fit(ROWS, epochs=3)
    assert state(stack.layers[0]) == state(OnlineRBM(24, rule, max_hidden=20).fit(ROWS, epochs=3))
    assert stack.transform(ROWS).shape == (3000, stack.layers[1].n_hidden)
    assert rmse(stack, ROWS) < 0.15


def test_layers_that_do_not_fit_together_are_refused():
    with pytest.raises(InputError, match="max_hidden=5 needs as many inputs, not 6"):
        Stack([OnlineRBM(8, max_hidden=5), OnlineRBM(6)])
    with pytest.raises(InputError, match="CD cannot go on RLS"):
        Stack([OnlineRBM(8, "rls"), OnlineRBM(8)])


@pytest.mark.parametrize("rule", ["cd", "rls"])
def test_one_row_has_one_free_energy(rule):
    rows, _ = patterns(50, 19)
    rbm = OnlineRBM(19, rule, max_hidden=5).fit(rows)
    assert rbm.free_energy(rows[3]) == pytest.approx(rbm.free_energy(rows)[3], rel=1e-4)


def test_a_bad_seed_for_sampling_is_named():
    with pytest.raises(InputError, match="seed"):
        OnlineRBM(4).sample(1, seed=-1)


def test_a_stack_takes_sizes_as_an_array_and_counts_its_neurons_by_class():
    stack = Stack.of(19, np.array([20, 10])).fit(*patterns(200, 19))
    assert sum(stack.neurons_per_class.values()) == stack.n_hidden > 0
    with pytest.raises(InputError, match="max_hidden must list"):
        Stack.of(19, 20)
