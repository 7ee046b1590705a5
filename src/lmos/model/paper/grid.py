"""The paper's time grid, and where its windows are laid along a series. A position is a time in grid steps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from lmos.series import Series

MIN_STEPS = 20
MAX_STEPS = 256
SLIDING_STEPS = 96
ENOUGH_SERIES = 5
"""With fewer, one window per series is too little to learn from and to hold some out."""
FEW_READINGS = 16
"""So few are not shared out among windows, if one can hold them all."""
SNAP = 1e-3
"""A position this close to a grid point is on it, and was only moved by rounding."""


def measured_rows(series: Series) -> Bool[np.ndarray, " time"]:
    return ~np.isnan(series.values).all(axis=1)


@dataclass(frozen=True)
class Grid:
    """A window is `steps` steps of `step` time units: the paper's [t_0, t_N] and its Delta t.

    A pinned grid starts at `origin` on the series' shared clock, as in the paper. Otherwise windows slide.
    """

    step: float
    steps: int
    pinned: bool = False
    origin: float = 0.0

    @classmethod
    def covering(cls, series: Sequence[Series], *, shared: bool, length: float | None, least_steps: int) -> "Grid":
        """The grid for these series. `length` fixes the window's duration."""
        step = _nominal_step(series)
        origin = min(float(each.clock[0]) for each in series)
        span = max(float(each.clock[-1]) for each in series) - origin
        pinned = shared and len(series) >= ENOUGH_SERIES and 0 < span <= (length or MAX_STEPS * step) * (1 + 1e-6)
        if length is None:
            length = span if pinned else step * _sliding_steps([each.times[-1] / step for each in series])
        steps = max(1, min(round(length / step), MAX_STEPS))
        steps *= math.ceil(max(MIN_STEPS, least_steps) / steps)
        return cls(length / steps, steps, pinned, origin if pinned else 0.0)

    @property
    def lead(self) -> int:
        """How far before its first reading a sliding window starts. Windows hand over across as many steps."""
        return self.steps // 4

    @property
    def rows(self) -> int:
        """How many readings a window has room for: one at every half step."""
        return 2 * self.steps + 1

    def locate(self, series: Series, times: Float[np.ndarray, " time"]) -> Float[np.ndarray, " time"]:
        """The positions of times that are given on the series' own axis."""
        positions = (times + (series.clock[0] - self.origin if self.pinned else 0.0)) / self.step
        nearest = np.round(positions)
        return np.where(np.abs(positions - nearest) < SNAP, nearest, positions)

    def starts(self, series: Series) -> Float[np.ndarray, " window"]:
        """The grid points at which this series' windows start, in order. Long gaps get none."""
        readings = self.locate(series, series.times[measured_rows(series)])
        if len(readings) == 0:
            return np.zeros(1)
        if self.pinned:
            # A reading on the border belongs to the window that it ends.
            return self.steps * np.unique(np.where(readings == 0, 0, np.ceil(readings / self.steps) - 1))
        if len(readings) <= FEW_READINGS and readings[-1] <= math.ceil(readings[0]) - self.lead + self.steps:
            return np.ceil(readings[:1]) - self.lead
        runs = np.split(readings, np.flatnonzero(np.diff(readings) > self.steps / 2) + 1)
        return np.concatenate([self._overlapping(run[0], run[-1]) for run in runs])

    def hand_over(
        self, starts: Float[np.ndarray, " window"], positions: Float[np.ndarray, " query"]
    ) -> Iterator[tuple[float, Int[np.ndarray, " own"], Float[np.ndarray, " own"]]]:
        """Each window's start, the positions that it answers, and its weight there. Weights sum to 1 and have no jumps.

        A window takes over from the one before it during its first steps.
        """
        order = np.argsort(positions)
        ordered = positions[order]
        ends = starts + np.minimum(np.diff(starts, append=np.inf), self.lead)
        for index, start in enumerate(starts):
            first, last = index == 0, index == len(starts) - 1
            low, high = np.searchsorted(ordered, [-np.inf if first else start, np.inf if last else ends[index + 1]])
            own = ordered[low:high]
            rising = np.ones(len(own)) if first else np.interp(own, [start, ends[index]], [0, 1])
            falling = 0.0 if last else np.interp(own, [starts[index + 1], ends[index + 1]], [0, 1])
            yield start, order[low:high], rising - falling

    def _overlapping(self, first: float, last: float) -> Float[np.ndarray, " window"]:
        """Half a window apart at most. The last has readings in its first half, to forecast from."""
        start = math.ceil(first) - self.lead
        stop = max(start, math.floor(last - self.steps / 2))
        return np.round(np.linspace(start, stop, math.ceil((stop - start) / (self.steps // 2)) + 1))


def _nominal_step(series: Sequence[Series]) -> float:
    """The sampling step that thinned rows came from. For rows at random times, a quarter of the usual gap."""
    gaps = np.concatenate([np.diff(each.times) for each in series])
    gaps = gaps[gaps > 0]
    return max(float(np.quantile(gaps, 0.1)), float(np.median(gaps)) / 4) if len(gaps) else 1.0


def _sliding_steps(spans: Sequence[float]) -> int:
    """Enough for the longest series and its lead, unless that leaves the data fewer than eight windows."""
    return math.ceil(max(MIN_STEPS, min(SLIDING_STEPS, max(spans) * 4 / 3, sum(spans) / 8)))
