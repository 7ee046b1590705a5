"""The policies that learn from real steps. Each learner yields its count of steps and its policy as it goes."""

from collections.abc import Callable, Iterator
from functools import partial

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

from lmos.bench.control.memory import RecentPast
from lmos.control.episodes import Controller, Remembering, WorldModel, remembering
from lmos.control.mbpo import MBPO, Settings
from lmos.control.power_grid import STEPS, PowerGrid, reward

Learning = Iterator[tuple[int, Callable[[], Controller]]]


def mbpo(model: WorldModel, room: float, steps: int, seed: int) -> Learning:
    learner = MBPO(PowerGrid(room), model, RecentPast(), reward, Settings(), seed=seed)
    for taken in learner.learn(steps):
        yield taken, partial(remembering, RecentPast(), learner.act)


def ppo(room: float, steps: int, seed: int) -> Learning:
    """It updates after every episode, since the library's defaults would allow one update in 3,000 steps."""
    env = gymnasium.wrappers.TransformReward(Remembering(PowerGrid(room), RecentPast()), lambda r: 10 * float(r))
    taken = 0
    learner = PPO(
        "MlpPolicy",
        env,
        learning_rate=lambda _: 1e-3 * (1 - taken / steps),
        n_steps=STEPS,
        batch_size=STEPS,
        n_epochs=20,
        gamma=0.6,
        gae_lambda=0.8,
        clip_range=0.4,
        policy_kwargs={"log_std_init": -0.7},
        seed=seed,
        device="cpu",
    )
    learner.set_logger(Logger(None, []))
    while taken < steps:
        taken = learner.learn(STEPS, reset_num_timesteps=False).num_timesteps
        yield taken, partial(remembering, RecentPast(), lambda seen: learner.predict(seen, deterministic=True)[0])
