"""Predictions from an equation, by integration from reading to reading.

Channels on different clocks never give a whole state to start from, and a delay coordinate is not measured at all. So
the state is carried by a cubature Kalman smoother. With whole, exact readings and an exact equation, its forecast is
the plain integral from the last of them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lmos.baselines.base import Task, Values
from lmos.baselines.symbolic.evidence import Field
from lmos.baselines.symbolic.flow import Flow
from lmos.baselines.symbolic.states import Motion, States

JITTER = 1e-8

Matrices = Float[np.ndarray, "series state state"]


class Belief(NamedTuple):
    mean: Float[np.ndarray, "series state"]
    covariance: Matrices


@dataclass(frozen=True)
class Integrator:
    """A `Predictor`, which treats both tasks alike."""

    field: Field
    motion: Motion
    slack: float = 2.0
    """The process noise, over the equation's error in one training step."""

    def __call__(self, values: Values, task: Task) -> Values:
        """The second sweep linearises about the first one's answer, which matters before a series' first readings."""
        flow = Flow.around(self.field, self.motion, values)
        beliefs = self._sweep(flow, values, self._sweep(flow, values, None))
        return np.stack([belief.mean[:, : values.shape[2]] for belief in beliefs], axis=1)

    def _sweep(self, flow: Flow, values: Values, around: list[Belief] | None) -> list[Belief]:
        """Filter forwards, then smooth backwards by the Rauch-Tung-Striebel rule."""
        belief, history = _confined(self._update(self._prior(len(values)), values[:, 0]), flow), []
        for step, time in enumerate(self.motion.clock[:-1]):
            ahead, gain = self._predict(flow, belief, around[step] if around else belief, time)
            history.append((belief, ahead, gain))
            belief = _confined(self._update(ahead, values[:, step + 1]), flow)
        smoothed = [belief]
        for belief, ahead, gain in reversed(history):
            mean = belief.mean + _times(gain, smoothed[-1].mean - ahead.mean)
            covariance = belief.covariance + gain @ (smoothed[-1].covariance - ahead.covariance) @ gain.mT
            smoothed.append(_confined(Belief(mean, covariance), flow))
        return smoothed[::-1]

    def _prior(self, count: int) -> Belief:
        """The training series' starts, widened by a little of their whole spread in case they all start alike."""
        paths = self.motion.paths
        covariance = np.cov(paths[:, 0].T, bias=True) + 0.01 * np.diag(paths.var((0, 1)))
        return Belief(np.tile(paths[:, 0].mean(0), (count, 1)), np.tile(covariance, (count, 1, 1)))

    def _predict(self, flow: Flow, belief: Belief, around: Belief, time: float) -> tuple[Belief, Matrices]:
        """The next belief and the smoother's gain, from the affine map that fits the step best over `around`."""
        size = belief.mean.shape[1]
        variances, axes = np.linalg.eigh(around.covariance)
        reach = np.sqrt(size * np.maximum(variances, JITTER))[:, None]
        offsets = np.moveaxis(axes * reach, -1, 0)
        plus, minus = np.moveaxis(flow.advance(around.mean + np.stack([offsets, -offsets]), time), 1, -1)
        slope, middles = ((plus - minus) / (2 * reach)) @ axes.mT, (plus + minus) / 2
        centre = middles.mean(2)
        bends, cross = middles - centre[..., None], slope @ belief.covariance
        covariance = cross @ slope.mT + bends @ bends.mT / size + self._process_noise
        covariance *= 1 + JITTER * np.eye(size)  # A steep slope must not round it to a singular matrix.
        mean = centre + _times(slope, belief.mean - around.mean)
        return Belief(mean, covariance), np.linalg.solve(covariance, cross).mT

    def _update(self, belief: Belief, readings: Float[np.ndarray, "series channel"]) -> Belief:
        (mean, covariance), seen, channels = belief, ~np.isnan(readings), readings.shape[1]
        cross = covariance[:, :channels] * seen[..., None]
        gain = np.linalg.solve(cross[..., :channels] * seen[:, None] + np.diag(self.motion.noise), cross).mT
        return Belief(mean + _times(gain, np.where(seen, readings - mean[:, :channels], 0)), covariance - gain @ cross)

    @cached_property
    def _process_noise(self) -> Float[np.ndarray, "state state"]:
        motion = self.motion
        flow = Flow.around(self.field, motion, motion.states[:, None])
        errors = motion.next_states - flow.advance(motion.states, motion.points[:, -1])
        return self.slack * errors.T @ errors / len(errors) + JITTER * np.eye(errors.shape[1])


def _confined(belief: Belief, flow: Flow) -> Belief:
    """No spread is wider than the bounds, however unstable the equation."""
    mean, covariance = belief
    excess = np.maximum(np.trace(covariance, axis1=1, axis2=2) / np.sum((flow.high - flow.low) ** 2, axis=1), 1)
    return Belief(flow.bounded(mean), (covariance + covariance.mT) / (2 * excess[:, None, None]))


def _times(matrices: Matrices, vectors: States) -> States:
    return np.einsum("nij,nj->ni", matrices, vectors)
