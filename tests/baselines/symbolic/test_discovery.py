import numpy as np
import pytest

from lmos import InputError
from lmos.baselines.base import Readings
from lmos.baselines.symbolic import symmetry
from lmos.baselines.symbolic.eq_gp import EqGp
from lmos.baselines.symbolic.eq_sindy import EqSindy
from lmos.training.loop import Budget

METHODS = [EqSindy(degree=1, thresholds=(0.01,), weights=(1e-4,)), EqGp(population=32, epochs=2, weights=(1e-4,))]
each_method = pytest.mark.parametrize("method", METHODS, ids=["eq-sindy", "eq-gp"])


@pytest.fixture(autouse=True)
def short_game(monkeypatch):
    monkeypatch.setattr(symmetry, "STRETCHES", 1)


def forecast_errors(spiral, method, channels):
    """Ours and linear interpolation's, which holds the last reading, with 30% of the first half dropped."""
    train, truth = spiral.series(6, seed=0)[..., :channels], spiral.series(8, seed=1)[..., :channels]
    kept = np.random.default_rng(0).permutation(30)[:21]
    shown = np.where(np.isin(np.arange(60), kept)[:, None], truth, np.nan)
    predicted = method.fit(Readings(spiral.time, train), Budget(), seed=0)(shown, "forecast")
    return np.mean((predicted - truth)[:, 30:] ** 2), np.mean((truth[:, [kept.max()]] - truth[:, 30:]) ** 2)


@each_method
def test_the_spiral_is_forecast_far_better_than_by_linear_interpolation(spiral, method):
    ours, linear = forecast_errors(spiral, method, channels=2)
    assert ours < 0.05 * linear


def test_a_lone_channel_oscillates_through_its_delay(spiral):
    ours, linear = forecast_errors(spiral, METHODS[0], channels=1)
    assert ours < 0.05 * linear


def test_the_same_seed_gives_the_same_predictions(spiral):
    train = Readings(spiral.time[:12], spiral.series(3, seed=0)[:, :12])
    first, second = (METHODS[1].fit(train, Budget(), seed=0)(np.full((1, 12, 2), np.nan), "fill") for _ in range(2))
    np.testing.assert_array_equal(first, second)


@each_method
@pytest.mark.parametrize("shape", [(8, 24, 1), (8, 24, 10), (1, 3, 2)], ids=str)
def test_thinned_series_and_a_spent_budget_still_give_finite_answers(method, shape):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(shape) < 0.9, np.nan, rng.normal(size=shape))
    predicted = method.fit(Readings(np.arange(shape[1]), values), Budget(0), seed=0)(values, "fill")
    assert predicted.shape == shape
    assert np.abs(predicted).max() < 10


def test_two_times_are_refused():
    with pytest.raises(InputError, match="at least 3 times"):
        EqSindy().fit(Readings(np.arange(2), np.zeros((5, 2, 1))), Budget(), seed=0)
