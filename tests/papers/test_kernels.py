"""Each learning kernel against its oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from edge_orbm import OnlineRBM
from edge_orbm.kernels import cd_layer, elm, least_squares, response, rls_layer, scaling
from edge_orbm.models.scaler import fit_ramps, scaled
from papers_support import CDOracle, RLSOracle, low_rank, patterns, sigmoid, uniforms, with_gaps

few = settings(max_examples=20)


@pytest.mark.parametrize(
    "kernel",
    [
        *(cd_layer.learn_row, cd_layer.learn_rows, rls_layer.learn_row, rls_layer.learn_rows),
        *(elm.learn_row, elm.learn_rows, least_squares.add_samples, least_squares.solve),
        *(
            cd_layer.sum_changes,
            response.respond,
            response.respond_to_rows,
            response.squash,
            scaling.scale_rows,
        ),
    ],
)
def test_kernels_are_compiled_without_the_means_to_allocate(kernel):
    assert kernel.targetoptions["_nrt"] is False


def test_the_sigmoid_is_accurate_and_stays_in_range():
    z = np.append(np.linspace(-25, 25, 1596), [-np.inf, -1e30, 1e30, np.inf]).astype(np.float32)
    values = z.copy()
    response.squash(values)
    assert_allclose(values, sigmoid(z.astype(float).clip(-99, 99)), rtol=3e-6, atol=1e-12)
    assert 0 <= values.min() < values.max() <= 1


def test_random_numbers_are_uniform_and_uncorrelated():
    draws = np.array([[*uniforms(0, n), *uniforms(0, n + 1), *uniforms(1, n)] for n in range(9000)])
    assert_allclose(np.histogram(draws, 10, (0, 1), density=True)[0], 1, atol=0.03)
    assert abs(np.corrcoef(draws.T) - np.eye(48)).max() < 0.05
    assert draws.max() < 1


@few
@given(
    st.integers(2, 40) | st.just(300),
    st.integers(1, 37),
    st.integers(1, 3),
    st.sampled_from(["input", "residual"]),
    st.integers(0, 2**53),
)
def test_cd_with_growth_matches_its_oracle(width, capacity, steps, start, seed):
    options = {"gibbs_steps": steps, "start": start, "marginal": 0.15}
    options["learning_rate"] = min(0.2, 4 / width)  # more is chaotic, and magnifies rounding
    rbm = OnlineRBM(width, max_hidden=capacity, seed=seed, **options)
    oracle, (rows, _) = CDOracle(rbm), patterns(80, width)
    for row in with_gaps(rows):
        assert rbm.learn_one(row) == oracle.learn(row)
    assert_allclose(rbm.weights, oracle.weights, atol=1e-4)
    assert_allclose(rbm.layer.visible_bias, oracle.visible_bias, atol=1e-4)
    features = np.array([oracle.up(row) for row in rows])
    assert_allclose(rbm.transform(rows), features, atol=1e-4)
    assert_allclose(rbm.transform(rows[0]), features[0], atol=1e-4)
    expected = sigmoid(features @ oracle.weights + oracle.visible_bias)
    assert_allclose(rbm.reconstruct(rows), expected, atol=1e-4)


def test_cd_in_mini_batches_matches_its_oracle():
    rbm = OnlineRBM(20, n_hidden=18, learning_rate=0.3, gibbs_steps=2)
    oracle, (rows, _) = CDOracle(rbm), patterns(95, 20)
    rbm.learn_many(rows, batch_size=10)
    for start in range(0, 95, 10):
        oracle.learn(*rows[start : start + 10])
    assert_allclose(rbm.weights, oracle.weights, atol=1e-5)
    assert_allclose(rbm.layer.hidden_bias, oracle.hidden_bias, atol=1e-5)


@few
@given(st.integers(22, 50), st.integers(1, 20), st.sampled_from([1, 0.99]))
def test_rls_with_growth_matches_its_oracle(width, rank, forgetting):
    rbm = OnlineRBM(width, "rls", max_hidden=rank, forgetting=forgetting)
    oracle = RLSOracle(rbm)
    for row in with_gaps(low_rank(150, width, rank), 0.02):
        assert rbm.learn_one(row) == oracle.learn(row)
        assert rbm.error == pytest.approx(oracle.error, rel=0.02, abs=1e-3)
    assert_allclose(rbm.weights, oracle.weights, atol=2e-3)
    assert_array_equal(rbm.layer.covariance, rbm.layer.covariance.T)


def test_rls_by_blocks_matches_the_corrected_equations():
    rbm, rows = OnlineRBM(12, "rls", max_hidden=4, forgetting=1), low_rank(100, 12, 6)
    oracle = RLSOracle(rbm)
    for row in rows[:10]:
        assert rbm.learn_one(row) == oracle.learn(row)
    rbm.learn_many(rows[10:], batch_size=30)
    for block in np.split(rows[10:], 3):
        oracle.learn_block(block)
    assert_allclose(rbm.weights, oracle.weights, atol=1e-4)


@pytest.mark.parametrize("level", [0, 1, 1e-30])
def test_rls_stays_bounded_on_flat_input_and_learns_afterwards(level):
    rbm, rows = OnlineRBM(10, "rls", max_hidden=3, forgetting=0.95), low_rank(500, 10, 3)
    rbm.learn_many(rows[:, ::-1])
    rbm.learn_many(np.full((50_000, 10), level))
    for array in rbm.to_snapshot().arrays.values():
        assert not ((array != 0) & (abs(array) < np.finfo(np.float32).tiny)).any()
    assert abs(rbm.layer.covariance).max() <= rls_layer.CEILING
    rbm.learn_many(rows)
    assert (rbm.reconstruct(rows) - rows).std() < 0.02


awkward = st.sampled_from([0, 1, -1, 1e12, -1e12, 1e-12, 1e-40, 3e5, np.nan, np.inf])


@given(arrays(np.float32, (40, 5), elements=awkward.map(np.float32)), st.sampled_from([1, 7]))
def test_no_input_spoils_the_rls_weights(rows, batch_size):
    rbm = OnlineRBM(5, "rls", max_hidden=3, forgetting=0.5)
    rbm.learn_many(np.tile(rows, (10, 1)), batch_size=batch_size)
    assert all(
        np.isfinite(rbm.to_snapshot().arrays[name]).all() for name in ("weights", "covariance")
    )
    assert np.isfinite(rbm.reconstruct(rows)).all()


@few
@given(arrays(np.float32, (50, 3), elements=st.floats(width=32)))
def test_scaling_keeps_order_and_gaps_and_stays_in_range(rows):
    out = scaled(fit_ramps(rows), rows)
    assert_array_equal(np.isfinite(out), np.isfinite(rows))
    for before, after in zip(rows.T, out.T, strict=True):
        ordered = after[np.argsort(before)]
        assert (np.diff([0, *ordered[np.isfinite(ordered)], 1 + 1e-6]) >= 0).all()


def test_scaling_is_halfway_between_rank_and_range():
    column = np.arange(33, dtype=np.float32)[:, None] ** 3
    expected = (np.linspace(0, 1, 33)[:, None] + column / column.max()) / 2
    assert_allclose(scaled(fit_ramps(column), column), expected, atol=1e-6)
