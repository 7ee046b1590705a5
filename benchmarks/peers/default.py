"""The default preset of lmos, under a deadline."""

from dataclasses import dataclass

# A fit would import these on the clock.
import scipy.linalg
import scipy.special  # noqa: F401

from lmos.baselines.base import AbstractMethod, Predictor, Readings
from lmos.baselines.latent_mos import Fitted, layout_of, series_of
from lmos.training.loop import Budget
from lmos.training.settings import Settings
from lmos.training.statespace import fitting


@dataclass(frozen=True)
class Default(AbstractMethod):
    """As a user gets it with `max_time`."""

    def fit(self, train: Readings, budget: Budget, *, seed: int) -> Predictor:
        series = series_of(train.time, train.values)
        return Fitted(fitting.fit(series, layout_of(train), Settings(), budget, seed=seed), train.time)
