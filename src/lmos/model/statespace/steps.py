"""Lays a series out as the filter's steps: one for each reading, each change of input, and each knot between."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from lmos.model.statespace.clock import Clock
from lmos.series import Series

GAP_KNOTS = 2_000
"""A gap gets this many knots at most, and then one jump, so that cost follows the rows and not the span."""
TAIL_KNOTS = 200_000


class Steps(NamedTuple):
    """The arrays that the filter scans, or one step of them."""

    elapsed: Any
    knotted: Any
    """0 on a jump, else 1."""
    held: Any
    """The inputs over the elapsed time."""
    inputs: Any
    """The inputs at its end, where the reading is."""
    impulses: Any
    waves: Any
    channel: Any
    values: Any
    taken: Any
    """1 where the step has a reading that the filter takes in."""
    below: Any


@dataclass(frozen=True)
class Route:
    """One series' steps on the host. The first takes no time, and a value is NaN where there is no reading."""

    times: Float[np.ndarray, " step"]
    clock: Float[np.ndarray, " step"]
    knotted: np.ndarray
    held: Float[np.ndarray, "step input"]
    inputs: Float[np.ndarray, "step input"]
    impulses: Float[np.ndarray, "step input"]
    channel: np.ndarray
    values: Float[np.ndarray, " step"]
    below: np.ndarray

    def __getitem__(self, steps: Any) -> "Route":
        return Route(*(field[steps] for field in vars(self).values()))


def route(
    series: Series, impulses: Sequence[int], spacing: float | None, *, start: float = 0.0, end: float | None = None
) -> Route:
    """From `start`, at or before the first row, to the first knot past `end`.

    Knots follow each row at a fixed spacing, so where they fall depends on no later row and on no query.
    """
    inputs, kicks = series.inputs.copy(), np.zeros_like(series.inputs)
    kicks[:, impulses], inputs[:, impulses] = inputs[:, impulses], 0
    inputs = inputs[np.searchsorted(series.times, series.times, "right") - 1]

    measured = ~np.isnan(series.values)
    marked = ((kicks != 0) | (np.diff(inputs, axis=0, prepend=inputs[:1]) != 0)).any(1)
    stops = measured.copy()
    stops[:, 0] |= marked & ~measured.any(1)
    row, channel = np.nonzero(stops)
    first_of_row = np.diff(row, prepend=-1) > 0
    times, values = series.times[row], series.values[row, channel]
    below = np.zeros(len(row), bool) if series.below is None else series.below[row, channel]
    kicks = kicks[row] * first_of_row[:, None]

    def framed(first: Any, middle: np.ndarray, last: Any) -> np.ndarray:
        return np.concatenate([[first], middle, [last]])

    last = times[-1] if len(times) else start
    if end is not None and end >= last:
        last += (end - last + 1) if spacing is None else (np.floor((end - last) / spacing) + 2) * spacing
    row, times, nothing = framed(0, row, len(inputs) - 1), framed(start, times, last), np.zeros(inputs.shape[1])
    stops = Route(
        times=times,
        clock=series.clock[row] + times - series.times[row],
        knotted=np.ones(len(row)),
        held=inputs[framed(0, row[:-2], row[-2])],
        inputs=inputs[row],
        impulses=framed(nothing, kicks, nothing),
        channel=framed(0, channel, 0),
        values=framed(np.nan, values, np.nan),
        below=framed(False, below, False),
    )
    return stops if spacing is None else _with_knots(stops, spacing)


def _with_knots(stops: Route, spacing: float) -> Route:
    # The slack keeps rows that are one spacing apart, give or take rounding or jitter, from gaining a sliver of a step.
    wanted = np.maximum(np.ceil(np.diff(stops.times, prepend=stops.times[0]) / spacing - 0.05) - 1, 0)
    knots = np.minimum(wanted, np.append(np.full(len(wanted) - 1, GAP_KNOTS), TAIL_KNOTS)).astype(int)
    stop = np.repeat(np.arange(len(knots)), knots + 1)
    place = np.arange(len(stop)) - (np.cumsum(knots + 1) - knots - 1)[stop]
    is_knot = place < knots[stop]
    steps, ahead = stops[stop], (place + 1) * spacing
    return replace(
        steps,
        times=np.where(is_knot, stops.times[stop - 1] + ahead, steps.times),
        clock=np.where(is_knot, stops.clock[stop - 1] + ahead, steps.clock),
        knotted=np.where(is_knot, 1.0, (wanted == knots)[stop]),
        inputs=np.where(is_knot[:, None], steps.held, steps.inputs),
        impulses=steps.impulses * ~is_knot[:, None],
        values=np.where(is_knot, np.nan, steps.values),
        below=steps.below & ~is_knot,
    )


def stack(routes: Sequence[Route], lanes: int, length: int) -> Route:
    """Side by side, padded with steps that take no time and read nothing."""
    routes = [*routes, *[routes[0][:1]] * (lanes - len(routes))]
    sizes = np.array([len(each.times) for each in routes])[:, None]
    steps = np.arange(length)
    flat = Route(*map(np.concatenate, zip(*(vars(each).values() for each in routes), strict=True)))
    padded = flat[np.cumsum(sizes, 0) - sizes + np.minimum(steps, sizes - 1)]
    real = steps < sizes
    return replace(padded, impulses=padded.impulses * real[..., None], values=np.where(real, padded.values, np.nan))


def to_steps(lanes: Route, clock: Clock, part: slice = slice(None), *, censored: bool) -> Steps:
    """A part of stacked routes, as the filter takes it."""
    first = part.start or 0
    steps = lanes[:, part]
    taken = ~np.isnan(steps.values)
    return Steps(
        elapsed=np.diff(steps.times, prepend=lanes.times[:, [max(first - 1, 0)]]),
        knotted=steps.knotted,
        held=steps.held,
        inputs=steps.inputs,
        impulses=steps.impulses,
        waves=clock.waves(steps.clock),
        channel=steps.channel,
        values=np.where(taken, steps.values, 0)[..., None],
        taken=taken.astype(float),
        below=steps.below & taken if censored else None,
    )
