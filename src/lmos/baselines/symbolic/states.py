"""The coordinates in which an equation is sought, and the training series' motion in them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float
from scipy.interpolate import make_interp_spline

from lmos.baselines.base import Values
from lmos.baselines.symbolic.smoothing import Curves

MOST_SAMPLES = 4096
CLEAR = 0.02
"""A state whose variance is under this is known well enough, however the others compare."""

States = Float[np.ndarray, "... state"]
Points = Float[np.ndarray, "... state+1"]
"""A state, and then the time, which runs from -1 to 1."""


@dataclass(frozen=True)
class Motion:
    """Smoothed training series, and samples of them in random order. The first coordinates are the channels."""

    paths: Float[np.ndarray, "series time state"]
    noise: Float[np.ndarray, " channel"]
    series: np.ndarray
    step: np.ndarray

    @classmethod
    def of(cls, curves: Curves, delay: int, rng: np.random.Generator) -> "Motion":
        """With a delay, the channels are followed by their values that many steps earlier."""
        paths, variance, noise = curves
        if delay:
            earlier = np.maximum(np.arange(paths.shape[1]) - delay, 0)
            paths, variance = (np.concatenate([each, each[:, earlier]], axis=2) for each in (paths, variance))
        # Far from any reading a curve relaxes to the mean, which is no motion of the system.
        doubt = variance.mean(2)[:, delay:-1]
        clear = np.argwhere(doubt <= max(CLEAR, 1.25 * np.quantile(doubt, 0.25)))
        series, step = rng.permutation(clear)[:MOST_SAMPLES].T
        return cls(paths, noise, series, step + delay)

    @property
    def clock(self) -> Float[np.ndarray, " time"]:
        return np.linspace(-1, 1, self.paths.shape[1])

    @property
    def states(self) -> States:
        return self.paths[self.series, self.step]

    @property
    def next_states(self) -> States:
        return self.paths[self.series, self.step + 1]

    @property
    def points(self) -> Points:
        return np.column_stack([self.states, self.clock[self.step]])

    @cached_property
    def pace(self) -> float:
        """The typical change in a step. Rates are in this unit, so that thresholds mean the same on any grid."""
        return max(float(np.sqrt(np.mean((self.next_states - self.states) ** 2))), 1e-6)

    @property
    def rates(self) -> States:
        steps = np.arange(self.paths.shape[1])
        spline = make_interp_spline(steps, self.paths, k=min(5, len(steps) - 1), axis=1)
        return spline(steps, nu=1)[self.series, self.step] / self.pace


def delays(paths: Values) -> list[int]:
    """Those worth trying. Only a lone channel gets one, since a scalar equation cannot oscillate.

    One step makes the equation of second order. The other is the first lag at which the correlation is under 0.8, but
    at most a twelfth of the span, since the times before it give no samples.
    """
    if paths.shape[2] > 1:
        return [0]
    longest, limit = max(1, paths.shape[1] // 12), 2 * (1 - 0.8) * paths.var()
    apart = (lag for lag in range(1, longest) if np.mean((paths[:, lag:] - paths[:, :-lag]) ** 2) > limit)
    return sorted({1, next(apart, longest)})
