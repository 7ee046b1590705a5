"""The paper preset from end to end, at a small size."""

import runpy
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import lmos
from lmos.control.replay import Replay
from lmos.errors import InputError
from lmos.model import experts
from lmos.series import Layout, Query, Series
from lmos.training import paper
from lmos.training.descent import Recipe
from lmos.training.loop import Budget
from lmos.training.presets import PRESETS
from lmos.training.selection import Selection, Trial
from lmos.training.settings import Settings

ROOT = Path(__file__).parents[2]
LAYOUT = Layout(channels=2, inputs=1, clock="shared")
SMALL = Settings(latent_size=6, levels=(1, 2), experts=("rotation",), encoder="parallel", loss="elbo")
TIMES = np.linspace(0, 6, 25)


def truth(phase, level, times):
    return np.stack([np.cos(times + phase) + level, np.sin(times + phase)], axis=1)


def circle(rng):
    """Irregular times, gaps in each channel, noise, and a static covariate."""
    phase, level = rng.uniform(0, 2 * np.pi), rng.uniform(-1, 1)
    times = np.concatenate([[0], np.sort(rng.uniform(0, 6, 18)), [6]])
    values = truth(phase, level, times) + 0.05 * rng.normal(size=(20, 2))
    values[rng.random(values.shape) < 0.2] = np.nan
    return Series(times, times, values, np.full((20, 1), level)), truth(phase, level, TIMES)


def ask(model, series, times):
    return model.predict([series], [Query(np.asarray(times, float), np.asarray(times, float))])[0]


def same_arrays(first, second):
    return all(jax.tree.leaves(jax.tree.map(np.array_equal, first, second)))


@pytest.fixture(scope="module")
def circles():
    rng = np.random.default_rng(0)
    return [circle(rng) for _ in range(160)]


@pytest.fixture(scope="module")
def training(circles):
    return [series for series, _ in circles[40:]]


@pytest.fixture(scope="module")
def spec(training):
    return paper.specify(training, LAYOUT, SMALL)


@pytest.fixture(scope="module")
def model(spec, training):
    return paper.train(spec, training, Recipe(steps=500, learning_rate=0.02, stretch=250), Budget(), seed=0)[0]


def test_the_defaults_are_the_papers(training):
    spec = paper.specify(training, LAYOUT, Settings())
    assert (spec.latent_size, spec.top_k, spec.levels, len(spec.experts)) == (15, 4, (2, 5), 9)
    assert (spec.encoder, spec.loss, spec.clamp, spec.grid.pinned) == ("ode-rnn", "mse", True, True)


def test_settings_that_cannot_work_are_refused(training):
    with pytest.raises(InputError, match="two for each level"):
        paper.fit(training, LAYOUT, Settings(latent_size=3), Budget(), seed=0)
    with pytest.raises(InputError, match="Unknown expert"):
        paper.fit(training, LAYOUT, Settings(experts=("twist",)), Budget(), seed=0)
    with pytest.raises(InputError, match="nothing to learn"):
        paper.fit([replace(training[0], values=np.full((20, 2), np.nan))], LAYOUT, SMALL, Budget(), seed=0)


def test_it_learns_new_series_with_intervals_that_cover(model, circles):
    series, truths = zip(*circles[:40], strict=True)
    answers = model.predict(series, [Query(TIMES, TIMES)] * 40)
    errors = np.array([answer.mean for answer in answers]) - truths
    assert np.mean(errors**2) < 0.1 * np.var(truths)
    limits = np.array([stats.t.ppf(0.95, each.dof) * np.sqrt(each.variance + each.noise) for each in answers])
    assert 0.8 < np.mean(np.abs(errors + 0.05 * np.random.default_rng(1).normal(size=errors.shape)) < limits) < 0.98


def test_an_answer_depends_on_no_other_series_or_query(model, training):
    crowd = np.concatenate([np.linspace(-5, 30, 700), [2.345]])
    together = model.predict(training[:11], [Query(crowd, crowd)] * 11)[9]
    alone = ask(model, training[9], [2.345])
    assert_allclose(together.mean[-1:], alone.mean, atol=1e-6)
    assert_allclose(together.variance[-1:], alone.variance, rtol=1e-6)
    assert ask(model, training[9], []).mean.shape == (0, 2)


def test_the_curve_is_continuous_across_steps_knots_and_windows(model, training):
    grid, times = model.spec.grid, np.linspace(-4, 17, 60)
    longer = Series(times + 4, times, truth(0, 0, times), np.zeros((60, 1)))
    points = np.arange(-grid.steps, 4 * grid.steps) * grid.step + 4
    before, after = (ask(model, longer, points + side * 0.002 * grid.step).mean for side in (-1, 1))
    assert_allclose(before, after, atol=0.02)


def test_far_from_the_readings_the_answer_is_as_unsure_as_the_data(model, training):
    answer = ask(model, training[0], [3.0, -50.0, 60.0, 1e15])
    total = answer.variance + answer.noise
    assert (total[0] < 0.1).all()
    assert (total[1:] > 0.99).all()
    assert_array_equal(answer.mean[-1], 0)


def test_a_series_without_readings_is_simulated_from_inputs_that_never_act_early(model):
    times = np.array([0.0, 2.05])
    steady = Series(times, times, np.full((2, 2), np.nan), np.zeros((2, 1)))
    stepped = replace(steady, inputs=np.array([[0.0], [1.0]]))
    first, second = (ask(model, series, [1.0, 2.04, 2.05]) for series in (steady, stepped))
    assert_array_equal(first.mean[:2], second.mean[:2])
    assert second.mean[2, 0] - first.mean[2, 0] > 0.5
    assert (first.variance > ask(model, circle(np.random.default_rng(5))[0], [1.0]).variance).all()


def test_sampled_trajectories_scatter_around_the_prediction(model, training):
    query = Query(TIMES, TIMES)
    draws = model.sample(training[0], query, 32, seed=0)
    assert_allclose(draws.mean(axis=0), ask(model, training[0], TIMES).mean, atol=0.1)
    assert draws.std(axis=0).min() > 1e-3
    assert_array_equal(draws, model.sample(training[0], query, 32, seed=0))


def test_a_single_expert_has_the_whole_gate_and_no_defect(model, training):
    assert_allclose(model.gates(training[:3]), [[1], [1]])
    assert_allclose(model.equivariance_defect(training[:3]), [0, 0], atol=1e-5)


def test_the_seed_fixes_the_model_and_selection_returns_that_fit(spec, training):
    recipe = Recipe(steps=4)
    (first, score), (other, _) = (paper.train(spec, training, recipe, Budget(), seed=seed) for seed in (1, 2))
    selection = paper.select_experts(training, LAYOUT, SMALL, Budget(), seed=1, recipe=recipe)
    assert same_arrays(selection.model, first)
    assert not same_arrays(other, first)
    assert [(trial.weights, trial.score) for trial in selection.trials] == [({"rotation": 1.0}, score)]


def test_a_spent_budget_still_gives_finite_answers(spec, training):
    model, _ = paper.train(spec, training, Recipe(steps=10**9), Budget(max_time=0.0), seed=0)
    answer = ask(model, training[0], TIMES)
    assert np.isfinite([answer.mean, answer.variance, answer.noise]).all()


def test_a_refit_goes_on_from_the_weights(model, training, circles, monkeypatch):
    monkeypatch.setattr(paper, "AGAIN", replace(paper.AGAIN, steps=20))
    again = paper.refit(model, training, LAYOUT, Budget(), seed=1)
    before, after = (
        np.mean([(ask(each, one, TIMES).mean - truth) ** 2 for one, truth in circles[:20]]) for each in (model, again)
    )
    assert not same_arrays(again.network, model.network)
    assert after < 1.5 * before


def test_a_stream_answers_and_simulates_as_the_model_does(model, training):
    series, steps = training[0].rows(slice(10)), np.arange(3) / 4
    tracker = Replay(model)
    for row, gap in enumerate(np.diff(series.times, prepend=0)):
        tracker = tracker.after(series.rows(slice(row, row + 1)), gap)
    ahead = Series(steps, series.times[-1] + steps, np.full((3, 2), np.nan), series.inputs[:3])
    expected = ask(model, series, ahead.clock).mean
    assert_allclose(tracker.now().mean, expected[:1], atol=1e-5)
    assert_allclose(tracker.predict(ahead, Query(steps, ahead.clock)).mean, expected, atol=1e-5)
    run = tracker.run(None)
    assert_allclose([run(ahead.rows(slice(row, row + 2))) for row in (0, 1)], expected[1:], atol=0.01)

    respond, change = tracker.responder(ahead, np.array([0])), np.array([[0.1], [-0.1]])
    plain, moved = respond(ahead.inputs[:2]), respond(ahead.inputs[:2] + change)
    assert not plain.slopes[0, :, 1].any()
    assert_allclose(moved.values - plain.values, np.einsum("tcsi,si->tc", plain.slopes, change), atol=0.01)


def test_the_estimator_returns_the_chosen_model_and_the_trials(monkeypatch, model):
    trials = Trial({"rotation": 0.9, "scaling": 0.1}, 0.5), Trial({"rotation": 1.0}, 0.2)
    preset = replace(PRESETS["paper"], select_experts=lambda *_, seed: Selection(model, trials))
    monkeypatch.setitem(PRESETS, "paper", preset)
    data, given = np.random.default_rng(0).normal(size=(9, 2)), lmos.LatentMoS(preset="paper")
    best, table = given.select_experts(data)
    assert best.model_ is model
    assert (best.experts, given.experts) == (["rotation"], None)
    assert table.columns.tolist() == ["mse", "rotation", "scaling"]
    assert_array_equal(table, [[0.5, 0.9, 0.1], [0.2, 1.0, np.nan]])
    monkeypatch.setitem(PRESETS, "paper", replace(preset, select_experts=None))
    with pytest.raises(InputError, match="does not choose experts"):
        given.select_experts(data)


def test_the_shear_example_learns_and_its_file_needs_only_the_class(monkeypatch, tmp_path):
    monkeypatch.setattr(paper, "RECIPE", Recipe(steps=500, learning_rate=0.02, stretch=250))
    monkeypatch.setattr(experts, "_groups", dict(experts.PRIMITIVES))
    example = ROOT / "examples" / "shear_expert.py"
    fitted, error = runpy.run_path(str(example))["main"]()
    assert error < 0.4  # holding the last position gives 0.9

    fitted.save(tmp_path / "shear.lmos")
    assert same_arrays(lmos.load(tmp_path / "shear.lmos").model_, fitted.model_)
    with pytest.raises(InputError, match="no posterior"):
        fitted.model_.sample(None, None, 1, seed=0)
    monkeypatch.setattr(experts, "_groups", dict(experts.PRIMITIVES))
    with pytest.raises(InputError, match="import the module that registers it"):
        lmos.load(tmp_path / "shear.lmos")

    shown = (ROOT / "docs" / "paper.md").read_text().split("@register_expert")[1].split("```")[0]
    assert shown in example.read_text()
