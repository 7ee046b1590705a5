"""Cuts series into the equal windows that training scores, thinned at many rates so that one fit serves every task."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float

from lmos.model.statespace.clock import Clock
from lmos.model.statespace.steps import Route, Steps, route, stack, to_steps
from lmos.series import Series
from lmos.training.statespace.sampling import count_readings

import os

LANES = 16
FREE_RUN_WEIGHT = float(os.environ.get("FW", 0.3))
"""A free run's errors move together, so each says less than a fresh innovation does."""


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


def whole_route(series: Series, impulses: Sequence[int], clock: Clock, spacing: float | None) -> Route:
    return route(series, impulses, spacing, start=-clock.lead(series.clock[0]))[:-1]


def plan(lengths: Sequence[int], longest: int, work: int, *, exact: bool = False) -> tuple[int, int]:
    """How many windows, and of how many steps, for routes of these lengths."""
    length = longest if exact else int(min(longest, np.quantile(lengths, 0.9, method="higher")))
    length = -(-length // 16) * 16
    wanted = sum(1 if each <= length else 2.5 * each / length for each in lengths)
    return max(1, min(-(-int(wanted) // LANES), round(work / length / LANES))) * LANES, length


def cut(
    series: Sequence[Series],
    impulses: Sequence[int],
    clock: Clock,
    spacing: float | None,
    count: int,
    length: int,
    rng: np.random.Generator,
) -> tuple[Windows, list[Place]]:
    routes = [whole_route(each, impulses, clock, spacing) for each in series]
    shares = np.array([max(1, len(each.times) / length) for each in routes])
    order = rng.permutation(len(routes))
    edges = np.cumsum(shares[order]) / shares.sum()
    sources = order[np.searchsorted(edges, (np.arange(count) + 0.5) / count)]
    pieces = [_piece(series[source], routes[source], impulses, clock, spacing, length, rng) for source in sources]
    lanes = stack(pieces, count, length)
    censored = any(each.below.any() for each in routes)
    steps = to_steps(lanes, clock, censored=censored)

    weight = steps.taken.copy()
    for source in np.unique(sources):
        own = sources == source
        weight[own] *= min(1, count_readings([series[source]]) / max(1, weight[own].sum()))
    driven = (steps.held != steps.held[:, :1]).any((1, 2)) | steps.impulses.any((1, 2))
    free = (driven & (np.arange(count) >= 0))[:, None] & (np.arange(length) >= length // 8)
    weight = np.where(
        free, FREE_RUN_WEIGHT * weight, np.where(driven[:, None], float(os.environ.get("DW", 0.3)), 1) * weight
    )
    windows = Windows(
        steps._replace(taken=steps.taken * ~free), clock.doubt(lanes.clock[:, 0]), weight, np.zeros((count, 0), complex)
    )
    places = [
        Place(series[source], *piece.times[[0, -1]], piece.clock[0])
        for source, piece in zip(sources, pieces, strict=True)
    ]
    return windows, places


def _piece(
    series: Series,
    whole: Route,
    impulses: Sequence[int],
    clock: Clock,
    spacing: float | None,
    length: int,
    rng: np.random.Generator,
) -> Route:
    """At most `length` steps: anything from a dense stretch to a thin sample of a long one."""
    if len(whole.times) <= length:
        return whole
    readings = np.count_nonzero(~np.isnan(whole.values))
    # Steps for knots and inputs remain however many readings are dropped.
    bare = replace(series, values=series.values[:, :1] * np.nan, below=None)
    fixed = (
        0
        if len(series.times) > 50 * length and not series.inputs.size and spacing is None
        else len(route(bare, impulses, spacing, end=series.times[-1]).times)
    )
    thinnest = min(1, max(length - fixed, fixed / 3, 1) / max(readings, 1))
    thinnest = max(thinnest, 1 / 200) if readings > 400 * length else thinnest
    rate = thinnest ** np.clip(rng.uniform(-0.15, 1.5 if readings < 20 * length else 1), 0, 1)
    rows = min(len(series.times), int(len(series.times) * 1.3 * length / (rate * readings + 1)) + 2)
    first = np.clip(rng.integers(-rows // 4, len(series.times) - rows + rows // 4 + 1), 0, len(series.times) - rows)
    thinned = series.rows(slice(first, first + rows))
    thinned = thinned.keeping(rng.random(thinned.values.shape) < rate)
    exact = first == 0 or (spacing is None and not series.inputs.size)
    steps = route(thinned, impulses, spacing, start=-clock.lead(thinned.clock[0]) if exact else 0.0)[:-1]
    steps = steps._replace(times=steps.times + series.times[first])
    spare = len(steps.times) - length
    if spare <= 0 or rng.random() < 2 * length / len(steps.times) - 0.5:
        return steps[:length]
    offset = rng.integers(spare + 1)
    return steps[offset : offset + length]
