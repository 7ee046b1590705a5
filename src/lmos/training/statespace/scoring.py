"""Fisher scoring, sharpened by L-BFGS, with the priors' widths set by the evidence as it goes (MacKay, 1992)."""

from collections import deque
from collections.abc import Iterator
from itertools import count

import equinox as eqx
import numpy as np
from jaxtyping import Float
from scipy.linalg import cho_solve, lapack

from lmos.model.statespace.system import System
from lmos.training.statespace.likelihood import Likelihood
from lmos.training.statespace.prior import Prior, E

Vector = Float[np.ndarray, " free"]
MEMORY = int(E("MEM", 30))
PROBES = 96
STEPS = int(E("STEPS", 8))
import logging

logger = logging.getLogger("lmos")
FORGET = E("FORGET", 0.7)


class Scoring:
    """The search for one system's weights, in the prior's standard coordinates."""

    def __init__(self, prior: Prior, likelihood: Likelihood, rng: np.random.Generator) -> None:
        self.prior, self.likelihood, self.rng = prior, likelihood, rng
        self.position = prior.start.copy()
        self.precision = np.ones_like(self.position)
        self.sparsity, self.blur = 0.0, 1.0
        self.damping = E("DAMP", 0.01)
        self.pairs: deque[tuple[Vector, Vector]] = deque(maxlen=MEMORY)
        self.fisher = np.zeros((len(self.position),) * 2)
        self.probed = self.determined = 0.0
        self.passes, self.reach = 0, 1.0
        self.loss, self.gradient = np.inf, np.zeros_like(self.position)

    @property
    def system(self) -> System:
        return self._system(self.position)

    def _system(self, position: Vector) -> System:
        system = self.prior.system(position)
        return eqx.tree_at(
            lambda s: (s.flow.mixture.sparsity, s.decoder.least_noise),
            system,
            (np.asarray(self.sparsity), system.decoder.least_noise * self.blur**2),
        )

    def _evaluate(self, position: Vector) -> tuple[Vector, np.ndarray]:
        self.passes += 1
        losses, gradients = self.likelihood.losses(self._system(position))
        return losses, gradients[:, self.prior.free] * self.prior.width

    def _total(self, losses: Vector, gradients: np.ndarray) -> tuple[float, Vector]:
        loss, gradient = losses[self.tame].sum(), gradients[self.tame].sum(0)
        return (loss, gradient) if np.isfinite(loss + gradient.sum()) else (np.inf, np.zeros_like(gradient))

    def _select(self) -> None:
        """Leave out, for a round, the windows where the filter has lost the state. Their gradients are chaos."""
        sizes = np.nan_to_num(np.linalg.norm(self.parts[1], axis=1), nan=np.inf)
        self.tame = sizes <= (
            E("WILD", 15) * np.quantile(sizes, 0.6, method="lower") if self.prior.template.shape.gated else 1e300
        )
        self.loss, self.gradient = self._total(*self.parts)

    def rounds(self, passes: int, *, warm_up: bool = False) -> Iterator[tuple[System, float]]:
        """The system after each round, until a round gains little or the passes over the windows are spent.

        The evidence guards against overfitting, so a later round is a better one, and its score is minus its number.
        In a warm-up the gates close and a raised floor on the noise comes down, which keeps early steps coarse.
        """
        limit = self.passes + passes
        yield self.system, 0
        for number in count(1):
            if number == 1 or warm_up:
                self.sparsity = min(1.0, (number - 1) / 2) if warm_up else 1.0
                self.blur = max(1.0, E("BLUR", 20) * E("BD", 0.4) ** (number - 1)) if warm_up else 1.0
                self.restart()
                warm_up = self.blur > 1
            self._select()
            self.refresh(2 * PROBES if not self.probed else PROBES)
            if self.passes > E("ARD0", 15) or self.prior.template.shape.gated:
                self.determined = self.rescale()
            gain = self.descend(STEPS)
            logger.debug(
                "pass %d loss %.1f gain %.1f dof %.0f damp %.0e wild %d",
                self.passes,
                self.loss,
                gain,
                self.determined,
                self.damping,
                (~self.tame).sum(),
            )
            yield self.system, -number
            if not warm_up and (self.passes >= limit or gain < E("GAIN", 0.5) + 3e-4 * self.likelihood.readings):
                return

    def restart(self) -> None:
        """Call after changing the likelihood or the sparsity."""
        self.parts = self._evaluate(self.position)

    def refresh(self, probes: int = PROBES) -> None:
        """Bring the Fisher information up to date."""
        samples: list[np.ndarray] = []
        while len(samples) * len(self.tame) < probes:
            samples.append(
                self.likelihood.probe(self.system, self.rng)[np.ix_(self.tame, self.prior.free)] * self.prior.width
            )
            self.passes += 1
        rows = np.nan_to_num(np.concatenate(samples), posinf=0, neginf=0)
        self.probed = FORGET * self.probed + len(samples)
        self.fisher *= 1 - len(samples) / self.probed
        self.fisher += rows.T @ rows / self.probed

    def _factor(self, damping: float) -> np.ndarray:
        curvature = self.fisher.copy()
        curvature[np.diag_indices_from(curvature)] += (damping + 1e-10) * np.diag(curvature) + self.precision
        return np.linalg.cholesky(curvature)

    def rescale(self) -> float:
        """Set each group's width to match the weights that the data determine in it. Returns how many those are."""
        inverse, _ = lapack.dtrtri(self._factor(0.0).T, lower=False)
        determined = 1 - self.precision * (inverse**2).sum(1)
        names, groups = np.unique(self.prior.groups, return_inverse=True)
        wanted = (np.bincount(groups, determined) + 1e-9) / (np.bincount(groups, self.position**2) + 1e-12)
        wanted = np.clip(
            wanted[groups], np.maximum(self.precision / 30, 1e-3), np.minimum(self.precision * E("ARD", 4), 1e8)
        )
        self.precision = np.where(names[groups] != "", wanted, self.precision)
        return float(determined.sum())

    def objective(self, loss: float, position: Vector) -> float:
        return loss + self.precision @ position**2 / 2

    def descend(self, steps: int) -> float:
        """Take some steps under the present curvature, and return what they gained."""
        factor, first = self._factor(self.damping), self.objective(self.loss, self.position)
        for _ in range(steps):
            slope = self.gradient + self.precision * self.position
            direction = -self._precondition(slope, factor)
            size, before = (
                min(self.reach, E("CLIP", 0.5) / (np.abs(direction).max() + 1e-300)),
                self.objective(self.loss, self.position),
            )
            for attempt in range(4):
                position = self.position + size * direction
                parts = self._evaluate(position)
                loss, gradient = self._total(*parts)
                rise, expected = self.objective(loss, position) - before, size * slope @ direction
                if rise < 1e-4 * expected:
                    self.pairs.append((position - self.position, gradient - self.gradient))
                    self.position, self.loss, self.gradient, self.parts = position, loss, gradient, parts
                    self.damping *= E("DOWN", 0.8)
                    self.reach = min(1.0, self.reach * (1.5 if attempt == 0 else 0.5))
                    break
                size *= np.clip(-expected / (2 * (rise - expected) + 1e-300), 0.1, 0.5)
            else:
                self.pairs.clear()
                self.damping *= 10
                break
        self.damping = float(np.clip(self.damping, E("DMIN", 1e-5), 1e3))
        return first - self.objective(self.loss, self.position)

    def _precondition(self, slope: Vector, factor: np.ndarray) -> Vector:
        """L-BFGS's two loops around the Fisher information. The prior's curvature is added afresh, as it changes."""

        def solve(vector: Vector) -> Vector:
            return cho_solve((factor.T, False), vector, check_finite=False)

        pairs = [(step, change + self.precision * step) for step, change in self.pairs]
        pairs = [(step, change) for step, change in pairs if step @ change > 0]
        shares = []
        for step, change in reversed(pairs):
            shares.append(step @ slope / (step @ change))
            slope = slope - shares[-1] * change
        direction = solve(slope)
        if pairs:
            step, change = pairs[-1]
            direction *= np.clip(step @ change / (change @ solve(change)), 0.01, 3)
        for (step, change), share in zip(pairs, reversed(shares), strict=True):
            direction += (share - change @ direction / (step @ change)) * step
        return direction
