"""One row at a time, as a live source gives it. Plain numbers pass in microseconds, and all else as in a table."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from lmos.data.cells import flagged, numbers_of
from lmos.data.frames import Label, find, listed
from lmos.data.scaling import Positive
from lmos.data.schema import WILDEST, Schema
from lmos.errors import InputError


class Row(NamedTuple):
    """In standard units, with NaN for what the row does not give."""

    values: Float[np.ndarray, " channel"]
    inputs: Float[np.ndarray, " input"]
    origin: Any


class Feed:
    def __init__(self, schema: Schema) -> None:
        self.schema, self.roles = schema, schema.roles

    def instant(self, time: Any, like: Any) -> tuple[np.ndarray, Any]:
        """As `Clock.read` would give it."""
        clock = self.schema.clock
        if not clock.dated and _is_number(time) and abs(time) < 2**62:
            instants = np.array([time], np.int64 if isinstance(time, int | np.integer) else np.float64)
            return instants, instants.dtype
        if not pd.api.types.is_scalar(time):
            raise InputError(f"The time must be one number or date, but got {time!r}.")
        if pd.isna(time) or (isinstance(time, str) and not time.strip()):
            raise InputError(f"Every row needs its time, but got {time!r}.")
        return clock.read(pd.Series([time], name=self.roles.time), like)

    def row(self, cells: Any) -> Row:
        """From a dict or a table's row. A detection limit counts as no reading."""
        if not isinstance(cells, Mapping | pd.Series):
            raise InputError(f"A row must be a dict from column to value, but got {type(cells).__name__}.")
        cells = {self._label(name): cell for name, cell in cells.items()}
        if nested := [label for label, cell in cells.items() if not pd.api.types.is_scalar(cell)]:
            raise InputError(f"{nested[0]!r} must be one value, but got {cells[nested[0]]!r}.")
        for channel, flag in zip(self.roles.channels, self.roles.quality, strict=False):
            if flag in cells and flagged(pd.Series([cells[flag]], name=flag), self.schema.good)[0]:
                cells.pop(channel, None)
        labels = (*self.roles.channels, *self.roles.inputs)
        numbers = np.array([self._number(place, label, cells.get(label)) for place, label in enumerate(labels)])
        readings, inputs = numbers[: len(self.roles.channels), None], numbers[len(self.roles.channels) :]
        values = [
            part for scaling, own in zip(self.schema.channels, readings, strict=True) for part in scaling.encode(own)
        ]
        return Row(np.concatenate(values), self.schema.standard_inputs(inputs), cells.get(self.roles.origin))  # type: ignore[arg-type]

    @cached_property
    def _known(self) -> dict[Label, None]:
        return dict.fromkeys([*self.roles.used, *self.roles.ignored])

    def _label(self, name: Any) -> Label:
        if (label := name if name in self._known else find(name, self._known)) is None:
            columns = listed([*self.roles.channels, *self.roles.inputs], most=40)
            raise InputError(f"The model has no column {name!r}. Its channels and inputs are {columns}.")
        return label

    def _number(self, place: int, label: Label, cell: Any) -> float:
        schema, channel = self.schema, place < len(self.roles.channels)
        if cell is None:
            return math.nan
        if not _is_number(cell) or abs(cell) > 1e300:
            values, below = numbers_of(pd.Series([cell], name=label, index=["given"]))
            if below is not None and not channel:
                raise InputError(f"{label!r} is {cell!r}, a limit, but an input must be known. Give its value.")
            cell = values[0] if below is None else math.nan
        codes, number = schema.codes[place], float(cell)
        if codes.usual is not None and codes.usual[0] <= number <= codes.usual[1] and number not in codes.values:
            return number
        if codes.mask(np.array([number]), np.zeros(1, int))[0]:
            return math.nan
        scaling = schema.channels[place] if channel else schema.inputs[place - len(schema.channels)]
        if isinstance(scaling, Positive) and number < 0:
            raise InputError(f"{label!r} is {number}, but the channel is declared positive.")
        if np.abs(scaling.encode(np.array([number]))).max() > WILDEST:
            raise InputError(f"{label!r} is {number}, which is out of all proportion to what the model knows.")
        return number


def _is_number(value: Any) -> bool:
    return isinstance(value, float | int | np.integer | np.floating) and not isinstance(value, bool | np.timedelta64)
