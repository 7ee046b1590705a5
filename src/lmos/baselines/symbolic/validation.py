"""Held-out series, on which equations are judged by their predictions."""

from itertools import product

import numpy as np

from lmos.baselines.base import TASKS, Predictor, Task, Values
from lmos.baselines.hiding import cut_off_for, places_in_line

HELD_OUT, SERIES = 0.2, 16
DENSITIES = (0.1, 0.5)
"""The shares of the grid that are shown, where the series have that many readings."""
FLOOR = 1e-4
"""An error under this is as good as exact."""


def split(values: Values, rng: np.random.Generator) -> tuple[Values, Values]:
    """Training and validation series. One or two series must serve as both."""
    shuffled, held = rng.permutation(values), min(round(HELD_OUT * len(values)), SERIES)
    return shuffled[held:], shuffled[:held] if held else shuffled


class Validation:
    """Both tasks at each density, under fixed masks."""

    def __init__(self, values: Values, rng: np.random.Generator) -> None:
        self.truth = np.resize(values, (SERIES, *values.shape[1:]))
        cells = [self._pose(task, density, rng) for task, density in product(TASKS, DENSITIES)]
        self.shown, self.scored = map(np.stack, zip(*cells, strict=True))

    def score(self, predictor: Predictor) -> float:
        """The mean log error, so that easy cells count as much as hard ones."""
        predicted = predictor(np.concatenate(self.shown), "fill").reshape(self.shown.shape)
        errors = np.where(self.scored, predicted - self.truth, 0) ** 2
        return float(np.log(FLOOR + errors.sum((1, 2, 3)) / np.maximum(self.scored.sum((1, 2, 3)), 1)).mean())

    def _pose(self, task: Task, density: float, rng: np.random.Generator) -> tuple[Values, np.ndarray]:
        """The readings that are shown, and where the others are. A series shows two rows at least, if it has them."""
        measured, steps = ~np.isnan(self.truth), self.truth.shape[1]
        share, rows = density / max(measured.mean(), 1e-9), np.asarray(measured.any(2))
        if task == "forecast":
            cut_off = cut_off_for(task, steps)
            rows[:, cut_off:], measured[:, :cut_off] = False, False
        else:
            share = min(share, 0.75)  # Some readings must be left to score.
        rank = places_in_line(rows, rng.random(rows.shape))
        shown = (rows & (rank < np.maximum(share * rows.sum(1, keepdims=True), 2)))[..., None]
        return np.where(shown, self.truth, np.nan), measured & ~shown
