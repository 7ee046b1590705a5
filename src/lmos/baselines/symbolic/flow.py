"""Bounded integration of a discovered equation, which may well blow up outside the data."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from lmos.baselines.base import Values
from lmos.baselines.symbolic.evidence import Field
from lmos.baselines.symbolic.states import Motion, States

MARGIN = 0.25


@dataclass(frozen=True)
class Flow:
    field: Field
    motion: Motion
    low: Float[np.ndarray, "series state"]
    high: Float[np.ndarray, "series state"]

    @classmethod
    def around(cls, field: Field, motion: Motion, values: Values) -> "Flow":
        """Each series stays within the range of the training series and its own readings, and a margin on each side."""
        low = np.fmin(motion.paths.min((0, 1)), np.fmin.reduce(values, axis=1))
        high = np.fmax(motion.paths.max((0, 1)), np.fmax.reduce(values, axis=1))
        margin = MARGIN * (high - low) + 1e-6
        return cls(field, motion, low - margin, high + margin)

    def bounded(self, states: States) -> States:
        """Unlike `np.clip`, this brings NaN within bounds too."""
        return np.fmin(np.fmax(states, self.low), self.high)

    def advance(self, states: Float[np.ndarray, "... series state"], time: float | np.ndarray) -> States:
        """One step of the grid, by the classical Runge-Kutta rule."""
        tick = 2 / (self.motion.paths.shape[1] - 1)
        points = np.empty((*states.shape[:-1], states.shape[-1] + 1))

        def change(fraction: float, slope: States | float) -> States:
            points[..., :-1], points[..., -1] = self.bounded(states + fraction * slope), time + fraction * tick
            return self.motion.pace * self.field(points)

        with np.errstate(all="ignore"):
            first = change(0.0, 0.0)
            second = change(0.5, first)
            third = change(0.5, second)
            return self.bounded(states + (first + 2 * second + 2 * third + change(1.0, third)) / 6)
