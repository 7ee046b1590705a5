import numpy as np
import pytest

from lmos.baselines.symbolic.flow import MARGIN
from lmos.baselines.symbolic.integration import Integrator

WILD = {
    "blows up": lambda points: np.exp(50 * points[..., :2] ** 2),
    "is steep": lambda points: 1e9 * points[..., [1, 1]],
    "is undefined": lambda points: np.sqrt(points[..., :2]),
}


@pytest.fixture
def exact(spiral, clean):
    return Integrator(lambda points: points[..., :2] @ spiral.matrix.T / 3 / clean.pace, clean)


def test_one_reading_of_each_channel_at_different_times_gives_the_whole_solution(spiral, exact):
    truth = spiral.series(5, seed=1)
    shown = np.full_like(truth, np.nan)
    shown[:, 10, 0], shown[:, 19, 1] = truth[:, 10, 0], truth[:, 19, 1]
    np.testing.assert_allclose(exact(shown, "fill"), truth, atol=0.01)


def test_a_series_beyond_the_training_range_is_followed_and_leaves_the_others_alone(spiral, exact):
    truth = spiral.series(2, seed=1) * [[[1]], [[10]]]
    shown = np.where(np.arange(60)[:, None] < 30, truth, np.nan)
    predicted = exact(shown, "forecast")
    np.testing.assert_allclose(predicted, truth, atol=0.05)
    np.testing.assert_allclose(predicted[:1], exact(shown[:1], "forecast"), atol=1e-9)


def test_a_series_with_no_readings_follows_the_mean_start(clean, exact):
    np.testing.assert_allclose(exact(np.full((1, 60, 2), np.nan), "fill")[0], clean.paths.mean(0), atol=0.01)


def test_the_equation_sees_the_time(clean):
    predictor = Integrator(lambda points: 0.1 * points[..., [2, 2]] / clean.pace, clean)
    predicted = predictor(np.full((1, 60, 2), np.nan), "fill")[0, :, 0]
    # Only in the first steps is the spread of an equation this wrong well inside the bounds.
    np.testing.assert_allclose(predicted[1] - predicted[0], 0.1 * (clean.clock[0] + clean.clock[1]) / 2, atol=1e-6)


@pytest.mark.parametrize("field", WILD.values(), ids=WILD)
def test_predictions_are_bounded_whatever_the_equation(spiral, clean, field):
    shown = spiral.series(16, seed=0)
    shown[np.random.default_rng(0).random(shown.shape) < 0.95] = np.nan
    limit = np.abs(clean.paths).max() + MARGIN * np.ptp(clean.paths)
    assert np.abs(Integrator(field, clean)(shown, "fill")).max() < 1.001 * limit
