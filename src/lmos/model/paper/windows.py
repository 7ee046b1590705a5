"""Cutting a series into the fixed-shape float32 arrays that the network reads."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

from lmos.model.encoders import Readings
from lmos.model.levels import Course, Stops
from lmos.model.paper.grid import measured_rows
from lmos.model.paper.spec import PaperSpec
from lmos.series import DAY, WEEK, Series

Tree = TypeVar("Tree")


class Window(NamedTuple):
    """One training example: readings, and what it takes to reach each of them from the window's start."""

    readings: Readings
    below: Bool[Array, "time channel"]
    course: Course
    stops: Stops


def stack(trees: Sequence[Tree]) -> Tree:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def take(stacked: Tree, indices: np.ndarray) -> Tree:
    return jax.tree.map(lambda leaf: leaf[indices], stacked)


class Track:
    """One series laid on a model's grid."""

    def __init__(self, spec: PaperSpec, series: Series) -> None:
        self.spec, self.series = spec, series
        self.positions = spec.grid.locate(series, series.times)
        self.measured = np.flatnonzero(measured_rows(series))
        self.reading_positions = self.positions[self.measured]
        self._held = np.where(spec.layout.impulse, 0.0, series.inputs)
        areas = self._held[:-1] * np.diff(self.positions)[:, None]
        self._areas = np.cumulative_sum(areas, axis=0, include_initial=True)
        self._impulses = np.cumulative_sum(series.inputs - self._held, axis=0, include_initial=True)

    def window(self, start: float) -> Window:
        rows = self.spec.grid.rows
        offsets, values, below = self._rows(start)
        stops = self.stops(start, offsets)
        mask = ~np.isnan(values)
        times = _fill(offsets / self.spec.grid.steps, rows)
        readings = Readings(times, _fill(np.nan_to_num(values), rows), _fill(mask, rows), stops.inputs)
        return Window(readings, _fill(below, rows), self.course(start), stops)

    def course(self, start: float, lap: int = 0) -> Course:
        """For the window at `start`. On a later lap, past the span that training saw, the time stays at its end."""
        steps = self.spec.grid.steps
        edges = start + np.arange(steps + 1)
        context = [self._held[self._row(edges[:-1])]]
        if self.spec.use_clock:
            context.append(2 * np.minimum(lap + np.arange(steps) / steps, 1.0)[:, None] - 1)
        if self.spec.sees_calendar:
            row = self._row(edges[:-1])
            clock = self.series.clock[row] + (edges[:-1] - self.positions[row]) * self.spec.grid.step
            phase = 2 * np.pi * clock[:, None] / np.array([DAY, WEEK])
            context += [np.cos(phase), np.sin(phase)]
        return Course(_fill(np.hstack(context), steps), _fill(np.diff(self._dose(edges, "left"), axis=0), steps))

    def stops(self, start: float, offsets: Float[np.ndarray, " query"]) -> Stops:
        """Stops at these offsets from `start`, padded to a window's rows."""
        step = np.floor(offsets)
        drive = self._dose(start + offsets, "right") - self._dose(start + step, "left")
        inputs = self._held[self._row(start + offsets)]
        parts = step.astype(np.int32), offsets - step, drive, inputs
        return Stops(*(_fill(part, self.spec.grid.rows) for part in parts))

    def _rows(self, start: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The window's measured rows as (offsets, values, below). Too many are averaged over half steps."""
        first = np.searchsorted(self.reading_positions, start, "left")
        rows = self.measured[first : np.searchsorted(self.reading_positions, start + self.spec.grid.steps, "right")]
        offsets, values = self.positions[rows] - start, self.series.values[rows]
        below = np.zeros(values.shape, bool) if self.series.below is None else self.series.below[rows]
        if len(rows) <= self.spec.grid.rows:
            return offsets, values, below
        _, firsts, sizes = np.unique(np.round(2 * offsets), return_index=True, return_counts=True)
        parts = np.nan_to_num(values), ~np.isnan(values), below
        totals, counts, belows = (np.add.reduceat(part, firsts, dtype=float) for part in parts)
        means = np.divide(totals, counts, out=np.full(totals.shape, np.nan), where=counts > 0)
        return np.add.reduceat(offsets, firsts) / sizes, means, belows == counts

    def _row(self, positions: Float[np.ndarray, " query"]) -> np.ndarray:
        """The row in force at each position. The first also stands for the time before it."""
        return np.maximum(np.searchsorted(self.positions, positions, "right") - 1, 0)

    def _dose(
        self, positions: Float[np.ndarray, " query"], side: Literal["left", "right"]
    ) -> Float[np.ndarray, "query input"]:
        """The integral of the inputs up to each position. An impulse right there counts only from the "right"."""
        row = self._row(positions)
        area = self._areas[row] + self._held[row] * (positions - self.positions[row])[:, None]
        return area + self._impulses[np.searchsorted(self.positions, positions, side)]


def _fill(array: np.ndarray, rows: int) -> Any:
    """Padded with zeros, and cast to float32 only now that origins have been subtracted."""
    filled = np.zeros((rows, *array.shape[1:]), np.float32 if array.dtype.kind == "f" else array.dtype)
    filled[: len(array)] = array
    return filled
