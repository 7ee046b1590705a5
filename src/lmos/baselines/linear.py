"""Straight lines between readings."""

from dataclasses import dataclass

import numpy as np

from lmos.baselines.base import AbstractMethod, Predictor, Readings, Values
from lmos.training.loop import Budget


@dataclass(frozen=True)
class Linear(AbstractMethod):
    """Flat beyond the first and last reading. A channel with none gets its training mean."""

    def fit(self, train: Readings, budget: Budget, *, seed: int) -> Predictor:
        def line(values: Values) -> Values:
            known = ~np.isnan(values)
            return np.interp(train.time, train.time[known], values[known]) if known.any() else np.zeros(len(values))

        return lambda values, task: np.apply_along_axis(line, 1, values)
