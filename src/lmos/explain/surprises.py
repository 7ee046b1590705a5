"""The readings that the model finds least likely, each judged without itself."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from lmos.data.panel import Panel, Predict
from lmos.evaluation.scores import in_units, joined
from lmos.evaluation.stretches import Stretch
from lmos.evaluation.trials import Trial
from lmos.series import Series

COUNT = 10
FOLDS = 5
READINGS = 30_000
"""In a larger table, only the surroundings of the roughest readings are judged."""
SUSPECTS, SURROUNDINGS = 30, 100
RARE = 0.01


def surprises(panel: Panel, predict: Predict) -> pd.DataFrame:
    """`score` is the miss in standard deviations. `unusual` marks those that chance would not give in such a table."""
    readings = int(np.isfinite(panel.values).sum())
    whole = [Stretch(source, 0.0, each) for source, each in enumerate(panel.series)]
    trials = [
        (stretch, Trial.hiding(stretch.series, rows))
        for stretch in (whole if readings <= READINGS else _suspects(panel.series))
        for fold in range(FOLDS)
        if (rows := _folds(stretch.series) == fold).any()
    ]
    answer = joined(predict([trial.given for _, trial in trials], [trial.query for _, trial in trials]))
    truth = np.concatenate([trial.truth for _, trial in trials])
    scores = (truth - answer.mean) / np.sqrt(answer.variance + answer.noise)
    owner = np.repeat(np.arange(len(trials)), [len(trial.truth) for _, trial in trials])
    times = np.concatenate([trial.query.times for _, trial in trials])
    values, expected = in_units(panel, truth), in_units(panel, answer.mean)
    labels = [label for label, scaling in zip(values, panel.scalings, strict=True) for _ in range(scaling.width)]

    worst = np.argsort(-np.nan_to_num(np.abs(scores), nan=-1), axis=None)[: min(4 * COUNT, np.isfinite(scores).sum())]
    rows = [
        trials[owner[row]][0]
        .keys(panel, times[[row]])
        .assign(
            channel=labels[column],
            reading=values[labels[column]][row],
            expected=expected[labels[column]][row],
            score=scores[row, column],
            unusual=2 * readings * scipy.stats.t.sf(abs(scores[row, column]), answer.dof[row]) < RARE,
        )
        for row, column in zip(*np.unravel_index(worst, scores.shape), strict=True)
    ]
    table = pd.concat(rows, ignore_index=True)
    return table.drop_duplicates(list(table.columns[:-3]), ignore_index=True).head(COUNT)


def _folds(series: Series) -> np.ndarray:
    """For each row, the pass that hides it, or -1 if it has no reading."""
    measured = ~np.isnan(series.values).all(axis=1)
    return np.where(measured, (np.cumsum(measured) - 1) % FOLDS, -1)


def _suspects(series: Sequence[Series]) -> list[Stretch]:
    """Around the readings that stand farthest from their neighbours, for their channel."""
    values = np.concatenate([each.values for each in series])
    starts = np.cumsum([0, *(len(each.times) for each in series)])
    source, roughness = np.repeat(np.arange(len(series)), np.diff(starts)), np.zeros(len(values))
    for column in values.T:
        rows = np.flatnonzero(~np.isnan(column))
        bends = np.abs(np.diff(column[rows], 2)) * (source[rows[2:]] == source[rows[:-2]])
        roughness[rows[1:-1]] = np.maximum(roughness[rows[1:-1]], bends / (bends.sum() / max(len(bends), 1) + 1e-12))
    roughness[np.isnan(values).all(axis=1)] = -1
    found: list[Stretch] = []
    reach = max(10, min(SURROUNDINGS, READINGS // SUSPECTS // values.shape[1]))
    while len(found) < SUSPECTS and roughness[row := int(roughness.argmax())] >= 0:
        own = int(source[row])
        first, end = max(row - reach, starts[own]), min(row + reach, starts[own + 1])
        found.append(Stretch.of(series, own, slice(first - starts[own], end - starts[own])))
        roughness[first:end] = -1
    return found
