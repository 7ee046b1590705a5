import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm

from lmos.baselines.neural.contiformer import MOST_KEYS, STEPS, ContiFormer, blend, follow, scores

TIMES, ROWS = 61, np.array([0, 23, 60])
LAGS = np.arange(TIMES)[:, None] - ROWS
MATRIX = np.array([[-0.1, -0.4], [0.4, -0.1]])
STARTS = np.array([[1.0, 0.0], [0.5, -1.0], [-0.3, 0.8]])


def query(times):
    return np.stack([np.cos(times / 9), 1 + times / 50], axis=-1)


def exact_path(key, times):
    return expm(MATRIX * ((times - ROWS[key]) * STEPS / (TIMES - 1))[:, None, None]) @ STARTS[key]


def ends(function, start, end):
    return function(np.array([start, end])).mean(axis=0)


@pytest.fixture(scope="module")
def paths():
    return jax.jit(lambda starts: follow(lambda k: k @ MATRIX.T, starts))(STARTS)


@pytest.fixture(scope="module")
def scored(paths):
    return np.asarray(jax.jit(scores)(query(np.arange(TIMES)), paths, LAGS))


@pytest.mark.parametrize("key", range(3))
def test_a_score_averages_the_query_against_the_keys_own_path(scored, key):
    def product(times):
        return np.sum(query(times) * exact_path(key, times), axis=1) / np.sqrt(2)

    expected = [ends(product, ROWS[key], time) for time in range(0, TIMES, 5)]
    assert_allclose(scored[::5, key], expected, atol=3e-3)


def test_at_the_keys_own_time_a_score_is_the_usual_one(scored):
    assert_allclose(scored[ROWS, range(3)], np.sum(query(ROWS) * STARTS, axis=1) / np.sqrt(2), atol=1e-6)


def test_each_value_is_averaged_along_its_own_path(paths):
    weights = np.random.default_rng(0).dirichlet(np.ones(3), TIMES)
    blended = np.asarray(jax.jit(blend)(weights, paths, LAGS))
    for time in range(0, TIMES, 10):
        means = [ends(lambda times, key=key: exact_path(key, times), ROWS[key], time) for key in range(3)]
        assert_allclose(blended[time], weights[time] @ means, atol=2e-3)


@pytest.mark.parametrize("count", [3, MOST_KEYS, 70])
def test_the_keys_are_distinct_measured_rows_from_first_to_last(network_of, show, scatter, count):
    measured = np.sort(np.random.default_rng(0).choice(100, count, replace=False))
    shown = show(network_of(ContiFormer(width=8)), scatter(measured, 100))
    rows = shown.rows[shown.real]
    assert len(np.intersect1d(rows, measured)) == len(rows) == min(count, MOST_KEYS)
    assert_array_equal(rows[[0, -1]], measured[[0, -1]])
