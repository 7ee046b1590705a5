"""The plant's own equations as a world model, to show what is left when the model is not the limit."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import root

from lmos.control.episodes import Action, Episode, Readings, States
from lmos.control.power_grid import LOAD_STEP, advance, measure

PLANT, LOAD, CLOCK = slice(15), slice(15, 18), slice(18, 19)


class TrueModel:
    """A state is the plant's own, the load that is on or coming, and the count of steps taken."""

    def __init__(self, room: float) -> None:
        self.room = room

    def fit(self, episodes: Sequence[Episode]) -> None:
        """There is nothing to learn."""

    def states(self, episodes: Sequence[Episode]) -> States:
        """Replays the episodes, with the loads that explain the first frequencies after their arrival."""
        readings, actions = (np.stack(field, axis=1) for field in zip(*episodes, strict=True))

        def misfit(loads: np.ndarray) -> np.ndarray:
            replayed = self._replay(loads, actions[: LOAD_STEP + 1])[:, -1]
            return (measure(_plant(replayed)) - readings[LOAD_STEP + 1])[:, :3].ravel()

        loads = root(misfit, np.zeros(3 * len(episodes)), method="krylov", options={"fatol": 1e-9}).x
        return np.concatenate(self._replay(loads, actions[:-1]))

    def step(self, states: States, actions: Action, rng: np.random.Generator | None) -> tuple[States, Readings]:
        load, clock = states[:, LOAD], states[:, CLOCK]
        plant = advance(_plant(states), self.room * actions - load * (clock >= LOAD_STEP))
        return np.hstack([*plant, load, clock + 1]), measure(plant)

    def _replay(self, loads: np.ndarray, actions: np.ndarray) -> np.ndarray:
        states = [np.zeros((actions.shape[1], CLOCK.stop))]
        states[0][:, LOAD] = loads.reshape(-1, 3)
        for action in actions:
            states.append(self.step(states[-1], action, None)[0])
        return np.stack(states, axis=1)


def _plant(states: States) -> np.ndarray:
    return states[:, PLANT].reshape(-1, 5, 3).swapaxes(0, 1)
