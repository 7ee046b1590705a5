"""A table's rows as arrays in the user's units, checked and sorted by series and time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from lmos.data.cells import flagged, numbers_of, times_of
from lmos.data.clock import Clock
from lmos.data.files.cells import first
from lmos.data.limits import check_table
from lmos.data.roles import Roles
from lmos.errors import InputError


@dataclass(frozen=True)
class Rows:
    """Every series has at least one row, and its rows are adjacent."""

    ids: pd.Index
    """Each series' label, in order of first appearance."""
    origins: np.ndarray | None
    """Each series' zero, as an instant."""
    time_dtype: Any
    series: Int[np.ndarray, " row"]
    instants: np.ndarray
    values: Float[np.ndarray, "row channel"]
    below: Bool[np.ndarray, "row channel"]
    inputs: Float[np.ndarray, "row input"]
    """As given: NaN where a row does not set the input."""
    source: Int[np.ndarray, " row"]
    """The position in the table, or -1 for a row of `future`."""

    def take(self, index: np.ndarray) -> "Rows":
        """Some of the rows. `starts` and `ends` only hold if every series keeps one."""
        names = ("series", "instants", "values", "below", "inputs", "source")
        return replace(self, **{name: getattr(self, name)[index] for name in names})

    @cached_property
    def starts(self) -> Int[np.ndarray, " series"]:
        return np.searchsorted(self.series, np.arange(len(self.ids)))

    @cached_property
    def ends(self) -> Int[np.ndarray, " series"]:
        """One past each series' last row."""
        return np.append(self.starts[1:], len(self.series))

    @cached_property
    def measured(self) -> Bool[np.ndarray, " row"]:
        return ~np.isnan(self.values).all(axis=1)

    @cached_property
    def informative(self) -> Bool[np.ndarray, " row"]:
        """Whether a row holds a reading or an input. An empty row is only a question, and must change no answer."""
        return self.measured | ~np.isnan(self.inputs).all(axis=1)

    @cached_property
    def opens_instant(self) -> Bool[np.ndarray, " row"]:
        """Whether a row is the first of its series at its time."""
        return np.append(True, (self.series[1:] != self.series[:-1]) | (self.instants[1:] != self.instants[:-1]))

    def name(self, series: int) -> str:
        label = self.ids[series]
        return "the series" if label is None else f"series {label!r}" if isinstance(label, str) else f"series {label}"

    def when(self, row: int, clock: Clock) -> str:
        time = f"time {clock.write(self.instants[[row]], self.time_dtype)[0]}"
        return time if len(self.ids) == 1 else f"{time} of {self.name(self.series[row])}"


def read_rows(table: pd.DataFrame, roles: Roles, clock: Clock, good: Sequence[str] | None, like: Any = None) -> Rows:
    """A channel without a column is unmeasured. Rows without a time or an id are passed over if they hold nothing."""
    check_table(len(table), len(roles.channels) + len(roles.inputs))
    values, below = _read_channels(table, roles, good)
    inputs = np.empty((len(table), len(roles.inputs)))
    for position, label in enumerate(roles.inputs):
        inputs[:, position], limits = numbers_of(table[label])
        if limits is not None:
            raise InputError(f"{first(table[label], limits)} is a limit, but an input must be known. Give its value.")

    source = np.arange(len(table))
    keys = [times_of(table[roles.time]), *([] if roles.series is None else [table[roles.series]])]
    if any(key.hasnans for key in keys):
        filled = ~(np.isnan(values).all(axis=1) & np.isnan(inputs).all(axis=1))
        for key in keys:
            require_filled(key[filled])
        source = np.flatnonzero(np.all([key.notna() for key in keys], axis=0))
        keys = [key.iloc[source] for key in keys]
    if not len(source):
        raise InputError("The table has no rows.")

    instants, time_dtype = clock.read(keys[0], like)
    series, ids = (np.zeros(len(source), int), pd.Index([None])) if roles.series is None else pd.factorize(keys[1])
    origins = None
    if roles.origin is not None:
        origins = _read_origins(table[roles.origin].iloc[source], series, ids, clock, time_dtype)
    # Replicates are ordered by their values, so that the order of the rows changes nothing.
    order = np.lexsort((np.nansum(values, axis=1)[source], instants, series))
    source = source[order]
    return Rows(
        ids, origins, time_dtype, series[order], instants[order], values[source], below[source], inputs[source], source
    )


def require_filled(key: pd.Series) -> None:
    if key.hasnans:
        raise InputError(
            f"Column {key.name!r} is empty in row {key.isna().idxmax()}, but every row needs its time and series. "
            "Fill the cell or drop the row."
        )


def match_ids(labels: pd.Series | pd.Index, ids: pd.Index) -> Int[np.ndarray, " label"]:
    """Each label's position in `ids`, or -1. One file's 7 is another's "7", but never its "007"."""
    if (labels.dtype.kind in "iuf") != (ids.dtype.kind in "iuf"):
        labels, ids = labels.astype("str"), ids.astype("str") if ids.astype("str").is_unique else ids
    return ids.get_indexer(labels)


def _read_channels(table: pd.DataFrame, roles: Roles, good: Sequence[str] | None) -> tuple[np.ndarray, np.ndarray]:
    values = np.full((len(table), len(roles.channels)), np.nan)
    below = np.zeros(values.shape, bool)
    rejected = {label: flagged(table[label], good) for label in set(roles.quality) if label is not None}
    for position, label in enumerate(roles.channels):
        if label in table.columns:
            flags = roles.quality[position] if roles.quality else None
            # Rejected cells are emptied first, since loggers write anything there.
            column = table[label] if flags is None else table[label].mask(rejected[flags])
            values[:, position], limits = numbers_of(column)
            below[:, position] = False if limits is None else limits
    return values, below


def _read_origins(column: pd.Series, series: np.ndarray, ids: pd.Index, clock: Clock, like: Any) -> np.ndarray:
    given = column.notna().to_numpy()
    instants, owners = clock.read(column[given], like)[0], series[given]
    origins = np.zeros(len(ids), instants.dtype)
    origins[owners] = instants
    faulty = [*owners[origins[owners] != instants], *np.setdiff1d(np.arange(len(ids)), owners)]
    if faulty:
        raise InputError(
            f"Column {column.name!r} is the origin, so it must hold one time for each series, but it holds "
            f"{column[series == faulty[0]].nunique()} for series {ids[faulty[0]]}."
        )
    return origins
