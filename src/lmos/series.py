"""The one array form that tables are turned into, and that every model reads and answers in.

Arrays are float64 on the host. Values and inputs are standardised. Time keeps the user's numeric unit, or is in
seconds on a date axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float

DAY = 86_400.0
WEEK = 7 * DAY


@dataclass(frozen=True)
class Layout:
    """What all the series of one fit have in common."""

    channels: int
    inputs: int = 0
    impulses: tuple[int, ...] = ()
    """The inputs that act once, at their row. They are scaled but not centred, so zero means no impulse."""
    clock: Literal["none", "shared", "calendar"] = "none"
    """What `Series.clock` holds: nothing of use, the time since a zero that the series share, or the local wall time
    in seconds since a Monday midnight."""

    @cached_property
    def impulse(self) -> Bool[np.ndarray, " input"]:
        return np.isin(np.arange(self.inputs), self.impulses)


@dataclass(frozen=True)
class Series:
    """One series' rows in time order. Repeated times are replicates. There is at least one row."""

    times: Float[np.ndarray, " time"]
    """Elapsed time since the first row."""
    clock: Float[np.ndarray, " time"]
    values: Float[np.ndarray, "time channel"]
    """NaN where not measured."""
    inputs: Float[np.ndarray, "time input"]
    """In force from each row to the next. Never NaN."""
    below: Bool[np.ndarray, "time channel"] | None = None
    """Where `values` holds a detection limit, and the reading lies somewhere under it."""

    @property
    def exact(self) -> Float[np.ndarray, "time channel"]:
        """The values, with NaN for the detection limits too."""
        return self.values if self.below is None else np.where(self.below, np.nan, self.values)

    def rows(self, rows: slice) -> "Series":
        """A stretch of rows, on a time axis of its own."""
        times, below = self.times[rows], None if self.below is None else self.below[rows]
        return Series(times - times[0], self.clock[rows], self.values[rows], self.inputs[rows], below)

    def channels(self, channels: Sequence[int]) -> "Series":
        if channels == tuple(range(self.values.shape[1])):
            return self
        below = None if self.below is None else self.below[:, channels]
        return Series(self.times, self.clock, self.values[:, channels], self.inputs, below)

    def keeping(self, cells: Bool[np.ndarray, "#time #channel"]) -> "Series":
        """With the other cells unmeasured."""
        return replace(self, values=np.where(cells, self.values, np.nan))


@dataclass(frozen=True)
class Query:
    """The times asked of one series, in any order, on that series' own `times` axis: negative before its first row."""

    times: Float[np.ndarray, " query"]
    clock: Float[np.ndarray, " query"]
    spread: bool = True
    """Whether variances are wanted. They take most of the time, and a model may otherwise give zeros for them."""


@dataclass(frozen=True)
class Prediction:
    """The answer to a `Query`: Student's t with `dof` degrees of freedom around `mean`."""

    mean: Float[np.ndarray, "query channel"]
    variance: Float[np.ndarray, "query channel"]
    """The squared scale of the underlying curve."""
    noise: Float[np.ndarray, "query channel"]
    """What a new reading adds to `variance`."""
    dof: float = np.inf
