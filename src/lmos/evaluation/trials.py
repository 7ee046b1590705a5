"""Questions with known answers, made by hiding readings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from lmos.evaluation.stretches import stretches
from lmos.series import Query, Series

TASKS = ("single", "block", "forecast")
HIDDEN = 0.2
"""The share of a stretch's times that a trial hides."""
LEAST_TIMES = 4
ROWS = 1000
LEAST_TRIALS, MOST_TRIALS = 8, 48
CELLS = 24_000


class Trial(NamedTuple):
    given: Series
    query: Query
    truth: Float[np.ndarray, "query channel"]
    """NaN where there is nothing to score."""

    @staticmethod
    def hiding(
        series: Series, rows: Bool[np.ndarray, " time"], *, also: Bool[np.ndarray, " time"] | None = None
    ) -> "Trial":
        """Asks for `rows`. The rows in `also` are hidden too, but not asked for."""
        truth = series.values if series.below is None else np.where(series.below, np.nan, series.values)
        shown = ~rows if also is None else ~rows & ~also
        return Trial(series.keeping(shown[:, None]), Query(series.times[rows], series.clock[rows]), truth[rows])

    @property
    def lead(self) -> Float[np.ndarray, " query"]:
        """How long after the last given reading each question comes."""
        return self.query.times - measured_times(self.given).max(initial=0)


def measured_times(series: Series) -> Float[np.ndarray, " time"]:
    return np.unique(series.times[~np.isnan(series.values).all(axis=1)])


def set_trials(series: Sequence[Series]) -> dict[str, list[Trial]]:
    """By task. The same data always gets the same trials, and replicates are hidden together."""
    usable = [each for each in series if len(measured_times(each)) >= LEAST_TIMES]
    if not usable:
        return {}
    cells = np.mean([np.isfinite(each.values[:ROWS]).sum() for each in usable[:100]])
    sample = stretches(usable, rows=ROWS, most=int(np.clip(CELLS // cells, 2, MOST_TRIALS)))
    sample = [each for each in sample if len(measured_times(each.series)) >= LEAST_TIMES]
    if not sample:
        return {}
    repeats = int(np.clip(CELLS // cells // len(sample), 1, -(-LEAST_TRIALS // len(sample))))
    rng = np.random.default_rng(0)
    return {
        task: [_trial(task, each.series, repeat / repeats, rng) for each in sample for repeat in range(repeats)]
        for task in TASKS
    }


def _trial(task: str, series: Series, earlier: float, rng: np.random.Generator) -> Trial:
    """`earlier`, from 0 to 1, moves a forecast's cut-off back, so that one short record poses several."""
    times = measured_times(series)
    count = max(1, round(HIDDEN * len(times)))
    if task == "single":
        return Trial.hiding(series, np.isin(series.times, rng.choice(times[1:-1], count, replace=False)))
    if task == "block":
        count = max(2, count // 2)
        first = int(rng.integers(1, len(times) - count))
        return Trial.hiding(series, np.isin(series.times, times[first : first + count]))
    first = len(times) - count - int(earlier * 1.5 * count)
    return Trial.hiding(series, np.isin(series.times, times[first : first + count]), also=series.times >= times[first])
