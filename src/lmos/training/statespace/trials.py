"""Questions with known answers, on readings that training did not see."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lmos.series import Prediction, Query, Series
from lmos.training.statespace.sampling import count_readings

HELD_SHARE = 0.15
LEAST_HELD_FROM = 80
"""With fewer readings than this, none can be spared."""
MOST_HELD = 24
LONGEST = 500
"""Rows in a held-out stretch."""
KEPT_SHARES = (0.1, 0.5, 0.1, 0.6)
FORECASTS = (False, False, True, True)
EXACT = 3e-5
"""A squared error, in standard units, that is as good as none."""


class Trial(NamedTuple):
    source: int
    task: int
    given: Series
    query: Query
    truth: Float[np.ndarray, "query channel"]
    """NaN where there is nothing to score."""


class Stretch(NamedTuple):
    """Some rows, of which those from `held` on were kept from training."""

    series: Series
    held: int


def hold_out(series: Sequence[Series], rng: np.random.Generator) -> tuple[list[Series], list[Stretch]]:
    """The series to train on and the stretches to test on: whole series if there are enough, else parts of each."""
    if count_readings(series) < LEAST_HELD_FROM:
        return list(series), []
    if len(series) >= 8 and np.median([len(each.times) for each in series]) <= 2 * LONGEST:
        count = int(np.clip(round(HELD_SHARE * len(series)), 2, MOST_HELD))
        held = set(rng.choice(len(series), count, replace=False).tolist())
        kept = [each for index, each in enumerate(series) if index not in held]
        return kept, [Stretch(series[index].rows(slice(LONGEST)), 0) for index in sorted(held)]
    total = sum(len(each.times) for each in series)
    count = int(np.clip(total // 400, 2, MOST_HELD))
    size = max(2, min(LONGEST, round(HELD_SHARE * total / count)))
    kept, stretches, starts = list(series), [], np.cumsum([0, *(len(each.times) for each in series)])
    for end in ((np.arange(count) + rng.uniform(0.5, 1, count)) * total / count).astype(int):
        index = int(np.searchsorted(starts, end, "right")) - 1
        last = end - starts[index] + 1
        first, lead = max(last - size, last // 2), max(0, last - size - LONGEST)
        stretches.append(Stretch(series[index].rows(slice(lead, last)), first - lead))
        rows = np.arange(len(series[index].times))[:, None]
        kept[index] = kept[index].keeping((rows < first) | (rows >= last))
    return kept, stretches


def set_trials(stretches: Sequence[Stretch], count: int, rng: np.random.Generator) -> list[Trial]:
    """Gaps to fill and ends to forecast, from few readings and from many."""
    trials = []
    for number in range(max(count, len(stretches)) if stretches else 0):
        source = number % len(stretches)
        task = (source + number // len(stretches)) % len(KEPT_SHARES)
        series, held = stretches[source]
        measured, rows = ~np.isnan(series.values), np.arange(len(series.times))[:, None]
        # Thinning what is already sparse would pose questions that nobody asks.
        share = max(KEPT_SHARES[task], min(0.75, 10 * measured.shape[1] / max(measured[held:].sum(), 1)))
        shown = (rng.random(measured.shape) < share) | (rows < held)
        scored = ~shown
        if FORECASTS[task]:
            scored = np.broadcast_to(rows >= (held or len(rows) // 2), measured.shape)
        scored = scored & measured & (True if series.below is None else ~series.below)
        if (asked := scored.any(1)).any():
            given = series.keeping(shown & ~scored)
            query = Query(series.times[asked], series.clock[asked])
            trials.append(Trial(source, task, given, query, np.where(scored, series.values, np.nan)[asked]))
    return trials


def score(trials: Sequence[Trial], means: Sequence[Float[np.ndarray, "query channel"]]) -> float:
    """The geometric mean, over the tasks, of the mean squared error."""
    tasks = np.array([trial.task for trial in trials])
    misses = [(trial.truth - mean)[~np.isnan(trial.truth)] for trial, mean in zip(trials, means, strict=True)]
    errors = np.nan_to_num([np.mean(each**2) for each in misses], nan=np.inf)
    return float(np.exp(np.mean([np.log(errors[tasks == task].mean() + EXACT) for task in np.unique(tasks)])))


def widening(
    trials: Sequence[Trial], predictions: Sequence[Prediction], readings: int
) -> Float[np.ndarray, " channel"]:
    """The factor on each channel's variance at which 90% intervals cover 90% in the mean trial.

    With few held-out `readings` it stays near the other channels', and near 1.
    """
    ratios = np.concatenate(
        [(t.truth - p.mean) ** 2 / (p.variance + p.noise) for t, p in zip(trials, predictions, strict=True)]
    )
    weights = np.concatenate([np.full(trial.truth.shape, 1 / np.isfinite(trial.truth).sum()) for trial in trials])

    def log_factor(part: slice | int) -> float:
        known = np.isfinite(ratios[:, part])
        if not known.any():
            return 0.0
        edge = np.quantile(ratios[:, part][known], 0.9, weights=weights[:, part][known], method="inverted_cdf")
        return float(np.log(np.clip(edge / 1.645**2, 0.1, 100)))

    channels = ratios.shape[1]
    pooled, own = log_factor(slice(None)), np.array([log_factor(channel) for channel in range(channels)])
    return np.exp(pooled * readings / (readings + 20) + (own - pooled) * readings / (readings + 300 * channels))
