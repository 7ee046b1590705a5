"""`plan()` as a controller of the three machines: on a learned model, and on the true equations."""

from collections.abc import Callable
from functools import partial
from itertools import count

import jax.numpy as jnp
import numpy as np
import pandas as pd

from lmos.control import planner
from lmos.control import power_grid as grid
from lmos.control.dynamics import AbstractDynamics, AbstractPlant, Beginning, State, Stretch
from lmos.control.episodes import Controller
from lmos.control.observer import Observer
from lmos.control.stream import Stream
from lmos.data.learning import learn_schema
from lmos.data.options import TableOptions
from lmos.data.schema import Schema
from lmos.estimator import LatentMoS
from lmos.model.statespace.programs import Array

HORIZON = 2.0
SMOOTHING = 1e-4
"""The cost that is reported has no term for effort."""
NOISE = 1e-6
"""The variance of a true reading in standard units, which is the least that a learned model allows too."""


def learned_planner(room: float, steps: int, seed: int) -> Callable[[], Controller]:
    model = LatentMoS("t", "episode", inputs=grid.INPUTS, random_state=seed)
    model.fit(explore(room, steps, seed), progress=False)
    return lambda: _controller(model.stream())


def true_planner(room: float, steps: int) -> Callable[[], Controller]:
    """The same filters and the same planner. They know the plant's equations and its start, but not the load.

    The real steps only set the standard units.
    """
    schema, _ = learn_schema(explore(room, steps, 0), TableOptions(time="t", series="episode", inputs=grid.INPUTS))
    observer = Observer.of(TruePlant(schema, room), grid.STEP)
    return lambda: _controller(Stream(schema, observer))


def explore(room: float, steps: int, seed: int) -> pd.DataFrame:
    """Episodes under random actions, each of which is kept for another step half of the time."""
    plant, rng, rows = grid.PowerGrid(room), np.random.default_rng(seed), []
    for episode in range(steps // grid.STEPS):
        readings, action = plant.reset(seed=int(rng.integers(2**31)))[0], np.zeros(len(grid.INPUTS))
        for step in range(grid.STEPS):
            action = rng.uniform(-1, 1, len(action)) if rng.random() < 0.5 else action
            rows.append([episode, step * grid.STEP, *readings, *action])
            readings = plant.step(action)[0]
    return pd.DataFrame(rows, columns=["episode", "t", *grid.CHANNELS, *grid.INPUTS])


def _controller(state: Stream) -> Controller:
    target, bounds, steps = dict.fromkeys(grid.CHANNELS[:3], 0), dict.fromkeys(grid.INPUTS, (-1, 1)), count()
    plan = partial(planner.plan, target=target, bounds=bounds, smoothing=SMOOTHING, horizon=HORIZON, every=grid.STEP)
    state.update(0.0, dict.fromkeys(grid.INPUTS, 0.0))

    def act(readings: np.ndarray) -> np.ndarray:
        time = next(steps) * grid.STEP
        action = plan(state.update(time, dict(zip(grid.CHANNELS, readings, strict=True)))).to_numpy()[0, 1:]
        state.update(time, dict(zip(grid.INPUTS, action, strict=True)))
        return action

    return act


class Equations(AbstractDynamics):
    """The plant in a schema's standard units. A stretch is a whole step, or takes no time."""

    power: Array
    """The injection at the mean action, and per standard unit."""
    readings: Array
    """The channels' means and deviations."""

    def move(self, state: State, doubt: State, stretch: Stretch) -> tuple[State, Array]:
        moved = grid.advance(state.reshape(5, -1), self.power[0] + self.power[1] * stretch.held, jnp).ravel()
        return state + stretch.elapsed / grid.STEP * (moved - state), jnp.zeros((len(state),) * 2)

    def read(self, state: State, doubt: State, stretch: Stretch) -> tuple[Array, Array]:
        values = (grid.measure(state.reshape(5, -1), jnp) - self.readings[0]) / self.readings[1]
        return values, jnp.full(len(values), NOISE)


class TruePlant(AbstractPlant):
    def __init__(self, schema: Schema, room: float) -> None:
        standards = schema.inputs, [each.standard for each in schema.channels]  # type: ignore[union-attr]
        actions, readings = (np.array([[each.centre, each.scale] for each in part]).T for part in standards)
        self.dynamics, self.layout, self.spacing = Equations(room * actions, readings), schema.layout, None
        self.restarts, self.alike = np.zeros((0, 5 * len(grid.INPUTS))), np.eye(len(grid.CHANNELS), dtype=bool)
        self.tolerance, self.widening, self.estimation = np.tile([[np.inf], [1], [0]], len(grid.CHANNELS))

    def begin(self, inputs: np.ndarray, clock: float) -> Beginning:
        size = self.restarts.shape[1]
        return Beginning(0.0, np.zeros(size), np.zeros((size, size)))
