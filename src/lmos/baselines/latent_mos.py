"""The two presets of lmos, behind the baselines' interface."""

import sys
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from lmos.baselines.base import AbstractMethod, Predictor, Readings, Task, Values
from lmos.model.base import AbstractModel
from lmos.model.paper.model import PaperModel
from lmos.model.paper.windows import Track, Window, stack
from lmos.model.statespace.model import StateSpaceModel
from lmos.series import Layout, Query, Series
from lmos.training import paper
from lmos.training.loop import Budget
from lmos.training.settings import Settings
from lmos.training.statespace import fitting


def series_of(time: Float[np.ndarray, " time"], values: Values) -> list[Series]:
    """The rows that hold readings, on a shared clock, as a table of them would give."""

    def measured(own: Float[np.ndarray, "time channel"]) -> Series:
        rows = np.flatnonzero(~np.isnan(own).all(axis=1)).tolist() or [0]
        return Series(time[rows] - time[rows[0]], time[rows] - time[0], own[rows], np.empty((len(rows), 0)))

    return [measured(own) for own in values]


def queries_of(time: Float[np.ndarray, " time"], series: list[Series]) -> list[Query]:
    """Every time of the grid."""
    return [Query(time - time[0] - each.clock[0], time - time[0], spread=False) for each in series]


def layout_of(train: Readings) -> Layout:
    return Layout(train.values.shape[2], clock="shared")


@dataclass(frozen=True)
class Fitted:
    model: AbstractModel
    time: Float[np.ndarray, " time"]

    def __call__(self, values: Values, task: Task) -> Values:
        series = series_of(self.time, values)
        return np.stack([answer.mean for answer in self.model.predict(series, queries_of(self.time, series))])


@dataclass(frozen=True)
class Default(AbstractMethod):
    """The default preset as a user gets it. It stops by itself, so it takes no notice of the budget."""

    spectral_start: bool = True

    def fit(self, train: Readings, budget: Budget, *, seed: int) -> Predictor:
        return Fitted(self.model(train, seed), train.time)

    def model(self, train: Readings, seed: int) -> StateSpaceModel:
        series, layout = series_of(train.time, train.values), layout_of(train)
        return fitting.fit(series, layout, Settings(), Budget(), seed=seed, spectral_start=self.spectral_start)


@dataclass(frozen=True)
class FittedPaper(Fitted):
    model: PaperModel

    def gates(self, values: Values) -> dict[str, float]:
        """Each expert's weight, averaged over the series, over time and over the levels."""
        weights = self.model.gates(series_of(self.time, values)).mean(axis=0)
        return dict(zip(self.model.spec.experts, weights.tolist(), strict=True))

    def latent(self, values: Values) -> Float[np.ndarray, "series step latent"]:
        """The levels' states over the first window."""
        network, spec = self.model.network, self.model.spec

        def states(window: Window) -> jax.Array:
            paths = network.roll(network.encoder(window.readings).mean, window.course, spec.top_k)
            return jnp.hstack([path.states for path in paths])

        windows = [Track(spec, each).window(spec.grid.starts(each)[0]) for each in series_of(self.time, values)]
        return np.asarray(jax.jit(jax.vmap(states))(stack(windows)))


@dataclass(frozen=True)
class Paper(Settings, AbstractMethod):
    """The model as published. Like its rivals, it trains for as long as the budget lasts."""

    def fit(self, train: Readings, budget: Budget, *, seed: int) -> Predictor:
        # Its rivals are told the grid, so it need not guess the step from thinned rows.
        spec = paper.specify(series_of(train.time, np.zeros(train.values.shape)), layout_of(train), self)
        series, recipe = series_of(train.time, train.values), paper.RECIPE
        if budget.max_time is not None:
            # The schedule follows the clock. Were the compilation on that clock, it would eat the warm-up.
            paper.train(spec, series, replace(recipe, steps=1), budget, seed=seed)
            recipe, budget = replace(recipe, steps=sys.maxsize, patience=sys.maxsize), budget.share(1.0)
        return FittedPaper(paper.train(spec, series, recipe, budget, seed=seed)[0], train.time)
