"""The simple methods, against exact answers."""

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from lmos.evaluation import methods
from lmos.evaluation.gaussian_process import Kernel, gaussian_process
from lmos.series import DAY, Query, Series


def ask(method, times, values, at):
    times, at = np.asarray(times, float), np.asarray(at, float)
    series = Series(times, times, np.asarray(values, float)[:, None], np.zeros((len(times), 0)))
    return method([series], [Query(at, at)])[0]


def test_replicates_are_averaged_and_gaps_skipped():
    data = [0, 1, 1, 2, 3], [0, 1, 3, np.nan, 6], [-1, 0.5, 2, 9]
    assert ask(methods.linear, *data).mean[:, 0].tolist() == [0, 1, 4, 6]
    assert ask(methods.last_value, *data).mean[:, 0].tolist() == [0, 0, 2, 6]


def test_the_spline_follows_a_smooth_curve_and_holds_past_the_end():
    times = np.linspace(0, np.pi, 20)
    np.testing.assert_allclose(ask(methods.spline, times, np.sin(times), [1, 50]).mean[:, 0], [np.sin(1), 0], atol=1e-4)


def test_seasonal_naive_repeats_the_last_day():
    times = 3600 * np.arange(72)
    answer = ask(methods.seasonal_naive, times, np.arange(72), [3 * DAY + 3600, 5 * DAY + 7200])
    assert answer.mean[:, 0].tolist() == [49, 50]


def test_the_gaussian_process_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    times, values, at = np.sort(rng.uniform(0, 9, 25)), rng.normal(size=25), np.linspace(-1, 11, 7)
    values -= values.mean()
    reference = GaussianProcessRegressor(Matern(1.3, nu=2.5), alpha=0.1, optimizer=None).fit(times[:, None], values)
    mean, variance, _ = Kernel(1.3, 0.1).answer(methods.Trace(times, values), at)
    np.testing.assert_allclose([mean, np.sqrt(variance)], reference.predict(at[:, None], return_std=True), atol=1e-8)


def test_the_gaussian_process_finds_the_noise():
    times = np.arange(400) / 10
    answer = ask(gaussian_process, times, np.sin(times) + 0.2 * np.random.default_rng(0).normal(size=400), [7.05])
    np.testing.assert_allclose(np.sqrt(answer.noise), 0.2, rtol=0.15)
    np.testing.assert_allclose(answer.mean, np.sin(7.05), atol=0.15)
