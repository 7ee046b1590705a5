import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lmos.baselines.neural.autoformer import auto_correlation, correlate, decompose, lag_weights

X, Y, Z = np.random.default_rng(0).standard_normal((3, 31, 2))


def test_the_correlation_is_the_direct_circular_sum():
    direct = [np.sum(np.roll(X, -lag, axis=0) * Y, axis=0) for lag in range(len(X))]
    assert_allclose(jax.jit(correlate)(X, Y), direct, atol=1e-5)


def test_a_pulse_train_picks_multiples_of_its_period():
    pulses = (np.arange(60) % 5 == 2)[:, None] * 1.0
    assert_array_equal(np.flatnonzero(jax.jit(lag_weights)(pulses, pulses)), np.arange(0, 60, 5))


@pytest.mark.parametrize("length", [20, 31])
def test_values_are_rolled_by_the_chosen_lags_once_padded_to_the_queries(length):
    keys, values = (np.pad(x[:length], ((0, 31 - length), (0, 0))) for x in (Y, Z))
    weights = np.asarray(jax.jit(lag_weights)(X, keys))
    expected = sum(weight * np.roll(values, -lag, axis=0) for lag, weight in enumerate(weights))
    assert (np.count_nonzero(weights), weights.sum()) == pytest.approx((10, 1))
    assert_allclose(jax.jit(auto_correlation)(X, Y[:length], Z[:length]), expected, atol=1e-5)


def test_the_trend_is_a_moving_average_with_repeated_ends_and_the_season_is_the_rest():
    seasonal, trend = jax.jit(decompose, static_argnums=1)(X, 7)
    padded = np.pad(X, ((3, 3), (0, 0)), mode="edge")
    assert_allclose(trend, [padded[row : row + 7].mean(axis=0) for row in range(len(X))], atol=1e-6)
    assert_allclose(np.add(seasonal, trend), X, atol=1e-6)
