"""Cuts series into the equal windows that training scores, masked at random so that one fit serves every task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Complex, Float

from lmos.model.statespace.clock import Clock
from lmos.model.statespace.steps import Route, Routes, Steps, route, to_steps
from lmos.series import Series
from lmos.training.statespace.sampling import count_readings

LANES = 16
MOST_SERIES = 512
SAMPLED_ROWS = 100_000
"""A longer series' steps are not laid out to be counted, but estimated from this many rows."""
OVERLAP = 2.5
"""How many times the windows may cover a long series, each time with other masks."""
DENSE = 40
"""Readings of each channel, from which a window can spare some as targets."""
MASKS = 3
"""Windows of a whole series, from which it is seen under several masks."""
FREE_RUN = 16
"""Readings, from which a driven window runs free. With fewer, each is far enough from the last."""
TARGET_WEIGHT = 0.3
"""Of a reading that is scored but not taken in. The errors at such readings move together, so each says less."""


class Windows(NamedTuple):
    steps: Steps
    doubt: Float[np.ndarray, " window"]
    weight: Float[np.ndarray, "window step"]
    """Of each reading in the likelihood. Where windows overlap it is under 1, so that no reading counts twice."""
    guess: Complex[np.ndarray, "window gated"]
    """Where the gated planes start."""


class Place(NamedTuple):
    """Where a window lies: in which series, and from when to when on its time axis."""

    series: Series
    start: float
    end: float
    clock: float
    """At the start."""


class _Source(NamedTuple):
    series: Series
    steps: float
    readings: int
    bare_steps: float
    """Those for knots and inputs, which remain however many readings are dropped."""


@dataclass(frozen=True)
class Cutter:
    impulses: Sequence[int]
    clock: Clock
    spacing: float | None
    rng: np.random.Generator
    shocked: bool = False
    """Whether the model has shocks to learn, which only show from one reading to the next."""

    def cut(
        self, series: Sequence[Series], length: int, work: float, *, shrink: bool = True
    ) -> tuple[Windows, list[Place]]:
        """About `work` steps at most, in windows of `length` steps or, with `shrink`, as few as most series need."""
        sources = [self._source(series[index]) for index in self.rng.permutation(len(series))[:MOST_SERIES]]
        sizes = np.array([source.steps for source in sources])
        if shrink:
            # Few lengths, so that like data share their compiled programs.
            needed = np.quantile(sizes, 0.9, method="higher")
            length = next((each for each in (16, 32, 64, 96, 128) if needed <= each <= length), length)
        shares = np.where(sizes <= length, 1, OVERLAP * sizes / length)
        count = LANES * max(1, min(int(np.ceil(shares.sum() / LANES)), round(work / length / LANES)))
        chosen = np.searchsorted(np.cumsum(shares) / shares.sum(), (np.arange(count) + 0.5) / count)

        pieces = [self._piece(sources[index], length) for index in chosen]
        lanes = Routes.joining(pieces).stacked(np.arange(count), slice(-1, length))
        steps = to_steps(lanes, self.clock, censored=bool(lanes.below.any()))
        uses = np.bincount(chosen, steps.taken.sum(1))[chosen]
        weight = (
            steps.taken * np.minimum(1, [sources[index].readings for index in chosen] / np.maximum(uses, 1))[:, None]
        )
        driven = ((steps.held != steps.held[:, :1]) | (steps.impulses != 0)).any((1, 2))[:, None]
        driven &= steps.taken.sum(1, keepdims=True) >= FREE_RUN
        plain = (sizes <= length) & (np.bincount(chosen, minlength=len(sizes)) < MASKS)
        targets = self._targets(steps, driven, plain[chosen, None])
        windows = Windows(
            steps=steps._replace(taken=steps.taken * ~targets),
            doubt=self.clock.doubt(lanes.clock[:, 0]),
            weight=weight * np.where(targets | driven, TARGET_WEIGHT, 1),
            guess=np.zeros((count, 0), complex),
        )
        ends = zip(chosen, lanes.times[:, 0], lanes.times[:, -1], lanes.clock[:, 0], strict=True)
        return windows, [Place(sources[index].series, *rest) for index, *rest in ends]

    def _route(self, series: Series, *, led: bool = True) -> Route:
        start = -self.clock.lead(series.clock[0]) if led else 0.0
        return route(series, self.impulses, self.spacing, start=start)[:-1]

    def _source(self, series: Series) -> _Source:
        part = series.rows(slice(SAMPLED_ROWS))
        bare = route(part.channels([0]).keeping(np.array(False)), self.impulses, self.spacing, end=part.times[-1])
        scale = len(series.times) / len(part.times)
        return _Source(series, scale * len(self._route(part).times), count_readings([series]), scale * len(bare.times))

    def _piece(self, source: _Source, length: int) -> Route:
        """At most `length` steps: anything from a dense stretch to a thin sample of a long one."""
        series, size, readings, bare = source
        if size <= length:
            return self._route(series)
        thinnest = np.clip(max(length - bare, bare / 3) / max(readings, 1), 1 / 200, 1)
        # Where a thin sample spans the whole series, that is the most useful window, and a third of them are so.
        rate = thinnest ** np.clip(self.rng.uniform(-0.15, 1.5 if readings < 20 * length else 1), 0, 1)
        total = len(series.times)
        rows = min(total, int(total * 1.3 * length / (rate * readings + 1)) + 2)
        first = np.clip(self.rng.integers(-rows // 4, total - rows + rows // 4 + 1), 0, total - rows)
        part = series.rows(slice(first, first + rows))
        # A channel that is seldom read is thinned less.
        counts = np.count_nonzero(~np.isnan(part.values), axis=0)
        part = part.keeping(self.rng.random(part.values.shape) < rate * np.maximum(1, counts.mean() / (counts + 1)))
        # Only a linear system with no inputs gets from the clock's start to a later row in one exact step.
        steps = self._route(part, led=first == 0 or (self.spacing is None and not series.inputs.size))
        spare = len(steps.times) - length
        from_start = spare <= 0 or self.rng.random() < 2 * length / len(steps.times) - 0.5
        offset = 0 if from_start else self.rng.integers(spare + 1)
        return replace(steps, times=steps.times + series.times[first])[offset : offset + length]

    def _targets(
        self, steps: Steps, driven: Bool[np.ndarray, "window 1"], plain: Bool[np.ndarray, "window 1"]
    ) -> Bool[np.ndarray, "window step"]:
        """The readings to score but not take in.

        Scored one step ahead only, a model that is a little wrong spends itself on the shortest horizon. So driven
        windows run free after a short start. Of other dense windows half are thinned, and half of those cut off.

        A `plain` window is all that training sees of its series. Masks on those would leave forecasts to be learned
        from the few series that were cut off, and the seed would choose which.
        """
        count, length = steps.taken.shape
        lead = self.rng.uniform(0.3, 1.3, (count, 1)) if self.shocked else 1 / 8
        free_run = driven & (np.arange(length) >= np.floor(lead * length))
        if self.spacing is not None:
            return free_run
        number, readings = np.arange(count)[:, None], steps.taken.sum(1, keepdims=True)
        thinned = self.rng.random((count, length)) > self.rng.uniform(0.03, 0.25, (count, 1))
        cut_off = (number % 4 == 0) & (steps.taken.cumsum(1) > self.rng.uniform(0.3, 0.6, (count, 1)) * readings)
        dense = ~driven & ~plain & (readings > DENSE * (1 + steps.channel.max())) & (number % 2 == 0)
        return free_run | dense & (thinned | cut_off)
