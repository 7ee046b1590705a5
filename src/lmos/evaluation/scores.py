"""Every method's errors on the same trials, in the user's units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lmos.data.frames import Label
from lmos.data.panel import Answer, Panel, Predict
from lmos.data.results import Bands, decode
from lmos.data.scaling import Angle, in_own_units
from lmos.errors import InputError
from lmos.evaluation import methods
from lmos.evaluation.gaussian_process import gaussian_process
from lmos.evaluation.trials import LEAST_TIMES, Trial, set_trials
from lmos.series import DAY, Prediction

MODEL = "lmos"
MARGIN = 0.95
"""A method wins only with at most this share of the other's error."""
HORIZONS = 6
_TASK_NAMES = {"single": "single readings", "block": "blocks", "forecast": "forecasts"}


class TooFewReadingsError(InputError):
    """No series is long enough to hide readings from."""


def misses(panel: Panel, predict: Predict, level: float) -> pd.DataFrame:
    """One row for each method and hidden reading."""
    tasks = set_trials(panel.series)
    if not tasks:
        raise TooFewReadingsError(
            f"Too few readings to hide some: a series needs them at {LEAST_TIMES} times at least."
        )
    rivals = {
        MODEL: predict,
        "linear": methods.linear,
        "spline": methods.spline,
        "last value": methods.last_value,
        "mean": methods.mean,
        "Gaussian process": gaussian_process,
    }
    if panel.clock.dated and max(trial.given.times[-1] for trial in tasks["single"]) > 1.5 * DAY:
        rivals["seasonal naive"] = methods.seasonal_naive
    tables = [
        table.assign(method=name, task=task)
        for task, trials in tasks.items()
        for name, method in rivals.items()
        for table in _misses(panel, method, trials, level)
    ]
    return pd.concat(tables, ignore_index=True)


def in_units(panel: Panel, values: np.ndarray) -> dict[Label, np.ndarray]:
    """Readings in standard units, back in their channels' own."""
    with np.errstate(invalid="ignore"):
        return dict(zip(panel.roles.channels, in_own_units(panel.scalings, values).T, strict=True))


def joined(predictions: Sequence[Prediction]) -> Answer:
    parts = [(each.mean, each.variance, each.noise, np.full(len(each.mean), each.dof)) for each in predictions]
    return Answer(*map(np.concatenate, zip(*parts, strict=True)))


def _misses(panel: Panel, method: Predict, trials: Sequence[Trial], level: float) -> Iterator[pd.DataFrame]:
    answer = joined(method([trial.given for trial in trials], [trial.query for trial in trials]))
    banded = not np.isnan(answer.variance).all()
    if not banded:
        answer = replace(answer, variance=0 * answer.mean, noise=0 * answer.mean)
    means, bounds = decode(panel, answer, Bands((level,), noise=True))
    truths = in_units(panel, np.concatenate([trial.truth for trial in trials]))
    lead = np.concatenate([trial.lead for trial in trials])
    for (label, mean), scaling in zip(means.items(), panel.scalings, strict=True):
        error = truths[label] - mean
        if isinstance(scaling, Angle):
            error = (error + scaling.period / 2) % scaling.period - scaling.period / 2
        low, high = (bounds[f"{label}-{end}-{level:g}"] - mean for end in ("lo", "hi"))
        covered = 1.0 * ((low <= error) & (error <= high)) if banded else np.nan
        yield pd.DataFrame({"channel": label, "lead": lead, "square": error**2, "covered": covered})[~np.isnan(error)]


@dataclass(frozen=True)
class Evaluation:
    misses: pd.DataFrame
    held_out: bool
    basis: str
    """A sentence on how the readings relate to the training data."""

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self._summed(self.misses)

    @cached_property
    def horizons(self) -> pd.DataFrame:
        """The forecasts' scores in bins of lead time. `horizon` is a bin's longest, in the model's time."""
        ahead = self.misses[self.misses["task"] == "forecast"]
        edges = np.unique(np.quantile(ahead["lead"], np.linspace(0, 1, HORIZONS + 1)[1:] ** 2, method="higher"))
        binned = ahead.assign(horizon=edges[np.searchsorted(edges, ahead["lead"])])
        return self._summed(binned.sort_values("horizon", kind="stable"), "horizon")

    @cached_property
    def standing(self) -> pd.DataFrame:
        """By task: the best simple method, and lmos' error over its, as a geometric mean over the channels."""
        scores = self.scores
        floor = 1e-6 * scores.groupby("channel", sort=False)["rmse"].transform("max") + np.finfo(float).tiny
        logs = scores.assign(log=np.log(scores["rmse"] + floor))
        logs = logs.pivot_table("log", "task", "method", sort=False)
        simple = logs.drop(columns=MODEL)
        return pd.DataFrame({"rival": simple.idxmin(axis=1), "ratio": np.exp(logs[MODEL] - simple.min(axis=1))})

    @property
    def verdict(self) -> str:
        """Who wins, in a sentence."""
        outcomes: dict[str, list[str]] = {"wins": [], "ties": [], "loses": []}
        for task, rival, ratio in self.standing.itertuples():
            outcome = "wins" if ratio < MARGIN else "loses" if ratio > 1 / MARGIN else "ties"
            outcomes[outcome].append(f"{_TASK_NAMES[task]} ({ratio:.2g} times the error of '{rival}')")
        told = "; ".join(f"{outcome} on {', '.join(tasks)}" for outcome, tasks in outcomes.items() if tasks)
        if not outcomes["wins"]:
            return f"lmos does not help here, since a simple method does as well or better: it {told}."
        return f"Against the best simple method, lmos {told}."

    def beside_best(self) -> pd.DataFrame:
        """lmos' scores, each with the simple method that did best at the same task and channel."""
        scores, keys = self.scores, ["task", "channel"]
        best = scores[scores["method"] != MODEL].sort_values("rmse", kind="stable").drop_duplicates(keys)
        best = best[[*keys, "method", "rmse"]].set_axis([*keys, "best simple method", "its rmse"], axis=1)
        return scores.loc[scores["method"] == MODEL, [*keys, "rmse", "coverage"]].merge(best, on=keys)

    def _summed(self, misses: pd.DataFrame, *more: str) -> pd.DataFrame:
        groups = misses.groupby(["method", "task", "channel", *more], sort=False)
        columns = {"rmse": groups["square"].mean() ** 0.5, "coverage": groups["covered"].mean(), "count": groups.size()}
        return pd.DataFrame(columns).reset_index().assign(held_out=self.held_out)
