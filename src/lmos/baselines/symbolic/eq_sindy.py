"""EqSINDy: sparse polynomial regression of the derivatives, with a penalty for breaking a learned symmetry."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lmos.baselines.base import AbstractMethod, Predictor, Readings
from lmos.baselines.symbolic.discovery import discover
from lmos.baselines.symbolic.evidence import WEIGHTS, Evidence, Field
from lmos.baselines.symbolic.regression import sweep
from lmos.training.loop import Budget


@dataclass(frozen=True)
class EqSindy(AbstractMethod):
    """Every degree, with and without the time, is tried at every threshold and penalty weight, in the order given."""

    degree: int = 3
    thresholds: tuple[float, ...] = (0.01, 0.05, 0.001, 0.15)
    weights: tuple[float, ...] = WEIGHTS

    def fit(self, train: Readings, budget: Budget, *, seed: int) -> Predictor:
        return discover(self._search, train, budget, seed=seed)

    def _search(self, evidence: Evidence, rng: np.random.Generator) -> Iterator[Field]:
        return sweep(evidence, self.degree, self.thresholds, self.weights)
