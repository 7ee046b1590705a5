"""The plant's own equations as a world model, to show what is left when the model is not the limit."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import root

from lmos.control.episodes import Action, Episode, Readings, States
from lmos.control.power_grid import LOAD_STEP, advance, measure

PLANT, LOAD = slice(15), slice(15, 18)


class TrueModel:
    """A state is the plant's own and the load in the last step. Like the others, it does not foresee the load."""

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
        plant = advance(_plant(states), self.room * actions - states[:, LOAD])
        return np.hstack([*plant, states[:, LOAD]]), measure(plant)

    def _replay(self, loads: np.ndarray, actions: np.ndarray) -> np.ndarray:
        states = [np.zeros((actions.shape[1], LOAD.stop))]
        for step, action in enumerate(actions):
            loaded = np.hstack([states[-1][:, PLANT], loads.reshape(-1, 3) * (step >= LOAD_STEP)])
            states.append(self.step(loaded, action, None)[0])
        return np.stack(states, axis=1)


def _plant(states: States) -> np.ndarray:
    return states[:, PLANT].reshape(-1, 5, 3).swapaxes(0, 1)
