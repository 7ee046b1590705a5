"""Playing episodes on a plant whose state is hidden, so that a policy has to remember what it did and read."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import gymnasium
import numpy as np
from jaxtyping import Float

Readings = Float[np.ndarray, "*batch channel"]
Action = Float[np.ndarray, "*batch input"]
Observation = Float[np.ndarray, "*batch feature"]
States = Float[np.ndarray, "batch state"]

Controller = Callable[[Readings], Action]
"""Called once a step through one episode, first with the readings from `reset`."""


class Episode(NamedTuple):
    """Action k comes between readings k and k + 1, so there is one action fewer than readings."""

    readings: Float[np.ndarray, "time+1 channel"]
    actions: Float[np.ndarray, "time input"]


class Memory(Protocol):
    """Keeps a policy's input up to date."""

    size: int

    def start(self, readings: Readings) -> Observation: ...

    def update(self, observation: Observation, action: Action, readings: Readings) -> Observation: ...


class WorldModel(Protocol):
    def fit(self, episodes: Sequence[Episode]) -> None:
        """Learn from all the episodes so far."""

    def states(self, episodes: Sequence[Episode]) -> States:
        """A row for each action, in order: what is known of the plant when that action is chosen."""

    def step(self, states: States, actions: Action, rng: np.random.Generator | None) -> tuple[States, Readings]:
        """The next states and their readings: drawn from the model's own noise, or without `rng` the mean."""


def observations(memory: Memory, episode: Episode) -> Float[np.ndarray, "time+1 feature"]:
    """The policy's input at each of an episode's readings."""
    seen = [memory.start(episode.readings[0])]
    for action, readings in zip(episode.actions, episode.readings[1:], strict=True):
        seen.append(memory.update(seen[-1], action, readings))
    return np.stack(seen)


def remembering(memory: Memory, policy: Callable[[Observation], Action]) -> Controller:
    """The policy as a controller for one episode."""
    last: tuple[Observation, Action] | None = None

    def control(readings: Readings) -> Action:
        nonlocal last
        observation = memory.start(readings) if last is None else memory.update(*last, readings)
        last = observation, policy(observation)
        return last[1]

    return control


def play(env: gymnasium.Env, controller: Controller, **reset: Any) -> Episode:
    """One episode. The keywords go to the environment's `reset`."""
    readings, actions, over = [env.reset(**reset)[0]], [], False
    while not over:
        actions.append(controller(readings[-1]))
        latest, _, terminated, truncated, _ = env.step(actions[-1])
        readings.append(latest)
        over = terminated or truncated
    return Episode(np.stack(readings), np.stack(actions))


class Remembering(gymnasium.Wrapper):
    """The environment with the policy's input as its observation, for a learner that plays its own episodes."""

    def __init__(self, env: gymnasium.Env, memory: Memory) -> None:
        super().__init__(env)
        self.memory = memory
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (memory.size,), np.float64)

    def reset(self, **keywords: Any) -> tuple[Observation, dict]:
        readings, info = self.env.reset(**keywords)
        self._seen = self.memory.start(readings)
        return self._seen, info

    def step(self, action: Action) -> tuple[Any, ...]:
        readings, *outcome = self.env.step(action)
        self._seen = self.memory.update(self._seen, action, readings)
        return self._seen, *outcome
