"""Frequency control of three machines whose governors and turbines are hidden, as a Gymnasium environment.

States are per-unit deviations. With w_c the inertia-weighted mean speed, each machine follows

    angle' = 2 pi 60 (w - w_c)
    2 H w' = F chest + (1 - F) reheater + injection - load - D w - Kd (w - w_c) - sum_j B_j sin(angle - angle_j)

behind a rate-limited valve, a steam chest and a reheater. The parameters are typical of reheat steam units.
"""

from types import ModuleType
from typing import Any, ClassVar

import gymnasium
import numpy as np
from jaxtyping import Float

HERTZ = 60.0
INERTIA = np.array([5.0, 4.0, 3.0])
LINES = np.array([[0, 0.25, 0.15], [0.25, 0, 0.2], [0.15, 0.2, 0]])
DAMPING, SWING_DAMPING, DROOP, HIGH_PRESSURE_SHARE = 1.0, 6.0, 0.05, 0.3
VALVE_LAG, CHEST_LAG, REHEAT_LAG = np.array([[0.2, 0.25, 0.3], [0.3, 0.35, 0.4], [7.0, 6.0, 8.0]])
RESERVE, VALVE_RATE = 0.15, 0.1

STEP, SUBSTEPS, STEPS = 0.1, 4, 100
LOAD_STEP = 5
"""The load comes on after this many steps."""
ROOM, TIGHT_ROOM = 0.05, 0.02
"""The injection at an action of 1. With the tight room, the three inverters together cannot carry the load."""
CHANNELS = ("f1", "f2", "f3", "p1", "p2", "p3")
INPUTS = ("a1", "a2", "a3")
EFFORT = 0.01
"""The weight of the squared action in the reward."""

State = Float[Any, "5 *batch machine"]
"""Angle, speed, valve, chest and reheater."""


def exports(angle: Any, xp: ModuleType = np) -> Any:
    return (LINES * xp.sin(angle[..., None] - angle[..., None, :])).sum(-1)


def measure(state: State, xp: ModuleType = np) -> Float[Any, "*batch channel"]:
    """Each machine's frequency deviation in Hz, and then the power that each exports."""
    return xp.concatenate([HERTZ * state[1], exports(state[0], xp)], axis=-1)


def advance(state: State, power: Float[Any, "*batch machine"], xp: ModuleType = np) -> State:
    """One step under a held net injection, by Runge-Kutta. `xp` is NumPy, or `jax.numpy` for gradients."""

    def speed(state: State) -> State:
        angle, w, valve, chest, reheater = state
        slip = w - (w @ INERTIA)[..., None] / INERTIA.sum()
        turbine = HIGH_PRESSURE_SHARE * chest + (1 - HIGH_PRESSURE_SHARE) * reheater
        surplus = turbine + power - DAMPING * w - SWING_DAMPING * slip - exports(angle, xp)
        opening = xp.clip((xp.clip(-w / DROOP, -RESERVE, RESERVE) - valve) / VALVE_LAG, -VALVE_RATE, VALVE_RATE)
        lags = (valve - chest) / CHEST_LAG, (chest - reheater) / REHEAT_LAG
        return xp.stack([2 * np.pi * HERTZ * slip, surplus / (2 * INERTIA), opening, *lags])

    h = STEP / SUBSTEPS
    for _ in range(SUBSTEPS):
        k1 = speed(state)
        k2 = speed(state + h / 2 * k1)
        k3 = speed(state + h / 2 * k2)
        state = state + h / 6 * (k1 + 2 * k2 + 2 * k3 + speed(state + h * k3))
    return state


def deviation(readings: Float[np.ndarray, "*time channel"]) -> Float[np.ndarray, "*time"]:
    """What a step adds to an episode's cost."""
    return STEP * np.linalg.norm(readings[..., :3], axis=-1)


def reward(readings: Float[np.ndarray, "*time channel"], action: Float[np.ndarray, "*time input"]) -> np.ndarray:
    """For an action, from the readings that follow it."""
    return -deviation(readings) - STEP * EFFORT * (action**2).sum(-1)


class PowerGrid(gymnasium.Env):
    """An episode starts at rest, and a lasting load step soon hits one machine. Observations are `measure`'s.

    `reset(options={"load": [0.1, 0, 0]})` sets the load in place of a random one.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]

    def __init__(self, room: float = ROOM) -> None:
        self.room = room
        self.observation_space = gymnasium.spaces.Box(-HERTZ, HERTZ, (len(CHANNELS),), np.float64)
        self.action_space = gymnasium.spaces.Box(-1, 1, (len(INPUTS),), np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        rng = self.np_random
        drawn = np.eye(3)[rng.integers(3)] * rng.choice([-1, 1]) * rng.uniform(0.05, 0.12)
        self._load = np.asarray((options or {}).get("load", drawn), float)
        self._state, self._steps = np.zeros((5, 3)), 0
        return measure(self._state), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        action = np.clip(np.asarray(action, float), -1, 1)
        self._state = advance(self._state, self.room * action - self._load * (self._steps >= LOAD_STEP))
        self._steps += 1
        readings = measure(self._state)
        return readings, float(reward(readings, action)), False, self._steps >= STEPS, {}
