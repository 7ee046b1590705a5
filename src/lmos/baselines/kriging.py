"""Kriging with the training set's own covariance: each whole series is one draw from a Gaussian."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from lmos.baselines.base import TASKS, AbstractMethod, Predictor, Readings, Task, Values
from lmos.baselines.hiding import cut_off_for, places_in_line
from lmos.training.loop import Budget

DENSITIES = (0.1, 0.4, 0.7)
"""The shares of readings at which settings are chosen, for each task."""
MOST_SHOWN = 0.8
FOLDS = 4
SMALL = 400
"""With more values in a series than this, or gaps, only the first fold is used."""
EM_ROUNDS = 25


class Setting(NamedTuple):
    """The series' own covariance is shrunk towards that of a Matern kernel, with the channels apart."""

    weight: float
    noise: float
    reach: float
    """As a share of the series' length."""
    smooth: bool

    def kernel(self, steps: int, channels: int) -> Float[np.ndarray, "value value"]:
        lag = np.abs(np.arange(steps)[:, None] - np.arange(steps)) / (steps * self.reach)
        return np.kron((1 + self.smooth * lag) * np.exp(-lag), np.eye(channels))


def settings(gaps: bool) -> list[Setting]:
    """EM cannot work with next to no shrinkage or noise, and is slow, so series with gaps get fewer to try."""
    kernels = (0.1, False), (0.015, True), (0.04, True), (0.12, True)
    if gaps:
        return [Setting(*pair, *kernel) for pair in product((0.01, 1.0), (0.05, 0.003)) for kernel in kernels]
    noises = 1e-3, 1e-7, 0.03, 0.3
    shrunk = [Setting(*pair, *kernel) for pair in product((0.02, 1e-3, 0.3), noises) for kernel in kernels]
    return [Setting(0, noise, *kernels[0]) for noise in noises] + shrunk


class Gaussian(NamedTuple):
    """Over all the values of one series, which are read with noise."""

    mean: Float[np.ndarray, " value"]
    covariance: Float[np.ndarray, "value value"]
    noise: float

    @classmethod
    def estimate(cls, series: Values, setting: Setting, budget: Budget) -> "Gaussian":
        rows, kernel = series.reshape(len(series), -1), setting.kernel(*series.shape[1:])
        if not np.isnan(rows).any():
            shrunk = np.cov(rows.T, bias=True) + setting.weight * rows.var(axis=0).mean() * kernel
            return cls(rows.mean(axis=0), shrunk, setting.noise)
        gaussian = cls(np.zeros(len(kernel)), kernel, setting.noise)
        for _ in range(EM_ROUNDS):
            gaussian = gaussian.improved(rows, setting.weight / len(rows) * kernel)
            if budget.spent:
                break
        return gaussian

    def improved(self, rows: Float[np.ndarray, "series value"], prior: Float[np.ndarray, "value value"]) -> "Gaussian":
        """One round of EM: the moments of the series' posteriors, with `prior` added to the covariance."""
        pulls, information = np.zeros(rows.shape), np.zeros(self.covariance.shape)
        for pull, row in zip(pulls, rows, strict=True):
            known = np.flatnonzero(~np.isnan(row))
            precision = np.linalg.inv(self._among(known))
            pull[known] = precision @ (row - self.mean)[known]
            information[np.ix_(known, known)] += precision
        means = self.mean + pulls @ self.covariance
        doubt = self.covariance - self.covariance @ information @ self.covariance / len(rows)
        return Gaussian(means.mean(axis=0), np.cov(means.T, bias=True) + doubt + prior, self.noise)

    def given(self, series: Values) -> Values:
        """The posterior means."""
        rows = series.reshape(len(series), -1)
        pulls = np.zeros(rows.shape)
        for pull, row in zip(pulls, rows, strict=True):
            known = np.flatnonzero(~np.isnan(row))
            pull[known] = np.linalg.solve(self._among(known), (row - self.mean)[known])
        return (self.mean + pulls @ self.covariance).reshape(series.shape)

    def _among(self, known: np.ndarray) -> np.ndarray:
        return self.covariance[np.ix_(known, known)] + self.noise * np.eye(len(known))


@dataclass(frozen=True)
class Kriging(AbstractMethod):
    """Its settings are chosen on validation series, for each task and each density of readings."""

    def fit(self, train: Readings, budget: Budget, *, seed: int) -> Predictor:
        best = _tune(train.values, budget.share(0.7), np.random.default_rng(seed))
        fitted = {setting: Gaussian.estimate(train.values, setting, budget) for setting in dict.fromkeys(best.values())}

        def predict(values: Values, task: Task) -> Values:
            density = np.mean(~np.isnan(values[:, : cut_off_for(task, values.shape[1])]))
            return fitted[best[task, min(DENSITIES, key=lambda tuned: abs(tuned - density))]].given(values)

        return predict


def _tune(series: Values, budget: Budget, rng: np.random.Generator) -> dict[tuple[Task, float], Setting]:
    series, gaps = rng.permutation(series), bool(np.isnan(series).any())
    folds = np.array_split(np.arange(len(series)), min(FOLDS, len(series)))
    folds = folds[:1] if gaps or series[0].size > SMALL else folds
    questions = dict(_questions(series, rng))

    def errors(setting: Setting, fold: np.ndarray) -> list[float]:
        gaussian, truth = Gaussian.estimate(np.delete(series, fold, axis=0), setting, budget), series[fold]
        return [
            np.nansum((gaussian.given(np.where(shown[fold], truth, np.nan)) - truth)[scored[fold]] ** 2)
            for shown, scored in questions.values()
        ]

    tried = {}
    for setting in settings(gaps):
        tried[setting] = np.sum([errors(setting, fold) for fold in folds], axis=0)
        if budget.spent:
            break
    winners = np.argmin(list(tried.values()), axis=0)
    return {question: list(tried)[winner] for question, winner in zip(questions, winners, strict=True)}


def _questions(
    series: Values, rng: np.random.Generator
) -> Iterator[tuple[tuple[Task, float], tuple[Bool[np.ndarray, "series time"], Bool[np.ndarray, "series time"]]]]:
    """For each task and density, the rows to show and the rows to score."""
    count, steps, _ = series.shape
    luck = rng.random((count, steps))
    for task, density in product(TASKS, DENSITIES):
        readable = np.arange(steps) < cut_off_for(task, steps)
        share = min(MOST_SHOWN, density / np.mean(~np.isnan(series)))
        shown = places_in_line(readable, luck) < max(2, round(share * readable.sum()))
        yield (task, density), (shown[..., None], ~shown & (~readable if task == "forecast" else True))
