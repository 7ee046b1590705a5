"""What a plan is to make small. Each term is a sum over the steps, of the channels and the inputs side by side."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Points = Float[np.ndarray, "*trial time column"]

NUDGE = 1e-3


class Expansion(NamedTuple):
    value: float
    gradient: Float[np.ndarray, "time column"]
    curvature: Float[np.ndarray, "time column column"]
    """Never negative."""

    def plus(self, other: "Expansion") -> "Expansion":
        return Expansion(self.value + other.value, self.gradient + other.gradient, self.curvature + other.curvature)


class AbstractObjective(ABC):
    @abstractmethod
    def expand(self, points: Points) -> Expansion: ...


@dataclass(frozen=True)
class Tracking(AbstractObjective):
    goals: Points
    weights: Float[np.ndarray, " column"]

    def expand(self, points: Points) -> Expansion:
        misses, curvature = points - self.goals, np.diag(2 * self.weights)
        value = float((self.weights * misses**2).sum())
        return Expansion(value, 2 * self.weights * misses, np.broadcast_to(curvature, (len(points), *curvature.shape)))


@dataclass(frozen=True)
class Priced(AbstractObjective):
    """A user's cost, by differences in one call. So it may be any NumPy code, and nothing of it is compiled in."""

    cost: Callable[[Points], Float[np.ndarray, "trial time"]]

    def expand(self, points: Points) -> Expansion:
        size = points.shape[1]
        axes = NUDGE * np.eye(size)
        first, second = np.triu_indices(size, 1)
        moves = np.concatenate([axes, axes[first] + axes[second]])
        costs = self.cost(points + np.concatenate([0 * moves[:1], moves, -moves])[:, None])
        plain, (up, down) = costs[0], np.split(costs[1:], 2)
        bends = ((up + down - 2 * plain) / NUDGE**2).T
        curvature = bends[:, :size, None] * np.eye(size)
        crossed = (bends[:, size:] - bends[:, first] - bends[:, second]) / 2
        curvature[:, first, second] = curvature[:, second, first] = crossed
        sizes, directions = np.linalg.eigh(curvature)
        convex = directions * np.abs(sizes)[:, None] @ directions.mT
        return Expansion(float(plain.sum()), (up - down)[:size].T / (2 * NUDGE), convex)
