import numpy as np
import pytest
from scipy.optimize import approx_fprime

from lmos.bench.control import gaussian_model, scores
from lmos.bench.control.gaussian_model import GaussianModel, GaussianProcess
from lmos.bench.control.memory import RecentPast
from lmos.bench.control.swing_model import SwingModel
from lmos.bench.control.true_model import TrueModel
from lmos.control import power_grid as grid
from lmos.control.episodes import Episode, observations, play


def explore(count):
    rng = np.random.default_rng(0)
    return [play(grid.PowerGrid(), lambda _: rng.uniform(-1, 1, 3), seed=seed) for seed in range(count)]


@pytest.fixture(scope="module")
def episodes():
    return explore(8)


@pytest.fixture(scope="module", params=["true", "swing", "gaussian"])
def model(request, episodes):
    model = {"true": TrueModel(grid.ROOM), "swing": SwingModel(grid.ROOM), "gaussian": GaussianModel(0)}[request.param]
    model.fit(episodes)
    return model


def test_a_model_forecasts_new_episodes_far_better_than_no_change(model, episodes, monkeypatch):
    monkeypatch.setattr(scores, "RANDOM_LOADS", range(1000, 1002))
    change = np.diff([episode.readings[:, :3] for episode in episodes], axis=1).std()
    assert scores.forecast_errors(grid.ROOM, model)[1] < change / 10


def test_a_state_knows_nothing_of_the_future(model, episodes):
    (readings, actions), (other_readings, other_actions) = episodes[:2]
    changed = Episode(np.r_[readings[:31], other_readings[31:]], np.r_[actions[:30], other_actions[30:]])
    assert len(model.states([changed])) == grid.STEPS
    np.testing.assert_array_equal(model.states([changed])[:31], model.states(episodes[:1])[:31])


def test_the_true_model_misses_only_the_loads_arrival(episodes):
    model = TrueModel(grid.ROOM)
    readings = model.step(model.states(episodes), np.concatenate([episode.actions for episode in episodes]), None)[1]
    errors = readings.reshape(len(episodes), grid.STEPS, -1) - [episode.readings[1:] for episode in episodes]
    assert np.flatnonzero(abs(errors).max((0, 2)) > 1e-6).tolist() == [grid.LOAD_STEP]


def test_the_swing_model_recovers_a_plant_without_governors(monkeypatch):
    monkeypatch.setattr(grid, "RESERVE", 0.0)
    model, episodes = SwingModel(grid.ROOM), explore(2)
    model.fit(episodes)
    inertia, _, lines, _ = np.split(model.parameters, [3, 6, 9])
    np.testing.assert_allclose(inertia, grid.INERTIA, rtol=0.01)
    np.testing.assert_allclose(lines, [0.25, 0.15, 0.2], rtol=0.05)
    unseen = play(grid.PowerGrid(), lambda _: np.zeros(3), options={"load": [0, 0.08, 0]})
    np.testing.assert_allclose(model.states([unseen])[6:, 6:] - [0, 0.08, 0], 0, atol=1e-3)


def test_the_gaussian_process_finds_the_feature_that_matters_and_the_noise():
    rng = np.random.default_rng(0)
    features, new = rng.uniform(-2, 2, (2, 150, 2))
    process = GaussianProcess(features, rng.normal(np.sin(features[:, :1]), 0.05))
    mean, spread = process.predict(new)
    assert process.lengths[1] > 10 * process.lengths[0]
    np.testing.assert_allclose(mean, np.sin(new[:, :1]), atol=0.05)
    np.testing.assert_allclose(spread, 0.05, rtol=0.25)


def test_the_likelihoods_gradient_matches_differences():
    rng = np.random.default_rng(0)
    logs, data = rng.normal(size=4), rng.normal(size=(2, 20, 3))
    differences = approx_fprime(logs, lambda logs: gaussian_model._loss(logs, *data)[0])
    np.testing.assert_allclose(gaussian_model._loss(logs, *data)[1], differences, atol=1e-6)


def test_a_policys_input_holds_the_readings_their_integral_and_the_fading_actions(episodes):
    readings, actions = episodes[0]
    level, integral, frames = np.split(observations(RecentPast(), episodes[0])[-1], [6, 9])
    np.testing.assert_allclose(np.sinh(level[:3]) * 0.05, readings[-1, :3])
    np.testing.assert_allclose(np.sinh(integral) * 0.05, 0.1 * readings[:, :3].sum(0))
    changes, past = np.hsplit(frames.reshape(5, 9) * 2.0 ** np.arange(5)[:, None], [6])
    np.testing.assert_allclose(np.sinh(changes) * 0.03, np.diff(readings, axis=0)[:-6:-1])
    np.testing.assert_allclose(past, actions[:-6:-1])
