"""Predictions from an equation, by bounded integration from reading to reading.

Channels on different clocks never give a whole state to start from, and a delay coordinate is not measured at all. So
the state is carried by a cubature Kalman smoother. With whole, exact readings, its forecast is the plain integral from
the last of them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lmos.baselines.base import Task, Values
from lmos.baselines.symbolic.evidence import Field
from lmos.baselines.symbolic.states import Motion, States

MARGIN = 0.25
"""States stay within the training range, widened on each side by this share of it."""
JITTER = 1e-8

Matrices = Float[np.ndarray, "series state state"]


class Belief(NamedTuple):
    mean: Float[np.ndarray, "series state"]
    covariance: Matrices


@dataclass(frozen=True)
class Integrator:
    """A `Predictor`."""

    field: Field
    motion: Motion
    slack: float = 4.0
    """The process noise, over the equation's error in one training step. Errors that persist call for more than 1."""

    def __call__(self, values: Values, task: Task) -> Values:
        """The second sweep linearises about the first one's answer, which matters before a series' first readings."""
        beliefs = self._sweep(values, self._sweep(values, None))
        return np.stack([belief.mean[:, : values.shape[2]] for belief in beliefs], axis=1)

    def advance(self, states: States, time: float | np.ndarray) -> States:
        """One step of the grid, by the classical Runge-Kutta rule."""
        tick, points = self.motion.clock[1] + 1, np.empty((*states.shape[:-1], states.shape[-1] + 1))

        def change(fraction: float, slope: States | float) -> States:
            points[..., :-1], points[..., -1] = self._bounded(states + fraction * slope), time + fraction * tick
            return self.motion.pace * self.field(points)

        with np.errstate(all="ignore"):
            first = change(0.0, 0.0)
            second = change(0.5, first)
            third = change(0.5, second)
            return self._bounded(states + (first + 2 * second + 2 * third + change(1.0, third)) / 6)

    def _sweep(self, values: Values, around: list[Belief] | None) -> list[Belief]:
        """Filter forwards, then smooth backwards by the Rauch-Tung-Striebel rule."""
        belief, history = self._update(self._prior(len(values)), values[:, 0]), []
        for step, time in enumerate(self.motion.clock[:-1]):
            ahead, gain = self._predict(belief, around[step] if around else belief, time)
            history.append((belief, ahead, gain))
            belief = self._update(ahead, values[:, step + 1])
        smoothed = [belief]
        for belief, ahead, gain in reversed(history):
            mean = self._bounded(belief.mean + _times(gain, smoothed[-1].mean - ahead.mean))
            smoothed.append(
                Belief(mean, belief.covariance + gain @ (smoothed[-1].covariance - ahead.covariance) @ gain.mT)
            )
        return smoothed[::-1]

    def _prior(self, count: int) -> Belief:
        """The training series' starts, widened by a little of their whole spread in case they all start alike."""
        paths = self.motion.paths
        covariance = np.cov(paths[:, 0].T, bias=True) + 0.01 * np.diag(paths.var((0, 1)))
        return Belief(np.tile(paths[:, 0].mean(0), (count, 1)), np.tile(covariance, (count, 1, 1)))

    def _predict(self, belief: Belief, around: Belief, time: float) -> tuple[Belief, Matrices]:
        """The next belief and the smoother's gain, from the affine map that fits the step best over `around`."""
        size = belief.mean.shape[1]
        variances, axes = np.linalg.eigh(around.covariance)
        reach = np.sqrt(size * np.maximum(variances, JITTER))[:, None]
        offsets = (axes * reach).mT
        ends = self.advance(around.mean[:, None] + np.stack([offsets, -offsets]), time)
        slope, middles = ((ends[0] - ends[1]).mT / (2 * reach)) @ axes.mT, ends.mean(0)
        centre = middles.mean(1)
        bends = middles - centre[:, None]
        cross = slope @ belief.covariance
        covariance = cross @ slope.mT + bends.mT @ bends / size + self._process_noise
        mean = centre + _times(slope, belief.mean - around.mean)
        return Belief(mean, covariance), np.linalg.solve(covariance, cross).mT

    def _update(self, belief: Belief, readings: Float[np.ndarray, "series channel"]) -> Belief:
        (mean, covariance), seen, channels = belief, ~np.isnan(readings), readings.shape[1]
        if seen.any():
            cross = covariance[:, :channels] * seen[..., None]
            gain = np.linalg.solve(cross[..., :channels] * seen[:, None] + np.diag(self.motion.noise), cross).mT
            mean = mean + _times(gain, np.where(seen, readings - mean[:, :channels], 0))
            covariance = covariance - gain @ cross
        # No spread is wider than the bounds, however unstable the equation.
        excess = np.maximum(np.trace(covariance, axis1=1, axis2=2) / np.sum(np.ptp(self._bounds, axis=0) ** 2), 1)
        return Belief(self._bounded(mean), (covariance + covariance.mT) / (2 * excess[:, None, None]))

    def _bounded(self, states: States) -> States:
        """Unlike `np.clip`, this brings NaN within bounds too."""
        return np.fmin(np.fmax(states, self._bounds[0]), self._bounds[1])

    @cached_property
    def _bounds(self) -> Float[np.ndarray, "2 state"]:
        low, high = self.motion.paths.min((0, 1)), self.motion.paths.max((0, 1))
        margin = MARGIN * (high - low) + JITTER
        return np.stack([low - margin, high + margin])

    @cached_property
    def _process_noise(self) -> Float[np.ndarray, "state state"]:
        errors = self.motion.next_states - self.advance(self.motion.states, self.motion.points[:, -1])
        return self.slack * errors.T @ errors / len(errors) + JITTER * np.eye(errors.shape[1])


def _times(matrices: Matrices, vectors: States) -> States:
    return np.einsum("nij,nj->ni", matrices, vectors)
