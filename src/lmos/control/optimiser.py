"""Finds a plan by Levenberg-Marquardt steps, each a quadratic programme within the limits. All in standard units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import daqp
import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.linalg import block_diag

from lmos.control.objectives import AbstractObjective, Expansion
from lmos.control.tracker import Inputs, Response
from lmos.errors import FitError

Moves = Float[np.ndarray, "time steered"]

BARRIER = 1e4
"""The weight of a channel's squared excess over its limit, beside the cost's own scale."""
LEAST_DAMPING = 1e-7
ROUNDS = 40
SETTLED = 1e-3


@dataclass(frozen=True)
class Limits:
    low: Float[np.ndarray, " steered"]
    high: Float[np.ndarray, " steered"]
    change: Float[np.ndarray, " steered"]
    """From one step to the next."""
    floor: Float[np.ndarray, " channel"]
    ceiling: Float[np.ndarray, " channel"]
    """These two give way where no plan can keep them."""

    def excess(self, values: Float[np.ndarray, "time channel"]) -> Float[np.ndarray, "time channel"]:
        return values - np.clip(values, self.floor, self.ceiling)


class Trial(NamedTuple):
    """A plan, what it leads to, and the cost's expansion in its moves."""

    moves: Moves
    response: Response
    cost: float
    gradient: Float[np.ndarray, " move"]
    curvature: Float[np.ndarray, "move move"]


@dataclass(frozen=True)
class Problem:
    respond: Callable[[Inputs], Response]
    objectives: Sequence[AbstractObjective]
    limits: Limits
    inputs: Inputs
    """The plan's moves take the place of the `steered` columns."""
    steered: Int[np.ndarray, " steered"]
    previous: Float[np.ndarray, " steered"]
    """In force until the plan begins, and within the limits."""
    impulse: Bool[np.ndarray, " steered"]
    smoothing: float
    """The weight of each squared change of an input, or size of an impulse."""

    def solve(self, guess: Moves) -> Trial:
        best, damping = self._try(self._within_limits(guess)), LEAST_DAMPING
        if not np.isfinite(best.curvature).all():
            raise FitError("The model has no finite response over this horizon. Shorten it, or narrow the bounds.")
        scale = max(np.abs(best.gradient).max(), best.curvature.max()) or 1.0

        def merit(cost: float, values: np.ndarray) -> float:
            return cost + scale * BARRIER * (self.limits.excess(values) ** 2).sum()

        for _ in range(ROUNDS):
            step = self._step(best, scale, damping)
            values = (
                best.response.values
                + best.response.slopes.reshape(-1, *best.response.values.shape[1:], len(step)) @ step
            )
            before = merit(best.cost, best.response.values)
            expected = before - merit(best.cost + step @ (best.gradient + best.curvature @ step / 2), values)
            if np.abs(step).max() < SETTLED**2 or not expected > scale * SETTLED**3:
                break
            trial = self._try(best.moves + step.reshape(best.moves.shape))
            kept = (before - merit(trial.cost, trial.response.values)) / expected
            if kept > 0 and np.isfinite(trial.curvature).all():
                best = trial
            if np.abs(step).max() < SETTLED or (damping == LEAST_DAMPING and abs(kept - 1) < SETTLED):
                break
            damping = (
                max(damping / 10, LEAST_DAMPING) if kept > 0.6 else damping if kept > 0.2 else max(10 * damping, 1e-3)
            )
        return best._replace(moves=self._within_limits(best.moves))

    @cached_property
    def _differences(self) -> Float[np.ndarray, "move move"]:
        count, width = len(self.inputs), len(self.steered)
        return np.eye(count * width) - np.diag(np.tile(1.0 * ~self.impulse, count - 1), -width)

    def _changes(self, moves: Moves) -> Float[np.ndarray, " move"]:
        return (moves - np.vstack([self.previous, moves[:-1]]) * ~self.impulse).ravel()

    def _within_limits(self, moves: Moves) -> Moves:
        limits, last = self.limits, self.previous
        moves = np.clip(moves, limits.low, limits.high)
        for row in moves if np.isfinite(limits.change).any() else ():
            row[:] = last = np.clip(row, last - limits.change, last + limits.change)
        return moves

    def _try(self, moves: Moves) -> Trial:
        inputs = self.inputs.copy()
        inputs[:, self.steered] = moves
        response = self.respond(inputs)
        if not np.isfinite(response.slopes).all():
            return Trial(moves, response, np.inf, moves.ravel(), np.full((moves.size,) * 2, np.inf))
        (count, channels), changes = response.values.shape, self._changes(moves)
        slopes = np.zeros((count, channels + inputs.shape[1], moves.size))
        slopes[:, :channels] = response.slopes.reshape(count, channels, -1)
        slopes[:, channels + self.steered] = np.eye(moves.size).reshape(*moves.shape, -1)
        parts = (objective.expand(np.hstack([response.values, inputs])) for objective in self.objectives)
        total, flat = reduce(Expansion.plus, parts), slopes.reshape(-1, moves.size)
        weight, differences = 2 * self.smoothing, self._differences
        return Trial(
            moves,
            response,
            total.value + self.smoothing * changes @ changes,
            total.gradient.ravel() @ flat + weight * changes @ differences,
            flat.T @ (total.curvature @ slopes).reshape(flat.shape) + weight * differences.T @ differences,
        )

    def _step(self, trial: Trial, scale: float, damping: float) -> Float[np.ndarray, " move"]:
        """The unknowns are the step, and then a slack for each limited channel at each time."""
        limits, (values, slopes), count, size = self.limits, trial.response, len(trial.moves), trial.moves.size
        limited, change = np.isfinite(limits.floor) | np.isfinite(limits.ceiling), np.tile(limits.change, count)
        slacks, paced, changes = count * limited.sum(), np.isfinite(change), self._changes(trial.moves)
        rows = np.block(
            [
                [self._differences[paced], np.zeros((paced.sum(), slacks))],
                [slopes[:, limited].reshape(slacks, size), np.eye(slacks) / np.sqrt(BARRIER)],
            ]
        )

        def room(move: np.ndarray, slack: float, pace: np.ndarray, level: np.ndarray) -> np.ndarray:
            parts = move - trial.moves, np.full(slacks, slack), (pace - changes)[paced], (level - values)[:, limited]
            return np.clip(np.concatenate([part.ravel() for part in parts]), -1e30, 1e30)

        curvature = block_diag(trial.curvature / scale + damping * np.eye(size), 2 * np.eye(slacks))
        most, least = (
            room(limits.high, np.inf, change, limits.ceiling),
            room(limits.low, -np.inf, -change, limits.floor),
        )
        step, _, status, _ = daqp.solve(curvature, np.pad(trial.gradient / scale, (0, slacks)), rows, most, least)
        return step[:size] if status > 0 else np.zeros(size)
