"""Fisher scoring, sharpened by L-BFGS, with the priors' widths set by the evidence as it goes.

The models have a few hundred weights and the likelihood is badly conditioned, so this takes about a hundred passes
over the data where a first-order method would take thousands.
"""

from collections import deque
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import equinox as eqx
import numpy as np
import scipy
from jaxtyping import Float

from lmos.model.statespace.system import System
from lmos.training.statespace.likelihood import Likelihood
from lmos.training.statespace.prior import Prior

Vector = Float[np.ndarray, " free"]

STEPS = 8
"""In a round, between two estimates of the Fisher information."""
PROBES = 96
FORGETTING = 0.7
MEMORY = 30
STRIDE = 0.5
"""The most that a weight moves in one step, in prior widths."""
WILD = 15.0
"""A window whose gradient is this many times the usual one has lost the state."""
BLUR = 20.0
STEEP = 0.02
"""A round's gain in log-likelihood, for each reading, that shows a search to be far from its end."""


class Point(NamedTuple):
    position: Vector
    losses: Float[np.ndarray, " window"]
    gradients: Float[np.ndarray, "window free"]


class Scoring:
    """The search for one system's weights, in the prior's standard coordinates."""

    def __init__(self, prior: Prior, likelihood: Likelihood, rng: np.random.Generator) -> None:
        self.prior, self.likelihood, self.rng = prior, likelihood, rng
        self.gated = prior.template.shape.gated > 0
        self.point = Point(prior.start, np.zeros(0), np.zeros((0, len(prior.start))))
        self.tame = np.zeros(0, bool)
        self.precision = np.ones_like(prior.start)
        self.determined = 0.0
        """How many weights the data pin down: the model's degrees of freedom."""
        self.fisher, self.probed = np.zeros((len(prior.start),) * 2), 0.0
        self.pairs: deque[tuple[Vector, Vector]] = deque(maxlen=MEMORY)
        self.damping, self.step_size = 0.01, 1.0
        self.sparsity, self.blur = 1.0, 1.0
        self.passes, self.warm = 0, not self.gated

    @staticmethod
    def resuming(prior: Prior, likelihood: Likelihood, rng: np.random.Generator) -> "Scoring":
        """From trained weights: with no warm-up, and with each group's width as its weights now have it."""
        scoring, groups = Scoring(prior, likelihood, rng), prior.groups
        squares = np.bincount(groups, prior.start**2) / np.maximum(np.bincount(groups), 1)
        scoring.precision = np.where(groups, np.maximum(1 / (squares[groups] + 1e-3), prior.least_precision), 1)
        scoring.warm = True
        return scoring

    @property
    def system(self) -> System:
        return self._system(self.point.position)

    def surprise(self) -> float:
        """Minus the log of the evidence, by Laplace's approximation: the objective, and the price of fixing weights."""
        price = np.log(np.diag(self._factor(0.0)) / np.sqrt(self.precision)).sum()
        return float(self._objective(self.point) + price)

    def rounds(self, passes: int, overtime: int = 0) -> Iterator[tuple[System, float]]:
        """The system at the start and after each round, until a round gains little or the passes are spent.

        If the likelihood is still rising steeply by then, as on clean data, up to `overtime` more passes follow it.
        The evidence guards against overfitting, so a later round is a better one, and its score is minus its number.
        In a warm-up the gates close and a raised floor on the noise comes down, which keeps early steps coarse.
        """
        limit = self.passes + passes
        yield self.system, 0
        for number in count(1):
            if not self.warm:
                self.sparsity, self.blur = min(1.0, (number - 1) / 2), max(1.0, BLUR * 0.4 ** (number - 1))
            if not self.warm or number == 1:
                self.point = self._evaluate(self.point.position)
            self.warm = self.blur == 1
            self._select_windows()
            self._estimate_fisher()
            if self.gated or self.passes > 2 * STEPS:
                self._set_widths()
            gain = self._descend()
            yield self.system, -number
            spent = self.passes >= limit + overtime * (gain > STEEP * self.likelihood.readings)
            if self.warm and (spent or not gain > 0.5 + 3e-4 * self.likelihood.readings):
                return

    def _system(self, position: Vector) -> System:
        system = self.prior.system(position)
        annealed = np.asarray(self.sparsity), system.decoder.least_noise * self.blur**2
        return eqx.tree_at(lambda each: (each.flow.mixture.sparsity, each.decoder.least_noise), system, annealed)

    def _evaluate(self, position: Vector) -> Point:
        self.passes += 1
        losses, gradients = self.likelihood.losses(self._system(position))
        return Point(position, losses, gradients[:, self.prior.free] * self.prior.width)

    def _objective(self, point: Point) -> float:
        usable = np.isfinite(point.losses[self.tame]).all() and np.isfinite(point.gradients[self.tame]).all()
        return point.losses[self.tame].sum() + self.precision @ point.position**2 / 2 if usable else np.inf

    def _select_windows(self) -> None:
        """Leave out, for a round, the windows where a gated filter has lost the state. Their gradients are chaos."""
        sizes = np.nan_to_num(np.abs(self.point.gradients).max(1), nan=np.inf, posinf=np.inf)
        limit = WILD * np.quantile(sizes, 0.6, method="lower") if self.gated else np.inf
        self.tame = np.isfinite(sizes) & (sizes <= limit)

    def _estimate_fisher(self) -> None:
        draws = -(-PROBES * (1 if self.probed else 2) // len(self.tame))
        samples = [
            self.likelihood.probe(self.system, self.rng)[np.ix_(self.tame, self.prior.free)] for _ in range(draws)
        ]
        rows = np.nan_to_num(np.concatenate(samples) * self.prior.width, posinf=0, neginf=0)
        self.passes += draws
        self.probed = FORGETTING * self.probed + draws
        self.fisher = (1 - draws / self.probed) * self.fisher + rows.T @ rows / self.probed

    def _factor(self, damping: float) -> Float[np.ndarray, "free free"]:
        """The upper Cholesky factor of the objective's curvature."""
        return np.linalg.cholesky(self.fisher + np.diag((damping + 1e-10) * np.diag(self.fisher) + self.precision)).T

    def _set_widths(self) -> None:
        """MacKay's update: a group's precision is the number of weights determined in it over their sum of squares."""
        inverse, _ = scipy.linalg.lapack.dtrtri(self._factor(0.0))
        determined, groups = 1 - self.precision * (inverse**2).sum(1), self.prior.groups
        wanted = (np.bincount(groups, determined) + 1e-9) / (np.bincount(groups, self.point.position**2) + 1e-12)
        lowest = np.maximum(self.precision / 30, self.prior.least_precision)
        self.precision = np.where(groups, np.clip(wanted[groups], lowest, np.minimum(4 * self.precision, 1e8)), 1)
        self.determined = float(determined.sum())

    def _descend(self) -> float:
        """Take a round's steps, and return what they gained."""
        factor, first = self._factor(self.damping), self._objective(self.point)
        for _ in range(STEPS):
            gradient = self.point.gradients[self.tame].sum(0)
            slope = gradient + self.precision * self.point.position
            if (point := self._search(-self._precondition(slope, factor), slope)) is None:
                self.pairs.clear()
                self.damping = min(10 * self.damping, 1e3)
                break
            self.pairs.append((point.position - self.point.position, point.gradients[self.tame].sum(0) - gradient))
            self.point, self.damping = point, max(0.8 * self.damping, 1e-5)
        return first - self._objective(self.point)

    def _search(self, direction: Vector, slope: Vector) -> Point | None:
        """Backtrack along a parabola until the objective falls."""
        size, before = min(self.step_size, STRIDE / (np.abs(direction).max() + 1e-300)), self._objective(self.point)
        for attempt in range(4):
            point = self._evaluate(self.point.position + size * direction)
            rise, expected = self._objective(point) - before, size * slope @ direction
            if rise < 1e-4 * expected:
                self.step_size = min(1.0, self.step_size * (0.5 if attempt else 1.5))
                return point
            size *= np.clip(-expected / (2 * (rise - expected) + 1e-300), 0.1, 0.5)
        return None

    def _precondition(self, slope: Vector, factor: Float[np.ndarray, "free free"]) -> Vector:
        """L-BFGS's two loops around the Fisher information. The prior's curvature is added afresh, as it changes."""
        pairs = [(step, change + self.precision * step) for step, change in self.pairs]
        pairs = [(step, change) for step, change in pairs if step @ change > 0]
        shares = []
        for step, change in reversed(pairs):
            shares.append(step @ slope / (step @ change))
            slope = slope - shares[-1] * change
        direction = scipy.linalg.cho_solve((factor, False), slope, check_finite=False)
        if pairs:
            step, change = pairs[-1]
            direction *= np.clip(
                step @ change / (change @ scipy.linalg.cho_solve((factor, False), change, check_finite=False)), 0.01, 3
            )
        for (step, change), share in zip(pairs, reversed(shares), strict=True):
            direction += (share - change @ direction / (step @ change)) * step
        return direction
