"""Everything that a fit learns about a table, and with it the way from any later table to series."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from lmos.data.clock import Clock
from lmos.data.codes import Codes
from lmos.data.files.cells import first
from lmos.data.frames import Label, as_frame, listed, with_index_columns
from lmos.data.inputs import in_force, with_future
from lmos.data.panel import Panel
from lmos.data.roles import Roles
from lmos.data.rows import Rows, read_rows
from lmos.data.scaling import Angle, Positive, Scaling, Standard
from lmos.errors import InputError
from lmos.series import Layout

logger = logging.getLogger("lmos")

WILDEST = 1e8
"""In standard units. Beyond this, float32 loses every other reading of the series."""


@dataclass(frozen=True)
class Schema:
    """Plain values only, so that it goes into a model file as it is."""

    roles: Roles
    clock: Clock
    good: tuple[str, ...] | None
    """The quality flags that accept a reading."""
    codes: tuple[Codes, ...]
    """For each channel, then each input."""
    channels: tuple[Scaling, ...]
    inputs: tuple[Standard, ...]
    static: tuple[bool, ...]
    """Whether an input was constant within every series, and so is known before the row that gives it."""
    replicates: bool
    """Whether any series repeated a time."""

    @cached_property
    def layout(self) -> Layout:
        width = sum(scaling.width for scaling in self.channels)
        return Layout(width, len(self.inputs), self.roles.impulses, self.clock.kind)

    def standard_inputs(self, inputs: Float[np.ndarray, "*row input"]) -> Float[np.ndarray, "*row input"]:
        return (inputs - [each.centre for each in self.inputs]) / [each.scale for each in self.inputs]

    def own_inputs(self, inputs: Float[np.ndarray, "*row input"]) -> Float[np.ndarray, "*row input"]:
        return inputs * [each.scale for each in self.inputs] + [each.centre for each in self.inputs]

    def read(self, data: Any, future: Any = None) -> Panel:
        """The series of a table that has this schema's columns, each converted without regard to the others."""
        table = with_index_columns(as_frame(data))
        if table.empty:
            raise InputError("The table has no rows.")
        roles = self.roles.locate(table, replicates=self.replicates)
        rows = read_rows(table, roles, self.clock, self.good)
        if future is not None:
            rows = with_future(rows, with_index_columns(as_frame(future, "future")), roles, self.clock)
        return self.encode(table, roles, without_codes(rows, roles, self.codes))

    def encode(self, table: pd.DataFrame, roles: Roles, rows: Rows) -> Panel:
        """Standardise rows that are free of codes. `table` is where they came from, for pointing at a bad cell."""

        def refuse(label: Label, wrong: np.ndarray, reason: str) -> None:
            if wrong.any():
                cells = np.isin(np.arange(len(table)), rows.source[wrong])
                where = first(table[label], cells) if cells.any() else f"A value of {label!r} in `future`"
                raise InputError(f"{where} {reason}. Correct the cell, or name its value with `missing`.")

        wild = "is out of all proportion to the readings that the model knows"
        values, below = [], []
        for label, scaling, column, limits in zip(
            roles.channels, self.channels, rows.values.T, rows.below.T, strict=True
        ):
            if isinstance(scaling, Positive):
                refuse(label, column < 0, "is negative, but the channel is declared positive")
            if isinstance(scaling, Angle):
                refuse(label, limits, "is a limit, which an angle cannot have")
            values += scaling.encode(column)
            below += [limits] * scaling.width
            refuse(label, np.abs(values[-1]) > WILDEST, wild)
        if limited := {
            label: int(count) for label, count in zip(roles.channels, rows.below.sum(axis=0), strict=True) if count
        }:
            logger.warning("Cells such as '<0.05' count as readings below their limit: %s.", _tally(limited))

        inputs = in_force(rows, roles, self.clock, self.static).copy()
        for position, (label, standard) in enumerate(zip(roles.inputs, self.inputs, strict=True)):
            refuse(label, np.abs(standard.encode(rows.inputs[:, position])) > WILDEST, wild)
            inputs[:, position] = standard.encode(inputs[:, position])
        if (unset := np.isnan(inputs)).any():
            late = [label for label, lacking in zip(roles.inputs, unset.any(axis=0), strict=True) if lacking]
            logger.info("Until a series first gives %s, its mean in the training data stands in.", listed(late))
            inputs[unset] = 0.0
        return Panel(roles, self.clock, self.channels, rows, np.stack(values, 1), np.stack(below, 1), inputs)


def without_codes(rows: Rows, roles: Roles, codes: tuple[Codes, ...]) -> Rows:
    """Empty the cells that hold a missing-value code, and say so."""
    columns = np.concatenate([rows.values.T, rows.inputs.T])
    found: dict[float, dict[Label, int]] = {}
    for label, known, column in zip((*roles.channels, *roles.inputs), codes, columns, strict=True):
        if (coded := known.mask(column, rows.series)).any():
            for code, count in zip(*np.unique(column[coded], return_counts=True), strict=True):
                found.setdefault(code, {})[label] = count
            column[coded] = np.nan
    for code, counts in found.items():
        logger.warning("%.10g is taken to mean missing: %s. Overrule that with `missing`.", code, _tally(counts))
    if not found:
        return rows
    values, inputs = np.split(columns.T, [len(roles.channels)], axis=1)
    return replace(rows, values=values, below=rows.below & ~np.isnan(values), inputs=inputs)


def _tally(counts: dict[Label, int]) -> str:
    return ", ".join(f"{count:,} in {label!r}" for label, count in counts.items())
