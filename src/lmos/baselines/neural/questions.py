"""Hiding readings, so that one fit learns to fill and to forecast at any density (Appendix B.1)."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from lmos.baselines.base import Task, Values
from lmos.baselines.hiding import cut_off_for, places_in_line
from lmos.baselines.neural.network import Question

SPARSEST = 0.07
"""The sparsest question shows this share of the grid, a little under the paper's 10%."""
THINNEST = 0.6
"""Series that are as sparse as that already still show this share of their readings."""


def cut_offs(tasks: Sequence[Task], times: int, series: int) -> Int[np.ndarray, " series"]:
    """The series take the tasks in turn."""
    return np.resize([cut_off_for(task, times) for task in tasks], series)


def pose(
    values: Values, tasks: Sequence[Task], density: float, rng: np.random.Generator, *, whole_rows: bool = True
) -> Question:
    """Hide readings at random. A `density` of 1 shows all those before the cut-off, and 0 the fewest."""
    series, times, channels = values.shape
    cut_off, measured = cut_offs(tasks, times, series), ~np.isnan(values)
    eligible = measured & (np.arange(times) < cut_off[:, None])[..., None]
    share = (SPARSEST / max(measured.mean(), SPARSEST / THINNEST)) ** (1 - density)
    # Rounding at random lets a channel with one or two readings have them hidden some of the time.
    count = np.floor(share * eligible.sum(axis=1, keepdims=True) + rng.random((series, 1, 1)))
    rank = places_in_line(eligible, rng.random((series, times, 1 if whole_rows else channels)))
    return Question(np.where(eligible & (rank < count), values, np.nan), cut_off, rng)
