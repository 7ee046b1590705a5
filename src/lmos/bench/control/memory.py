"""The input that every learned policy gets."""

import numpy as np

from lmos.control.episodes import Action, Observation, Readings
from lmos.control.power_grid import CHANNELS, INPUTS, STEP

LAGS = 5
FRAME = len(CHANNELS) + len(INPUTS)
LEVEL_SCALE, CHANGE_SCALE, INTEGRAL_SCALE = np.repeat([0.05, 0.2], 3), 0.03, 0.05
FADE = 0.5
"""Each step back counts this much less, so that a new network starts out attending to the present."""


class RecentPast:
    """The readings, the integral of the frequencies, and the last five actions with the change that followed each.

    The load shows in the changes, which a small network is slow to find among raw readings. Values pass through
    arcsinh, which resolves a millihertz near zero and stays modest in an unchecked fall.
    """

    size = len(CHANNELS) + 3 + LAGS * FRAME

    def start(self, readings: Readings) -> Observation:
        return np.pad(np.arcsinh(readings / LEVEL_SCALE), (0, self.size - len(CHANNELS)))

    def update(self, observation: Observation, action: Action, readings: Readings) -> Observation:
        level, integral, frames = np.split(observation, [len(CHANNELS), len(CHANNELS) + 3], axis=-1)
        integral = np.sinh(integral) + STEP * readings[..., :3] / INTEGRAL_SCALE
        change = (readings - LEVEL_SCALE * np.sinh(level)) / CHANGE_SCALE
        present = np.arcsinh(np.concatenate([readings / LEVEL_SCALE, integral, change], axis=-1))
        return np.concatenate([present, action, FADE * frames[..., :-FRAME]], axis=-1)
