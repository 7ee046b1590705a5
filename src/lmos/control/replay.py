"""Tracks the paper's model, which has no filter: it keeps the latest rows, and has them encoded again when asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np

from lmos.control.tracker import AbstractTracker, Inputs, Response, Run
from lmos.errors import InputError
from lmos.model.paper.model import PaperModel
from lmos.series import Prediction, Query, Series

NUDGE = 0.05
"""Of an input, for differences that stand clear of single precision."""
RECENT = 8
"""The rows whose mean residual a plan takes to last."""


@dataclass(frozen=True, eq=False)
class Replay(AbstractTracker):
    model: PaperModel
    past: Any = None

    def after(self, rows: Series, gap: float) -> Self:
        rows = replace(rows, values=rows.exact, below=None)
        whole = rows if self.past is None else _joined(self.past, rows, gap)
        return replace(self, past=whole.rows(slice(-2 * self.model.spec.grid.rows, None)))

    def now(self) -> Prediction:
        return self.model.predict([self.past], [Query(self.past.times[-1:], self.past.clock[-1:])])[0]

    def predict(self, rows: Series, query: Query) -> Prediction:
        return self._predict([rows], query)[0]

    def responder(self, rows: Series, steered: np.ndarray) -> Callable[[Inputs], Response]:
        recent = slice(-RECENT, None)
        fitted = self.model.predict([self.past], [Query(self.past.times[recent], self.past.clock[recent])])[0].mean
        offset = np.ma.masked_invalid(self.past.values[recent] - fitted).mean(0).filled(0)
        ends, count = _just_before(rows), len(rows.times) - 1
        nudges = (
            NUDGE * np.eye(count * rows.inputs.shape[1]).reshape(count, -1, count, rows.inputs.shape[1])[:, steered]
        )

        def respond(inputs: Inputs) -> Response:
            plans = [inputs, *(inputs + nudges.reshape(-1, *inputs.shape))]
            asked = [replace(rows.rows(slice(-1)), inputs=plan) for plan in plans]
            plain, *nudged = (each.mean for each in self._predict(asked, ends))
            slopes = (np.stack(nudged, -1) - plain[..., None]) / NUDGE
            return Response(plain + offset, slopes.reshape(*plain.shape, count, len(steered)))

        return respond

    def linearize(self) -> NoReturn:
        raise InputError(
            "The paper's model mixes steps on a grid, which make no flow in continuous time, so it has no A and B. "
            "Fit the default preset to linearize."
        )

    def run(self, rng: np.random.Generator | None) -> Run:
        course, gap = None, 0.0

        def step(rows: Series) -> np.ndarray:
            nonlocal course, gap
            start = rows.rows(slice(1))
            course, gap = start if course is None else _joined(course, start, gap), rows.times[1]
            end = _just_before(rows)
            found = self.predict(course, Query(course.times[-1] + end.times, end.clock))
            return (rng.normal(found.mean, np.sqrt(found.noise)) if rng else found.mean)[0]

        return step

    def _predict(self, courses: Sequence[Series], query: Query) -> list[Prediction]:
        asked = Query(query.times + self.past.times[-1], query.clock)
        return self.model.predict([_joined(self.past, each, 0.0) for each in courses], [asked] * len(courses))


def _just_before(rows: Series) -> Query:
    """Each row but the first, early enough that rounding to the grid does not move it onto the row."""
    early = 0.01 * rows.times[1]
    return Query(rows.times[1:] - early, rows.clock[1:] - early)


def _joined(first: Series, second: Series, gap: float) -> Series:
    return Series(
        np.concatenate([first.times, first.times[-1] + gap + second.times]),
        np.concatenate([first.clock, second.clock]),
        np.concatenate([first.values, second.values]),
        np.concatenate([first.inputs, second.inputs]),
    )
