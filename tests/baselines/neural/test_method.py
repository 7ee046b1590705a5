from dataclasses import replace
from itertools import count

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lmos import InputError
from lmos.baselines.base import TASKS, Readings
from lmos.baselines.neural import training
from lmos.baselines.neural.autoformer import Autoformer
from lmos.baselines.neural.contiformer import ContiFormer
from lmos.baselines.neural.informer import Informer
from lmos.baselines.neural.latent_ode import LatentOde
from lmos.baselines.neural.method import Fitted
from lmos.baselines.neural.neural_cde import NeuralCde
from lmos.baselines.neural.ode_rnn import OdeRnn
from lmos.baselines.neural.rnn_dt import RnnDt
from lmos.training.descent import Recipe
from lmos.training.loop import Budget

METHODS = [RnnDt(), OdeRnn(), LatentOde(), NeuralCde(), ContiFormer(), Informer(), Autoformer()]
each_method = pytest.mark.parametrize("method", METHODS, ids=lambda method: type(method).__name__)
TIME = np.arange(13.0)
RECIPE = Recipe(steps=300, learning_rate=0.02, growth=0, stretch=20)


def circles(series, seed):
    phases = TIME / 2 + np.random.default_rng(seed).uniform(0, 2 * np.pi, (series, 1))
    return np.sqrt(2) * np.dstack([np.cos(phases), np.sin(phases)])


def thin(values, share):
    return np.where(np.random.default_rng(0).random(values.shape) < share, values, np.nan)


def fit(values, budget=None, seed=0):
    return RnnDt(RECIPE, width=12).fit(Readings(TIME, values), budget or Budget(), seed=seed)


@pytest.fixture
def rates(monkeypatch):
    """The learning rate of every step taken."""
    taken, step = [], training.step
    monkeypatch.setattr(training, "step", lambda *arguments: taken.append(arguments[2]) or step(*arguments))
    return taken


@pytest.mark.parametrize("share", [1.0, 0.4])
def test_one_fit_learns_both_tasks_from_whole_or_thinned_series(share):
    predict, truth = fit(thin(circles(80, seed=0), share)), circles(45, seed=1)
    for task, shown in zip(TASKS, ([0, 1, 4, 9], [0, 2, 3]), strict=True):
        observed = np.where(np.isin(TIME, shown)[:, None], truth, np.nan)
        predicted = predict(observed, task)
        assert_array_equal(predicted[:, shown], truth[:, shown])
        assert np.mean((predicted - truth) ** 2) < 0.1  # The signal's variance is 1.


def test_the_seed_alone_decides_a_fit_without_a_deadline():
    observed = thin(circles(3, seed=1), 0.5)
    first, again, other = (fit(circles(20, seed=0), seed=seed)(observed, "fill") for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert (first != other).any()


def test_training_stops_when_validation_no_longer_gains(rates):
    fit(np.random.default_rng(0).standard_normal((20, 13, 2)), Budget(1e5, clock=count().__next__))
    assert RECIPE.patience * RECIPE.stretch <= len(rates) < 500


def test_under_a_deadline_the_rate_follows_the_clock_and_not_the_count(rates):
    fit(circles(20, seed=0), Budget(400, clock=lambda: len(rates)))
    assert len(rates) == 400
    assert rates[200] == pytest.approx(RECIPE.learning_rate / 2, rel=0.02)
    assert rates[-1] < RECIPE.learning_rate / 50


def test_a_growing_horizon_does_not_use_up_the_patience(rates):
    method = RnnDt(replace(RECIPE, growth=0.9, patience=1, learning_rate=0.0), width=12)
    method.fit(Readings(TIME, circles(20, seed=0)), Budget(), seed=0)
    assert len(rates) == 280


def test_a_spent_budget_still_gives_finite_answers(rates):
    assert np.isfinite(fit(circles(2, seed=0), Budget(0))(thin(circles(3, seed=1), 0.3), "forecast")).all()
    assert not rates


def test_one_series_with_readings_is_refused():
    with pytest.raises(InputError, match="at least 2 series"):
        fit(np.concatenate([circles(1, seed=0), np.full((3, 13, 2), np.nan)]))


def test_a_forecaster_refuses_to_fill(network_of):
    with pytest.raises(InputError, match="Ask it to forecast"):
        Fitted(network_of(Informer()), Informer.tasks)(circles(1, seed=0), "fill")


@each_method
def test_the_networks_are_of_a_like_size(network_of, method):
    assert 13_000 < sum(leaf.size for leaf in jax.tree.leaves(network_of(method))) < 31_000


@each_method
def test_every_network_answers_each_series_from_its_own_readings_however_few(network_of, method):
    predict, observed = Fitted(network_of(method, scale=0.2), method.tasks), thin(circles(35, seed=0), 0.3)
    observed[:, 6:] = observed[0] = np.nan
    predicted = predict(observed, "forecast")
    assert np.isfinite(predicted).all()
    assert np.ptp(predicted[:, 6:], axis=0).max() > 1e-4
    assert_allclose(predict(observed[::-1], "forecast")[::-1], predicted, atol=1e-5)
