"""EqGP: genetic programming of the derivatives, with a penalty for breaking a learned symmetry."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from lmos.baselines.base import AbstractMethod, Predictor, Readings
from lmos.baselines.symbolic.discovery import discover
from lmos.baselines.symbolic.evidence import WEIGHTS, Evidence, Field
from lmos.baselines.symbolic.evolution import evolve
from lmos.training.loop import Budget

PATIENCE = 60
"""In epochs."""


@dataclass(frozen=True)
class EqGp(AbstractMethod):
    """Each penalty weight has an island, and the champion of each epoch is a candidate."""

    population: int = 64
    """Of an island."""
    size_limit: int = 40
    """The nodes in one component's tree."""
    epochs: int = 300
    """At most, over all islands."""
    weights: tuple[float, ...] = WEIGHTS

    def fit(self, train: Readings, budget: Budget, *, seed: int) -> Predictor:
        return discover(self._search, train, budget, seed=seed, patience=PATIENCE)

    def _search(self, evidence: Evidence, rng: np.random.Generator) -> Iterator[Field]:
        return islice(evolve(evidence, self.weights, self.population, self.size_limit, rng), self.epochs)
