"""The controllers that need no data. Each machine answers its own frequency."""

import numpy as np

from lmos.control.episodes import Action, Controller, Readings
from lmos.control.power_grid import STEP

GAINS = {"none": (0, 0), "droop": (20, 0), "pi": (20, 20)}
"""Action for each Hz, and for each Hz s."""


def feedback(proportional: float, integral: float) -> Controller:
    total = np.zeros(3)

    def control(readings: Readings) -> Action:
        total[:] += STEP * readings[:3]
        return np.clip(-proportional * readings[:3] - integral * total, -1, 1)

    return control
