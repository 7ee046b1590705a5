"""Scores a model on a table, and says honestly whether the readings were new to it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from lmos.data.panel import Panel, Predict
from lmos.evaluation.folds import by_series, only, split
from lmos.evaluation.provenance import is_new
from lmos.evaluation.scores import Evaluation, misses

Refit = Callable[[pd.DataFrame, pd.DataFrame], tuple[Panel, Predict]]
"""Fits a new model on the first table, and gives the second as that model reads it."""


def validate(panel: Panel, predict: Predict, trained: tuple[int, ...], level: float) -> Evaluation:
    """`trained` is the training data's fingerprint."""
    if is_new(panel, trained):
        return Evaluation(misses(panel, predict, level), True, "These readings are new to the model.")
    basis = (
        "These scores are not held out: the model may have been trained on these readings, which flatters it. "
        "Give new data, or cross-validate with `folds`."
    )
    return Evaluation(misses(panel, predict, level), False, basis)


def cross_validate(table: pd.DataFrame, panel: Panel, refit: Refit, folds: int, level: float) -> Evaluation:
    """Each fold's model learns everything anew, its scales included."""
    found = []
    for fold in list(split(panel, folds)):
        whole, predict = refit(table.iloc[np.sort(fold.training)], table)
        found.append(misses(only(whole, fold.test), predict, level))
    basis = f"Cross-validated in {folds} folds, by {'series' if by_series(panel, folds) else 'time'}."
    return Evaluation(pd.concat(found, ignore_index=True), True, basis)
