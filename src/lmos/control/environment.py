"""A fitted model as a Gymnasium environment."""

from typing import Any, ClassVar

import gymnasium
import numpy as np

from lmos.control.columns import Columns, Score
from lmos.control.tracker import AbstractTracker
from lmos.data import targets
from lmos.data.frames import listed
from lmos.data.panel import Panel
from lmos.data.scaling import extents, in_own_units
from lmos.data.schema import Schema
from lmos.errors import InputError
from lmos.series import Series

STEPS = 200
"""In an episode whose horizon is not given."""
MEMORY = 200
"""How many rows before its start an episode's first state is estimated from."""
FARTHEST = 1e3
"""In deviations. No observation lies further from the training data's mean."""


class LearnedEnv(gymnasium.Env):
    """See `LatentMoS.to_env`. `channels` and `inputs` name the entries of an observation and of an action."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]

    def __init__(
        self,
        schema: Schema,
        tracker: AbstractTracker,
        panel: Panel,
        *,
        reward: Score,
        bounds: Any,
        every: Any,
        horizon: Any,
        noise: bool,
    ) -> None:
        if not callable(reward):
            raise InputError(f"`reward` must be a function of the channels and the inputs, but got {reward!r}.")
        self._columns, self._tracker, self._reward, self._noise = Columns(schema), tracker, reward, noise
        self._series, width = panel.series, schema.layout.channels
        self._step, self._steps = targets.steps_in(schema.clock, horizon, every, STEPS)
        self._steered, self._limits = self._columns.bounds(bounds)
        self.channels, self.inputs = schema.roles.channels, tuple(schema.roles.inputs[at] for at in self._steered)
        low, high = schema.own_inputs(self._limits[:, width:])[:, self._steered].astype(np.float32)
        if not (np.isfinite(high - low) & (low < high)).all():
            raise InputError(f"An action needs two different bounds. Give both for each of {listed(self.inputs)}.")
        self.action_space = gymnasium.spaces.Box(low, high)
        self.observation_space = gymnasium.spaces.Box(*extents(schema.channels, FARTHEST), dtype=np.float64)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        sizes = np.array([len(each.times) for each in self._series])
        self._source = self._series[self.np_random.choice(len(sizes), p=sizes / sizes.sum())]
        self._start, self._taken = int(self.np_random.integers(len(self._source.times))), 0
        tracker = self._tracker.after(self._source.rows(slice(max(0, self._start - MEMORY), self._start + 1)), 0.0)
        self._run = tracker.run(self.np_random if self._noise else None)
        return self._observation(tracker.now().mean[0]), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        schema, source, span = self._columns.schema, self._source, np.array([0, self._step])
        if np.shape(action) != self.action_space.shape or not np.isfinite(action).all():
            raise InputError(f"An action must hold a number for each of {listed(self.inputs)}, but got {action!r}.")
        since = self._taken * self._step + span
        ends, slack = source.times[self._start] + since, 1e-6 * self._step
        held = source.inputs[np.searchsorted(source.times, ends[0] + slack) - 1]
        # An impulse at the step's end belongs to the next step, and the tracker has had that of the starting row.
        first, last = np.maximum(np.searchsorted(source.times, ends - slack), self._start + 1)
        inputs = np.where(schema.layout.impulse, source.inputs[first:last].sum(0), held)
        inputs = schema.own_inputs(inputs)
        inputs[self._steered] = np.clip(action, self.action_space.low, self.action_space.high)  # type: ignore[attr-defined]
        inputs = schema.standard_inputs(inputs)

        unread = np.full((2, schema.layout.channels), np.nan)
        values = self._run(Series(span, source.clock[self._start] + since, unread, np.tile(inputs, (2, 1))))
        self._taken += 1
        reward = self._columns.score(self._reward, "reward", np.concatenate([values, inputs]))
        low, high = self._limits[:, : len(values)]
        left = bool(((values < low) | (values > high)).any())
        return self._observation(values), float(reward), left, bool(self._taken >= self._steps), {}

    def _observation(self, values: np.ndarray) -> np.ndarray:
        return in_own_units(self._columns.schema.channels, np.clip(values, -FARTHEST, FARTHEST))
