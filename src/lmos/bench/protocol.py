"""What each method is shown, and how its answers are scored (Appendix B.1)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from lmos.baselines.base import TASKS, Readings, Task, Values
from lmos.baselines.hiding import cut_off_for, places_in_line

if TYPE_CHECKING:
    from lmos.datasets import Dataset

Track = Literal["complete", "thinned"]
DROPS: dict[Track, tuple[float, ...]] = {"complete": (0.9, 0.6, 0.3), "thinned": (0.9,)}
"""The usual shares of the test readings to drop, on each track."""
THINNING = 0.9
THINNED_NOISE = 0.05
TEST_SERIES = 100
"""Fewer are repeated under other masks until there are as many."""
FEWEST_KEPT = 2


class Cell(NamedTuple):
    task: Task
    drop: float


class Question(NamedTuple):
    given: Values
    truth: Values
    scored: Bool[np.ndarray, "series time channel"]


@dataclass(frozen=True)
class Problem:
    """One fit's training series, and the test series. Nothing in it depends on the method or its seed."""

    train: Readings
    test: Values
    span: Float[np.ndarray, " channel"]
    """Each channel's range over the training series, before any thinning or noise."""
    noise: Float[np.ndarray, " channel"]
    per_channel: bool
    """Whether each channel loses its readings on its own."""

    @classmethod
    def of(cls, data: "Dataset", track: Track, *, noise: float | None = None, series: int | None = None) -> "Problem":
        """`noise` is a share of each channel's deviation. With `series`, only so many are trained on."""
        rng, thinned = np.random.default_rng(0), track == "thinned"
        noise = THINNED_NOISE * (thinned and data.noiseless) if noise is None else noise
        span = _or_one(np.nanmax(data.train, axis=(0, 1)) - np.nanmin(data.train, axis=(0, 1)))
        deviation = noise * np.nanstd(data.train, axis=(0, 1))
        train = data.train + deviation * rng.normal(size=data.train.shape)
        train = (thin(train, THINNING, rng, per_channel=True) if thinned else train)[:series]
        centre, scale = np.nanmean(train, axis=(0, 1)), _or_one(np.nanstd(train, axis=(0, 1)))
        readings = Readings(data.time, (train - centre) / scale)
        return cls(readings, (data.test - centre) / scale, span / scale, deviation / scale, thinned)

    def question(self, cell: Cell) -> Question:
        """The cell alone seeds it, so it is the same whichever other cells are asked."""
        rng = np.random.default_rng([1, TASKS.index(cell.task), round(1e6 * cell.drop)])
        truth = self.test[np.arange(max(TEST_SERIES, len(self.test))) % len(self.test)]
        readings, scored = truth + self.noise * rng.normal(size=truth.shape), ~np.isnan(truth)
        if cell.task == "forecast":
            half = cut_off_for(cell.task, truth.shape[1])
            readings[:, half:], scored[:, :half] = np.nan, False
        given = thin(readings, cell.drop, rng, per_channel=self.per_channel)
        scored &= np.isnan(given)
        posed = scored.any(axis=(1, 2)) & ~np.isnan(given).all(axis=(1, 2))
        return Question(given[posed], truth[posed], scored[posed])

    def error(self, question: Question, answer: Values) -> float:
        """The mean squared error over the hidden values, in min-max units, times 100."""
        return 100 * float(np.mean(((answer - question.truth) / self.span)[question.scored] ** 2))


def thin(values: Values, drop: float, rng: np.random.Generator, *, per_channel: bool) -> Values:
    """Each series with a share of its measured rows emptied, or of each channel's readings. At least two stay."""
    measured = ~np.isnan(values) if per_channel else ~np.isnan(values).all(axis=2, keepdims=True)
    rank = places_in_line(measured, rng.random(measured.shape))
    kept = np.maximum(FEWEST_KEPT, np.round((1 - drop) * measured.sum(axis=1, keepdims=True)))
    return np.where(rank < kept, values, np.nan)


def _or_one(sizes: np.ndarray) -> np.ndarray:
    """A channel that never moves has no scale of its own."""
    return np.where(sizes > 0, sizes, 1.0)
