"""Fitting the `paper` preset."""

from collections.abc import Sequence
from dataclasses import replace

import equinox as eqx
import jax
import numpy as np

from lmos.errors import InputError
from lmos.model.paper.grid import Grid, measured_rows
from lmos.model.paper.model import PaperModel
from lmos.model.paper.spec import PaperSpec
from lmos.series import Layout, Series
from lmos.training.descent import Recipe, descend
from lmos.training.holdout import Validation, split, training_windows
from lmos.training.loop import Budget, keep_best
from lmos.training.selection import Selection, eliminate
from lmos.training.settings import Settings

RECIPE = Recipe()
AGAIN = Recipe(steps=600, learning_rate=0.0015, warm_up_epochs=0, growth=0.0)


def fit(series: Sequence[Series], layout: Layout, settings: Settings, budget: Budget, *, seed: int) -> PaperModel:
    return train(specify(series, layout, settings), series, RECIPE, budget, seed=seed)[0]


def specify(series: Sequence[Series], layout: Layout, settings: Settings) -> PaperSpec:
    """The paper's choices wherever the settings are silent, on a grid that suits the series."""
    settings = settings.over(Settings(PaperSpec.latent_size, levels=PaperSpec.levels))
    finest = max(settings.levels or ())
    grid = Grid.covering(
        _measured(series),
        shared=layout.clock == "shared" and settings.use_clock is not False,
        length=settings.knot_spacing and settings.knot_spacing * finest,
        least_steps=finest,
    )
    chosen = {name: value for name, value in vars(settings).items() if value is not None and name != "knot_spacing"}
    return PaperSpec(layout, grid, **chosen)


def train(
    spec: PaperSpec, series: Sequence[Series], recipe: Recipe, budget: Budget, *, seed: int
) -> tuple[PaperModel, float]:
    """The best checkpoint with its intervals, and its held-out MSE. The seed alone picks the held-out readings."""
    return _descend(PaperModel(spec, key=jax.random.key(seed)), series, recipe, budget, seed)


def refit(model: PaperModel, series: Sequence[Series], layout: Layout, budget: Budget, *, seed: int) -> PaperModel:
    return _descend(model, series, AGAIN, budget, seed)[0]


def _descend(
    model: PaperModel, series: Sequence[Series], recipe: Recipe, budget: Budget, seed: int
) -> tuple[PaperModel, float]:
    spec, (data_rng, descent_rng) = model.spec, np.random.default_rng(seed).spawn(2)
    training, held_out = split(_measured(series), data_rng)
    windows, validation = training_windows(spec, training, data_rng), Validation(spec, held_out, data_rng)
    candidates = descend(model.network, spec, windows, validation.score, recipe, budget, descent_rng)
    outcome = keep_best(candidates, budget, expected=recipe.stretches, patience=recipe.patience)
    parts = outcome.best, validation.spread(outcome.best)
    return eqx.tree_at(lambda model: (model.network, model.spread), model, parts), outcome.score


def select_experts(
    series: Sequence[Series], layout: Layout, settings: Settings, budget: Budget, *, seed: int, recipe: Recipe = RECIPE
) -> Selection[PaperModel]:
    """Fit afresh with fewer and fewer experts, on one split, and keep the best (Section 4.4)."""
    spec = specify(series, layout, settings)

    def attempt(experts: tuple[str, ...], share: Budget) -> tuple[PaperModel, float, np.ndarray]:
        model, score = train(replace(spec, experts=experts), series, recipe, share, seed=seed)
        return model, score, model.gates(_measured(series)).mean(axis=0)

    return eliminate(spec.experts, attempt, budget)


def _measured(series: Sequence[Series]) -> list[Series]:
    if measured := [each for each in series if measured_rows(each).any()]:
        return measured
    raise InputError("There is nothing to learn from: every channel is empty in every series.")
