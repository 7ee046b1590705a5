"""The series of one table, ready for a model, and the way to put questions about them."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float, Int

from lmos.data.clock import Clock
from lmos.data.roles import Roles
from lmos.data.rows import Rows
from lmos.data.scaling import Scaling
from lmos.errors import FitError
from lmos.progress import following
from lmos.series import Prediction, Query, Series

Predict = Callable[[Sequence[Series], Sequence[Query]], Sequence[Prediction]]

LONG = 500_000
"""Cells, given and asked for, from which answering shows its progress."""


@dataclass(frozen=True)
class Panel:
    """`values`, `below` and `inputs` are those of `rows` as a model takes them, row for row."""

    roles: Roles
    clock: Clock
    scalings: tuple[Scaling, ...]
    rows: Rows
    values: Float[np.ndarray, "row channel"]
    below: Bool[np.ndarray, "row channel"]
    inputs: Float[np.ndarray, "row input"]

    @cached_property
    def series(self) -> list[Series]:
        """One for each of `rows.ids`."""
        rows, kept = self.rows, np.flatnonzero(self.kept)
        located = self._locate(rows.series[kept], rows.instants[kept])
        values, inputs, below = self.values[kept], self.inputs[kept], self.below[kept]
        parts = _slices(rows.series[kept], len(rows.ids))
        limited = np.logical_or.reduceat(self.below.any(axis=1), rows.starts).tolist()
        return [
            Series(located.times[part], located.clock[part], values[part], inputs[part], below[part] if any_ else None)
            for part, any_ in zip(parts, limited, strict=True)
        ]

    def training_series(self) -> list[Series]:
        """The series that have readings, shuffled by their own values, so that neither ids nor row order sway a fit."""
        starts = self.rows.starts
        keys = np.add.reduceat(np.nansum(np.sin(100 * self.values), axis=1), starts)
        measured = np.logical_or.reduceat(self.rows.measured, starts)
        return [self.series[position] for position in np.lexsort((self.zeros, keys)) if measured[position]]

    def ask(
        self, predict: Predict, series: Int[np.ndarray, " query"], instants: np.ndarray, *, spread: bool
    ) -> "Answer":
        """A model's answer for each pair of a series' position and an instant, in their order.

        Without `spread`, the variances are zero.
        """
        shape = len(series), self.values.shape[1]
        variances = np.empty((2, *shape)) if spread else np.broadcast_to(0.0, (2, *shape))
        answer = Answer(np.empty(shape), *variances, np.empty(len(series)))  # type: ignore[call-arg]
        order = np.argsort(series, kind="stable")
        located = self._locate(series[order], instants[order])
        asked = [
            (at, part) for at, part in enumerate(_slices(series[order], len(self.series))) if part.stop > part.start
        ]
        queries = [Query(located.times[part], located.clock[part], spread) for _, part in asked]
        with following("answering") if answer.mean.size + self.values.size >= LONG else nullcontext():
            found = predict([self.series[at] for at, _ in asked], queries) if asked else []
        for name in ("mean", "variance", "noise") if spread else ("mean",):
            whole = getattr(answer, name)
            for (_, part), each in zip(asked, found, strict=True):
                whole[order[part]] = getattr(each, name)
            if (broken := ~np.isfinite(whole).all(axis=1)).any():
                raise FitError(
                    f"The model has no finite answer for {self.rows.name(series[broken.argmax()])}. "
                    "Check it for extreme values, or ask for times nearer its readings."
                )
        answer.dof[order] = np.repeat([each.dof for each in found], [len(each.mean) for each in found] or 0)
        return answer

    @cached_property
    def kept(self) -> Bool[np.ndarray, " row"]:
        """The rows that a model gets: those that say something or carry an impulse, and one at least of each series."""
        rows = self.rows
        kept = rows.informative | self.inputs[:, list(self.roles.impulses)].any(axis=1)
        kept[rows.starts[~np.logical_or.reduceat(kept, rows.starts)]] = True
        return kept

    @cached_property
    def zeros(self) -> np.ndarray:
        """The instant of each series' first kept row, from which its times count."""
        kept = np.flatnonzero(self.kept)
        return self.rows.instants[kept[np.searchsorted(kept, self.rows.starts)]]

    def _locate(self, series: np.ndarray, instants: np.ndarray) -> Query:
        origins = None if self.rows.origins is None else self.rows.origins[series]
        return Query(self.clock.elapsed(instants, self.zeros[series]), self.clock.face(instants, origins))


@dataclass(frozen=True)
class Answer:
    """The predictions for many series, row for row, in standard units."""

    mean: Float[np.ndarray, "query channel"]
    variance: Float[np.ndarray, "query channel"]
    noise: Float[np.ndarray, "query channel"]
    dof: Float[np.ndarray, " query"]


def _slices(series: Int[np.ndarray, " row"], count: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.searchsorted(series, np.arange(count + 1)).tolist())]
