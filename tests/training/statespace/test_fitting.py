"""Whole fits, on systems whose answers are known."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from lmos.control.learned import LearnedPlant
from lmos.control.observer import Observer
from lmos.datasets.systems import trajectories
from lmos.errors import InputError
from lmos.series import Layout, Query, Series
from lmos.training.loop import Budget
from lmos.training.settings import Settings
from lmos.training.statespace import candidate, fitting, growth
from lmos.training.statespace.fitting import fit
from lmos.training.statespace.gated import gated_candidates

pytestmark = pytest.mark.trains

TIMES = np.linspace(0, 20, 81)


def thinned(curves, share, noise, seed=0):
    rng = np.random.default_rng(seed)
    noisy = np.where(rng.random(curves.shape) < share, curves + noise * rng.normal(size=curves.shape), np.nan)
    return [Series(TIMES, TIMES, each, np.zeros((len(TIMES), 0))) for each in noisy]


def answers(model, series, times=TIMES):
    predictions = model.predict(series, [Query(times, times)] * len(series))
    return np.array([each.mean for each in predictions]), np.array([each.variance + each.noise for each in predictions])


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def spirals(count, seed, rate=-0.1 + 1j):
    paths = (np.random.default_rng(seed).normal(size=(count, 2)) @ [1, 1j])[:, None] * np.exp(rate * TIMES)
    return np.stack([paths.real, paths.imag], -1)


def pendulums(count, seed):
    def swing(angle):
        return solve_ivp(lambda _, x: [x[1], -np.sin(x[0])], TIMES[[0, -1]], [angle, 0], t_eval=TIMES, rtol=1e-8).y.T

    return np.array([swing(angle) for angle in np.random.default_rng(seed).uniform(-2.3, 2.3, count)])


def fit_spirals(seed=0):
    series = thinned(spirals(30, 0), 0.15, 0.03)
    series[0].values[np.flatnonzero(~np.isnan(series[0].values[:, 0]))[3], 0] = 40.0
    return fit(series, Layout(2, clock="shared"), Settings(), Budget(), seed=seed)


@pytest.fixture(scope="module")
def spiral():
    return fit_spirals()


def test_a_linear_system_gives_its_rates_despite_a_wild_reading(spiral):
    [block] = spiral.blocks
    assert block.gated is None
    assert abs(block.linear.flow.frequency[0]) == pytest.approx(1, rel=0.005)
    assert np.exp(block.linear.flow.log_decay[0]) == pytest.approx(0.1, rel=0.05)


def test_new_series_are_filled_below_the_noise_with_honest_intervals(spiral):
    truth = spirals(60, 1)
    mean, variance = answers(spiral, thinned(truth, 0.15, 0.03, seed=1))
    readings = truth + 0.03 * np.random.default_rng(2).normal(size=truth.shape)
    assert rmse(mean - truth) < 0.02
    assert 0.84 < np.mean((readings - mean) ** 2 < 1.645**2 * variance) < 0.96


def test_a_seed_gives_one_model(spiral):
    jax.tree.map(np.testing.assert_array_equal, fit_spirals(), spiral)


def test_a_refit_follows_the_new_series_from_the_old_weights(spiral):
    faster = thinned(spirals(30, 2, rate=-0.1 + 1.05j), 0.15, 0.03)
    [block] = fitting.refit(spiral, faster, Layout(2, clock="shared"), Budget(), seed=0).blocks
    assert block.spec == spiral.blocks[0].spec
    assert abs(block.linear.flow.frequency[0]) == pytest.approx(1.05, rel=0.005)


@pytest.mark.parametrize(("noise", "goes_on"), [(0.03, False), (0, True)])
def test_training_outlasts_its_passes_only_while_it_gains_steeply(spiral, noise, goes_on):
    [block], rng = spiral.blocks, np.random.default_rng(0)
    problem = candidate.Problem(Layout(2, clock="shared"), Settings(), block.clock, 0, TIMES[1], 1, rng)
    scoring = candidate.Candidate.resuming(problem, block, thinned(spirals(30, 0), 0.15, noise)).scoring
    list(scoring.rounds(30, overtime=30))
    assert (scoring.passes >= 60) == goes_on


@pytest.fixture(scope="module")
def pendulum():
    return fit(thinned(pendulums(32, 0), 0.3, 0.02), Layout(2, clock="shared"), Settings(), Budget(), seed=0)


def test_a_stream_locks_on_to_a_pendulum_and_again_after_it_is_knocked(pendulum):
    start, truth = Observer.of(LearnedPlant(pendulum, Layout(2)), TIMES[1]), pendulums(6, 3)
    series = thinned(truth, 0.3, 0.02, seed=1)
    for first, second, own in zip(series, series[1:], truth[1:], strict=False):
        for tracker in (start, start.after(first, 0.0)):
            assert rmse(tracker.through(second, 0.25)[1].mean[40:] - own[40:]) < 0.03


def test_experts_whose_training_would_not_compile_in_time_stay_as_they_are(pendulum, monkeypatch):
    now = []
    monkeypatch.setattr(candidate, "_compile_smoother", lambda _: now.append(6))
    series, budget = thinned(pendulums(32, 5), 0.3, 0.02), Budget(15, clock=lambda: sum(now))
    [block] = fitting.refit(pendulum, series, Layout(2, clock="shared"), budget, seed=0).blocks
    jax.tree.map(np.testing.assert_array_equal, block.gated, pendulum.blocks[0].gated)


def test_a_refit_keeps_the_law(pendulum):
    model = fitting.refit(pendulum, thinned(pendulums(32, 5), 0.3, 0.02), Layout(2, clock="shared"), Budget(), seed=0)
    truth = pendulums(16, 1)
    assert (model.blocks[0].gated.flow.frequency != pendulum.blocks[0].gated.flow.frequency).any()
    assert rmse(answers(model, thinned(truth, 0.3, 0.02, seed=1))[0] - truth) < 0.015


def test_the_experts_learn_that_a_pendulum_slows_with_its_amplitude(pendulum):
    model, truth = pendulum, pendulums(16, 1)
    first_halves = [each.keeping(TIMES[:, None] < 10) for each in thinned(truth, 0.3, 0.02, seed=1)]
    gated, linear = (rmse(answers(each, first_halves)[0] - truth) for each in (model, model.blocks[0].linear_limit()))
    assert gated < 0.03
    assert gated < linear / 2
    far, spread = answers(model, first_halves[:1], np.array([15.0, 200.0]))
    assert np.abs(far).max() < 3
    assert spread[0, 1].sum() > spread[0, 0].sum()


def test_a_nonlinear_law_is_put_to_the_experts_though_noise_is_most_of_the_error(monkeypatch):
    def selkov(x, y):
        flux = 0.08 * y + x**2 * y
        return flux - x, 0.8 - flux

    offered, rng, times = [], np.random.default_rng(5), np.linspace(0, 40, 120)
    monkeypatch.setattr(growth, "gated_candidates", lambda *a, **k: offered.extend(gated_candidates(*a, **k)) or ())
    monkeypatch.setattr(candidate.Candidate, "refine", lambda *_: None)
    curves = trajectories(selkov, rng.uniform([0.6, 0.9], [1, 1.4], (80, 2)), times)
    noisy = (curves - curves.mean((0, 1))) / curves.std((0, 1)) + 0.3 * rng.normal(size=curves.shape)
    series = [Series(times, times, each, np.zeros((len(times), 0))) for each in noisy[:40]]
    fit(series, Layout(2, clock="shared"), Settings(), Budget(), seed=0)
    assert offered


def test_channels_that_move_together_share_a_block_and_come_back_in_order(monkeypatch):
    monkeypatch.setattr(fitting, "BLOCK_CHANNELS", 2)
    slow, fast = np.sin(TIMES / 2), np.cos(2 * TIMES)
    truth = np.c_[slow, fast, -slow, 2 * fast][None]
    series = thinned(truth, 0.45, 0.01)
    model = fit(series, Layout(4), Settings(), Budget(), seed=0)
    assert {block.spec.channels for block in model.blocks} == {(0, 2), (1, 3)}
    assert rmse(answers(model, series)[0] - truth) < 0.03


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"levels": [2, 5]}, "preset='paper'"), ({"experts": ["rotation*rotation*shear"]}, "experts that commute")],
)
def test_settings_of_the_paper_preset_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        fit(thinned(spirals(1, 0), 1, 0), Layout(2), replace(Settings(), **settings), Budget(), seed=0)


def test_a_handful_of_readings_gives_modest_answers_and_wide_intervals():
    times = np.array([0.0, 1.0])
    series = [Series(times, times, np.array([[-1.0], [1.0]]), np.zeros((2, 0)))]
    mean, variance = answers(fit(series, Layout(1), Settings(), Budget(), seed=0), series, np.array([-1, 0.5, 30]))
    assert np.abs(mean).max() < 2
    assert variance.min() > 0.1


def test_a_dose_and_not_the_shared_clock_explains_the_response(linear_only):
    rng = np.random.default_rng(0)

    def response(dose, times):
        return dose * (np.exp(-0.15 * times) - np.exp(-1.2 * times))

    def dosed(dose, readings):
        times = np.r_[0, np.sort(rng.uniform(0.3, 24, readings))]
        values = np.where(times > 0, response(dose, times) + 0.03 * rng.normal(size=len(times)), np.nan)
        return Series(times, times, values[:, None], dose * (times == 0)[:, None])

    series = [dosed(dose, 8) for dose in [1.0, 2.0] * 6]
    model = fit(series, Layout(1, 1, (0,), "shared"), Settings(), Budget(), seed=0)
    mean, _ = answers(model, [dosed(3.0, 0)], TIMES[4:])
    assert rmse(mean[0, :, 0] - response(3.0, TIMES[4:])) < 0.1


def test_series_of_three_readings_are_filled_nearly_as_well_as_by_their_true_covariance(linear_only):
    rng, lag = np.random.default_rng(0), np.abs(TIMES[:, None] - TIMES)
    mean = np.tanh(2 * np.sin(TIMES / 2))
    covariance = 0.3 + 0.3 * (1 + lag / 2) * np.exp(-lag / 2) + 0.02 * np.exp(-lag)
    truth = rng.multivariate_normal(mean, covariance, 260)
    rows = [np.sort(rng.choice(len(TIMES), 3, replace=False)) for _ in truth]
    series, best = [], []
    for curve, own in zip(truth, rows, strict=True):
        series.append(Series(TIMES[own] - TIMES[own[0]], TIMES[own], curve[own, None], np.zeros((3, 0))))
        best.append(mean + covariance[:, own] @ np.linalg.solve(covariance[np.ix_(own, own)], (curve - mean)[own]))

    model = fit(series[:60], Layout(1, clock="shared"), Settings(), Budget(), seed=0)
    found = model.predict(series[60:], [Query(TIMES - each.clock[0], TIMES) for each in series[60:]])
    assert rmse([each.mean[:, 0] for each in found] - truth[60:]) < 1.3 * rmse((best - truth)[60:])
