from dataclasses import replace

import gymnasium
import numpy as np
import pytest

pytest.importorskip("stable_baselines3")

from lmos.control.episodes import Remembering, observations, play, remembering
from lmos.control.mbpo import MBPO, MixedReplay, Settings, Transitions

LENGTH = 10
QUICK = Settings(exploration=20, refit_every=25, horizon=3, branches=8, round_updates=2, updates=0.2, batch=16, width=8)


class Cart(gymnasium.Env):
    """An action moves it by half as much. It counts its steps."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))
    calls = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1, 1)
        return self.place, {}

    def step(self, action):
        self.calls += 1
        self.place = self.place + action / 2
        return self.place, 0.0, False, self.calls % LENGTH == 0, {}


class CartModel:
    def __init__(self, gain=0.5):
        self.gain, self.fits = gain, []

    def fit(self, episodes):
        self.fits.append(len(episodes))

    def states(self, episodes):
        return np.concatenate([episode.readings[:-1] for episode in episodes])

    def step(self, states, actions, rng):
        return (states + self.gain * actions,) * 2


class LastTwo:
    size = 2

    def start(self, readings):
        return np.r_[readings, 0]

    def update(self, observation, action, readings):
        return np.concatenate([readings, observation[..., :1]], axis=-1)


def reward(readings, action):
    return -abs(readings[..., 0]) / 100


def trained(steps, settings=QUICK, model=None, seed=0):
    learner = MBPO(Cart(), model or CartModel(), LastTwo(), reward, settings, seed=seed)
    return learner, list(learner.learn(steps))


def test_rollouts_start_from_real_histories_and_follow_the_model():
    learner, _ = trained(20, model=CartModel(gain=0.1))
    real = np.concatenate([observations(LastTwo(), episode)[:-1] for episode in learner.episodes]).astype("float32")
    imagined = learner.sac.replay_buffer.imagined
    before, after = (field.reshape(-1, QUICK.horizon, QUICK.branches, 2) for field in (imagined.before, imagined.after))
    assert set(map(tuple, before[:, 0].reshape(-1, 2))) <= set(map(tuple, real))
    np.testing.assert_array_equal(before[:, 1:], after[:, :-1])
    np.testing.assert_allclose(imagined.after[:, :1], imagined.before[:, :1] + 0.1 * imagined.action, atol=1e-6)
    np.testing.assert_allclose(imagined.reward, reward(imagined.after, None), rtol=1e-6)


def test_only_the_counted_steps_reach_the_plant():
    learner, stages = trained(60)
    assert learner.env.calls == 60
    assert stages == [20, 30, 40, 50, 60]
    assert learner.model.fits == [2, 3, 5]
    assert learner.sac.logger.name_to_value["train/n_updates"] == 0.2 * 60


def test_old_rollouts_are_dropped():
    learner, _ = trained(60, replace(QUICK, kept_rounds=2))
    assert len(learner.sac.replay_buffer.imagined.reward) == 2 * QUICK.horizon * QUICK.branches


@pytest.mark.parametrize(("share", "count"), [(0, 0), (0.05, 10), (1, 200)])
def test_a_batch_has_the_real_share(share, count):
    real, imagined = (Transitions(*np.full((3, 7, 2), mark), np.full(7, mark)) for mark in (1.0, 0.0))
    replay = MixedReplay(real, imagined, Settings(real_share=share, reward_scale=3), np.random.default_rng(0))
    batch = replay.sample(200)
    assert batch.observations.shape == (200, 2)
    assert batch.observations[:, 0].sum() == count
    assert (batch.rewards == 3 * batch.observations[:, :1]).all()


@pytest.mark.parametrize("gain", [0.5, -0.5])
def test_the_policy_learns_what_the_model_teaches(gain):
    settings = replace(QUICK, updates=6, round_updates=30, branches=50, batch=64, width=16, rate=0.02, discount=0.5)
    learner, _ = trained(20, settings, CartModel(gain))
    push = learner.act(np.array([[-0.8, -0.8], [0.8, 0.8]]))[:, 0]
    assert (np.sign(gain) * push * [1, -1] > 0.5).all()


def test_a_seed_fixes_the_policy():
    first, again, other = (trained(30, seed=seed)[0].act(np.ones(2)) for seed in (1, 1, 2))
    assert first == again != other


def test_a_policy_sees_the_same_in_play_in_the_wrapper_and_in_replay():
    seen = []
    episode = play(Cart(), remembering(LastTwo(), lambda latest: seen.append(latest) or -latest[:1]), seed=0)
    wrapped = play(Remembering(Cart(), LastTwo()), lambda latest: -latest[:1], seed=0)
    np.testing.assert_array_equal(observations(LastTwo(), episode), wrapped.readings)
    np.testing.assert_array_equal(seen, wrapped.readings[:-1])
