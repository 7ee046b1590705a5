"""What is measured of a controller and of a world model. No learner sees these episodes."""

from collections.abc import Callable

import numpy as np

from lmos.bench.control.feedback import GAINS, feedback
from lmos.control.episodes import Controller, Episode, WorldModel, play
from lmos.control.power_grid import INERTIA, LOAD_STEP, STEP, STEPS, PowerGrid, deviation

FIXED_LOAD = (0.1, 0, 0)
RANDOM_LOADS = range(1000, 1016)
"""The seeds of their episodes."""
LEADS = (1, 5, 10, 20)
"""In steps."""
DITHER = 0.3


def fixed_case(room: float, controller: Controller) -> Episode:
    return play(PowerGrid(room), controller, options={"load": FIXED_LOAD})


def cost(episode: Episode) -> float:
    """J, the integral of the Euclidean norm of the three frequency deviations, in Hz s."""
    return float(deviation(episode.readings).sum())


def grid_frequency(episode: Episode) -> np.ndarray:
    """The machines' deviations, weighted by inertia."""
    return np.average(episode.readings[:, :3], axis=1, weights=INERTIA)


def summary(episode: Episode) -> dict[str, float]:
    return {
        "cost": cost(episode),
        "peak": np.abs(episode.readings[:, :3]).max(),
        "final": abs(grid_frequency(episode)[-1]),
        "effort": STEP * (episode.actions**2).sum(),
    }


def mean_cost(room: float, fresh: Callable[[], Controller]) -> float:
    return float(np.mean([cost(play(PowerGrid(room), fresh(), seed=seed)) for seed in RANDOM_LOADS]))


def forecast_errors(room: float, model: WorldModel) -> dict[int, float]:
    """The RMS error of the frequencies at each lead, from every step after the load has shown in the readings.

    The actions are PI's with noise added, so that no model can tell an action from the readings before it.
    """
    episodes = [play(PowerGrid(room), _dithered(seed), seed=seed) for seed in RANDOM_LOADS]
    readings, actions = (np.stack(field) for field in zip(*episodes, strict=True))
    starts = np.arange(LOAD_STEP + 1, STEPS - max(LEADS))
    states = np.concatenate(model.states(episodes).reshape(len(episodes), STEPS, -1)[:, starts])
    errors = {}
    for lead in range(1, max(LEADS) + 1):
        states, forecast = model.step(states, np.concatenate(actions[:, starts + lead - 1]), None)
        errors[lead] = np.sqrt(((forecast - np.concatenate(readings[:, starts + lead]))[:, :3] ** 2).mean())
    return {lead: errors[lead] for lead in LEADS}


def _dithered(seed: int) -> Controller:
    control, rng = feedback(*GAINS["pi"]), np.random.default_rng([seed, 1])
    return lambda readings: np.clip(rng.normal(control(readings), DITHER), -1, 1)
