"""EqSINDy: sparse polynomial regression of the derivatives, with a penalty for breaking a learned symmetry."""

from dataclasses import dataclass

from lmos.baselines.base import AbstractMethod, Predictor, Readings
from lmos.baselines.symbolic.discovery import discover, needs_bench_extra
from lmos.baselines.symbolic.evidence import WEIGHTS
from lmos.training.loop import Budget


@dataclass(frozen=True)
class EqSindy(AbstractMethod):
    """Every degree, with and without the time, is tried at every threshold and penalty weight, in the order given."""

    degree: int = 3
    thresholds: tuple[float, ...] = (0.01, 0.05, 0.001, 0.15)
    weights: tuple[float, ...] = WEIGHTS

    def fit(self, train: Readings, budget: Budget, *, seed: int) -> Predictor:
        with needs_bench_extra("eq-sindy"):
            from lmos.baselines.symbolic.regression import sweep

        return discover(
            lambda evidence, _: sweep(evidence, self.degree, self.thresholds, self.weights), train, budget, seed=seed
        )
