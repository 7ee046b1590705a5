"""Lays a series out as the filter's steps: one for each reading, each change of input, and each knot between."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from lmos.model.statespace.clock import Clock
from lmos.series import Series

GAP_KNOTS = 2_000
"""A gap gets this many knots at most, and then one jump, so that cost follows the rows and not the span."""
TAIL_KNOTS = 200_000
SLACK = 0.05
"""Keeps rows that are one spacing apart, give or take rounding or jitter, from gaining a sliver of a step."""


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


@dataclass(frozen=True)
class Routes:
    """Many series' steps, end to end."""

    steps: Route
    sizes: Int[np.ndarray, " series"]

    @cached_property
    def heads(self) -> Int[np.ndarray, " series"]:
        return np.cumsum(self.sizes) - self.sizes

    @staticmethod
    def joining(routes: Sequence[Route]) -> "Routes":
        steps = Route(*map(np.concatenate, zip(*(vars(each).values() for each in routes), strict=True)))
        return Routes(steps, np.array([len(each.times) for each in routes]))

    def stacked(self, chosen: Int[np.ndarray, " lane"], part: slice) -> Route:
        """A part of some routes side by side, padded with steps that take no time and read nothing."""
        steps, sizes = np.arange(part.start, part.stop), self.sizes[chosen, None]
        padded, real = self.steps[self.heads[chosen, None] + np.clip(steps, 0, sizes - 1)], steps < sizes
        return replace(padded, impulses=padded.impulses * real[..., None], values=np.where(real, padded.values, np.nan))


def route(
    series: Series, impulses: Sequence[int], spacing: float | None, *, start: float = 0.0, end: float = -np.inf
) -> Route:
    return lay_out([series], impulses, spacing, np.array([start]), np.array([end])).steps


def lay_out(
    series: Sequence[Series],
    impulses: Sequence[int],
    spacing: float | None,
    starts: Float[np.ndarray, " series"],
    ends: Float[np.ndarray, " series"],
) -> Routes:
    """Each from its start, at or before the first row, to the first knot past its end.

    Knots follow each row at a fixed spacing, so where they fall depends on no later row and on no query.
    """
    rows, lengths = _end_to_end(series), np.array([len(each.times) for each in series])
    lasts = np.cumsum(lengths) - 1
    firsts = lasts - lengths + 1
    inputs, kicks, marked = _drives(rows, impulses, lasts)
    stops = ~np.isnan(rows.values)
    stops[:, 0] |= marked & ~stops.any(1)
    stop_rows, stop_channels = np.nonzero(stops)

    # Each series' stops lie between a head, which takes no time, and a tail, which reaches past the end.
    sizes = np.diff(np.searchsorted(stop_rows, lasts, "right"), prepend=0) + 2
    tails = np.cumsum(sizes) - 1
    heads, inner = tails - sizes + 1, np.ones(tails[-1] + 1, bool)
    inner[heads] = inner[tails] = False
    row, channel = np.zeros((2, len(inner)), int)
    row[inner], row[heads], row[tails], channel[inner] = stop_rows, firsts, lasts, stop_channels
    times, earlier = rows.times[row], np.append(0, row[:-1])
    times[heads], earlier[heads] = starts, firsts
    beyond = ends - times[tails - 1]
    margin = np.maximum(1, 1e-9 * ends)  # In nanoseconds, adding 1 to a few months changes nothing.
    further = beyond + margin if spacing is None else (np.floor(beyond / spacing) + 2) * spacing
    times[tails] = times[tails - 1] + np.where(beyond >= 0, further, 0)
    opens_row = inner & ((row != earlier) | ~np.append(False, inner[:-1]))
    steps = Route(
        times=times,
        clock=rows.clock[row] + times - rows.times[row],
        knotted=np.ones(len(row)),
        held=inputs[earlier],
        inputs=inputs[row],
        impulses=kicks[row] * opens_row[:, None],
        channel=channel,
        values=np.where(inner, rows.values[row, channel], np.nan),
        below=np.zeros(len(row), bool) if rows.below is None else inner & rows.below[row, channel],
    )
    return Routes(steps, sizes) if spacing is None else _with_knots(Routes(steps, sizes), spacing)


def _end_to_end(series: Sequence[Series]) -> Series:
    if len(series) == 1:
        return series[0]
    parts = zip(*((each.times, each.clock, each.values, each.inputs) for each in series), strict=True)
    rows = Series(*map(np.concatenate, parts))
    if all(each.below is None for each in series):
        return rows
    limits = [np.zeros(each.values.shape, bool) if each.below is None else each.below for each in series]
    return replace(rows, below=np.concatenate(limits))


def _drives(rows: Series, impulses: Sequence[int], lasts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The held inputs, which rows at one time share, the impulses, and the rows at which either does something."""
    inputs, kicks = rows.inputs.copy(), np.zeros_like(rows.inputs)
    kicks[:, impulses], inputs[:, impulses] = inputs[:, impulses], 0
    closes = np.append(rows.times[1:] != rows.times[:-1], True)
    closes[lasts] = True
    inputs = inputs[closes][np.cumsum(closes) - closes]
    changed = np.append(False, (inputs[1:] != inputs[:-1]).any(1))
    changed[lasts[:-1] + 1] = False
    return inputs, kicks, changed | kicks.any(1)


def _with_knots(routes: Routes, spacing: float) -> Routes:
    stops, heads = routes.steps, routes.heads
    elapsed, most = np.append(0, np.diff(stops.times)), np.full(len(stops.times), GAP_KNOTS)
    elapsed[heads], most[heads - 1] = 0, TAIL_KNOTS
    wanted = np.maximum(np.ceil(elapsed / spacing - SLACK) - 1, 0)
    knots = np.minimum(wanted, most).astype(int)
    stop = np.repeat(np.arange(len(knots)), knots + 1)
    place = np.arange(len(stop)) - (np.cumsum(knots + 1) - knots - 1)[stop]
    is_knot = place < knots[stop]
    steps, ahead = stops[stop], (place + 1) * spacing
    steps = replace(
        steps,
        times=np.where(is_knot, stops.times[stop - 1] + ahead, steps.times),
        clock=np.where(is_knot, stops.clock[stop - 1] + ahead, steps.clock),
        knotted=np.where(is_knot, 1.0, (wanted == knots)[stop]),
        inputs=np.where(is_knot[:, None], steps.held, steps.inputs),
        impulses=steps.impulses * ~is_knot[:, None],
        values=np.where(is_knot, np.nan, steps.values),
        below=steps.below & ~is_knot,
    )
    return Routes(steps, np.add.reduceat(knots + 1, heads))


def to_steps(lanes: Route, clock: Clock, *, censored: bool) -> Steps:
    """Stacked routes as the filter takes them, but for their first step, which only says when the second starts."""
    steps = lanes[:, 1:]
    taken = ~np.isnan(steps.values)
    return Steps(
        elapsed=np.diff(lanes.times),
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
