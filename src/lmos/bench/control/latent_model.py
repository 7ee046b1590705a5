"""Latent MoS as a world model, with its default settings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lmos.control.episodes import Action, Episode, Readings, States
from lmos.control.power_grid import CHANNELS, INPUTS, LOAD_STEP, STEP
from lmos.control.simulator import Simulator
from lmos.estimator import LatentMoS


class LatentModel:
    """A state is the model's own estimate, from the readings up to that moment."""

    def __init__(self, seed: int) -> None:
        self.estimator = LatentMoS("t", "episode", inputs=INPUTS, random_state=seed)

    def fit(self, episodes: Sequence[Episode]) -> None:
        """Leaves out the load's arrival, which no history foretells. Later fits go on from the first."""
        loaded = _table([Episode(readings[LOAD_STEP:], actions[LOAD_STEP:]) for readings, actions in episodes])
        fit = self.estimator.refit if hasattr(self.estimator, "model_") else self.estimator.fit
        fit(loaded, progress=False)
        self.simulator = Simulator(self.estimator.model_, self.estimator.schema_, every=STEP)

    def states(self, episodes: Sequence[Episode]) -> States:
        return self.simulator.states(self.estimator.schema_.read(_table(episodes)))

    def step(self, states: States, actions: Action, rng: np.random.Generator | None) -> tuple[States, Readings]:
        return self.simulator.step(states, actions, rng)


def _table(episodes: Sequence[Episode]) -> pd.DataFrame:
    """A row holds the readings at a time, and the action from then on."""
    parts = (np.hstack([readings[:-1], actions]) for readings, actions in episodes)
    return pd.concat(
        pd.DataFrame(part, columns=[*CHANNELS, *INPUTS]).assign(episode=number, t=STEP * np.arange(len(part)))
        for number, part in enumerate(parts)
    ).reset_index(drop=True)
