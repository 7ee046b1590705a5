"""Model-based policy optimisation (Janner et al., 2019), with soft actor-critic from Stable-Baselines3.

SAC learns mostly from short rollouts of a world model, each branched from a moment of a real episode. Real steps come
an episode at a time, and the updates that they earn follow it. Actions lie in [-1, 1], and no state is terminal.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from jaxtyping import Float
from stable_baselines3 import SAC
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from lmos.control.episodes import (
    Action,
    Episode,
    Memory,
    Observation,
    Readings,
    Remembering,
    States,
    WorldModel,
    observations,
    play,
    remembering,
)

Reward = Callable[[Readings, Action], np.ndarray]
"""For an action, from the readings that follow it."""


@dataclass(frozen=True)
class Settings:
    """The defaults suit a few thousand real steps, and rewards of about 0.01 a step."""

    exploration: int = 500
    """Real steps with uniform random actions, before the first fit."""
    refit_every: int = 250
    horizon: int = 10
    branches: int = 200
    """Rollouts in each round."""
    round_updates: int = 100
    """Updates of SAC after each round of rollouts."""
    kept_rounds: int = 10
    updates: float = 2
    """For each real step."""
    batch: int = 128
    real_share: float = 0.05
    width: int = 64
    rate: float = 3e-3
    """The learning rate at first. It falls linearly to zero."""
    discount: float = 0.9
    target_rate: float = 0.02
    temperature: float = 0.02
    """The weight of entropy. It is fixed, since a target for the entropy keeps a policy away from its bounds."""
    reward_scale: float = 100.0


class Transitions(NamedTuple):
    before: Observation
    action: Action
    after: Observation
    reward: Float[np.ndarray, " batch"]

    @classmethod
    def join(cls, parts: Sequence["Transitions"]) -> "Transitions":
        return cls(*(np.concatenate(field, dtype=np.float32) for field in zip(*parts, strict=True)))

    def draw(self, count: int, rng: np.random.Generator) -> "Transitions":
        rows = rng.integers(len(self.reward), size=count)
        return Transitions(*(field[rows] for field in self))


@dataclass(frozen=True)
class MixedReplay:
    """Stands in for SAC's replay buffer, and draws a fixed share of each batch from the real transitions."""

    real: Transitions
    imagined: Transitions
    settings: Settings
    rng: np.random.Generator

    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        real = round(self.settings.real_share * batch_size)
        batch = Transitions.join([self.real.draw(real, self.rng), self.imagined.draw(batch_size - real, self.rng)])
        before, action, after, reward = map(torch.from_numpy, batch)
        ended = torch.zeros(batch_size, 1)
        return ReplayBufferSamples(before, action, after, ended, self.settings.reward_scale * reward[:, None])


class MBPO:
    def __init__(
        self, env: gymnasium.Env, model: WorldModel, memory: Memory, reward: Reward, settings: Settings, *, seed: int
    ) -> None:
        self.env, self.model, self.memory, self.reward, self.settings = env, model, memory, reward, settings
        self.rng = np.random.default_rng(seed)
        self.episodes: list[Episode] = []
        self._real: list[Transitions] = []
        self._imagined: deque[Transitions] = deque(maxlen=settings.kept_rounds)
        self._remaining = 1.0
        self.sac = self._make_sac(seed)

    @property
    def steps(self) -> int:
        """Real steps so far."""
        return sum(len(episode.actions) for episode in self.episodes)

    def learn(self, steps: int) -> Iterator[int]:
        """Play whole episodes up to this many real steps, and yield the count whenever the policy has moved."""
        settings, trained = self.settings, 0
        while self.steps < steps:
            self._play()
            if self.steps < min(settings.exploration, steps):
                continue
            if not trained or self.steps // settings.refit_every > trained // settings.refit_every:
                self.model.fit(self.episodes)
                states = self.model.states(self.episodes)
            else:
                states = np.concatenate([states, self.model.states(self.episodes[-1:])])
            self._remaining = 1 - trained / steps
            self._improve(states, math.ceil(settings.updates * (self.steps - trained) / settings.round_updates))
            trained = self.steps
            yield trained

    def act(self, observation: Observation) -> Action:
        """The policy's most likely action."""
        return self.sac.predict(observation, deterministic=True)[0]

    def imagine(self, seen: Observation, states: States) -> Transitions:
        """Roll the model forward under the current policy, from these inputs of the policy and states of the model."""
        steps = []
        for _ in range(self.settings.horizon):
            actions = self._explore(seen)
            states, readings = self.model.step(states, actions, self.rng)
            after = self.memory.update(seen, actions, readings)
            steps.append(Transitions(seen, actions, after, self.reward(readings, actions)))
            seen = after
        return Transitions.join(steps)

    def _explore(self, observation: Observation) -> Action:
        return self.sac.predict(observation, deterministic=False)[0]

    def _play(self) -> None:
        def at_random(_: Observation) -> Action:
            return self.rng.uniform(-1, 1, self.env.action_space.shape)

        policy = at_random if self.steps < self.settings.exploration else self._explore
        episode = play(self.env, remembering(self.memory, policy), seed=int(self.rng.integers(2**31)))
        seen, rewards = observations(self.memory, episode), self.reward(episode.readings[1:], episode.actions)
        self.episodes.append(episode)
        self._real.append(Transitions(seen[:-1], episode.actions, seen[1:], rewards))

    def _improve(self, states: States, rounds: int) -> None:
        real = Transitions.join(self._real)
        for _ in range(rounds):
            starts = self.rng.integers(len(states), size=self.settings.branches)
            self._imagined.append(self.imagine(real.before[starts], states[starts]))
            replay = MixedReplay(real, Transitions.join(self._imagined), self.settings, self.rng)
            self.sac.replay_buffer = replay  # type: ignore[assignment]
            self.sac.train(self.settings.round_updates, self.settings.batch)

    def _make_sac(self, seed: int) -> SAC:
        settings = self.settings
        sac = SAC(
            "MlpPolicy",
            Remembering(self.env, self.memory),
            learning_rate=lambda _: settings.rate * self._remaining,
            buffer_size=1,
            tau=settings.target_rate,
            gamma=settings.discount,
            ent_coef=settings.temperature,
            policy_kwargs={"net_arch": [settings.width] * 2, "optimizer_kwargs": {"fused": True}},
            seed=seed,
            device="cpu",
        )
        sac.set_logger(Logger(None, []))
        return sac
