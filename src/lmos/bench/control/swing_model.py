"""The swing equation as a world model: inertia, damping and lines, with no governor and no turbine."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import expm
from scipy.optimize import least_squares
from scipy.spatial.distance import squareform

from lmos.control.episodes import Action, Episode, Readings, States
from lmos.control.power_grid import HERTZ, LOAD_STEP, STEP


class Swing(NamedTuple):
    """One exact step of the equations, linearised in the angles, with the readings as the state."""

    motion: Float[np.ndarray, "channel channel"]
    response: Float[np.ndarray, "machine channel"]

    @classmethod
    def of(cls, parameters: Float[np.ndarray, " 10"]) -> "Swing":
        """From three inertias, three dampings, three lines and the damping between machines."""
        inertia, damping, lines, swing_damping = np.split(parameters, [3, 6, 9])
        slip, coupling = np.eye(3) - inertia / inertia.sum(), squareform(lines)
        surplus = np.hstack([-(np.diag(damping) + swing_damping * slip) / HERTZ, -np.eye(3), np.eye(3)])
        generator = np.zeros((9, 9))
        generator[:3] = HERTZ * surplus / (2 * inertia[:, None])
        generator[3:6, :3] = 2 * np.pi * (np.diag(coupling.sum(1)) - coupling)
        return cls(*np.split(expm(STEP * generator)[:6].T, [6]))

    def after(self, readings: Readings, power: Action) -> Readings:
        return readings @ self.motion + power @ self.response

    def loads(self, readings: Readings, injections: Action) -> Action:
        """For each step, the load that explains the frequencies after it. It takes in the turbines' power too."""
        residual = self.after(readings[..., :-1, :], injections) - readings[..., 1:, :]
        return residual[..., :3] @ np.linalg.inv(self.response[:, :3])


class SwingModel:
    """Fitted by least squares on one-step forecasts. A state is the readings and the load seen in the last step."""

    def __init__(self, room: float) -> None:
        self.room = room

    def fit(self, episodes: Sequence[Episode]) -> None:
        """Leaves out the load's arrival, which no history foretells."""
        readings, actions = (np.stack(field)[:, LOAD_STEP:] for field in zip(*episodes, strict=True))
        injections = self.room * actions

        def errors(parameters: np.ndarray) -> np.ndarray:
            swing = Swing.of(parameters)
            power = injections[:, 1:] - swing.loads(readings, injections)[:, :-1]
            return (swing.after(readings[:, 1:-1], power) - readings[:, 2:]).ravel()

        fitted = least_squares(errors, np.ones(10), bounds=(0, np.inf), x_scale="jac")
        self.parameters, self.swing = fitted.x, Swing.of(fitted.x)
        self.noise = fitted.fun.reshape(-1, 6).std(0)

    def states(self, episodes: Sequence[Episode]) -> States:
        readings, actions = (np.stack(field) for field in zip(*episodes, strict=True))
        loads = np.pad(self.swing.loads(readings, self.room * actions), [(0, 0), (1, 0), (0, 0)])
        return np.concatenate(np.dstack([readings, loads])[:, :-1])

    def step(self, states: States, actions: Action, rng: np.random.Generator | None) -> tuple[States, Readings]:
        readings, load = np.hsplit(states, [6])
        readings = self.swing.after(readings, self.room * actions - load)
        if rng is not None:
            readings = rng.normal(readings, self.noise)
        return np.hstack([readings, load]), readings
