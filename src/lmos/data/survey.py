"""What a fit would make of a table, for a person to look over."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lmos.data.codes import bulk
from lmos.data.durations import SECONDS
from lmos.data.frames import Label, as_frame, listed, with_index_columns
from lmos.data.learning import learn_schema
from lmos.data.options import TableOptions
from lmos.data.panel import Panel
from lmos.data.rows import read_rows
from lmos.data.scaling import Angle

_LONG_GAP = 10
"""In usual steps."""


@dataclass(frozen=True)
class Survey:
    facts: dict[str, str]
    """The roles, the clock, the series and the gaps, by topic."""
    columns: pd.DataFrame
    """For each channel and input: how many values it has, and their range."""
    remarks: list[str]
    """Suspicious values, a sentence for each kind and column."""


def survey(data: Any, options: TableOptions) -> Survey:
    schema, panel = learn_schema(data, options)
    roles, rows, clock = panel.roles, panel.rows, panel.clock
    labels = [*roles.channels, *roles.inputs]
    values = pd.DataFrame(np.hstack([rows.values, rows.inputs]), columns=labels)
    table = with_index_columns(as_frame(data))
    raw = read_rows(table, roles, clock, schema.good)

    lengths = rows.ends - rows.starts
    first, last = clock.write(np.array([rows.instants.min(), rows.instants.max()]), rows.time_dtype)
    facts = roles.describe() | {
        "clock": clock.describe(),
        "span": f"{first} to {last}",
        "rows": f"{len(rows.series):,}, of which {np.sum(~rows.opens_instant):,} repeat a time in their series",
        "gaps": _gaps(panel),
    }
    if roles.series is not None:
        facts["series"] += f": {len(lengths):,} of {lengths.min():,} to {lengths.max():,} rows ({listed(rows.ids, 5)})"
    columns = pd.DataFrame(
        {
            "values": values.count(),
            "missing": values.isna().mean().map("{:.0%}".format),
            "min": values.min(),
            "median": values.median(),
            "max": values.max(),
        }
    )
    remarks = []
    if not clock.in_seconds and (unit := _epoch_unit(rows.instants.min())):
        remarks.append(f"{roles.time!r}: if these are epoch times, `time_unit` {unit!r} makes them dates.")
    for position, (label, given) in enumerate(zip(labels, np.hstack([raw.values, raw.inputs]).T, strict=True)):
        codes = pd.Series(given).value_counts().drop(values[label].dropna().unique()).items()
        remarks += [f"{label!r}: {code:.10g} is taken to mean missing, in {count:,} rows." for code, count in codes]
        if position < len(roles.channels):
            remarks += _oddities(label, position, panel, table)
    return Survey(facts, columns, remarks)


def _epoch_unit(number: float) -> str | None:
    """The unit in which `number` is a date from 2001 to 2064."""
    return next((unit for unit in ("s", "ms", "us", "ns") if 1e9 < number * SECONDS[unit] < 3e9), None)


def _gaps(panel: Panel) -> str:
    rows, clock = panel.rows.take(panel.rows.measured), panel.clock
    gaps = np.where(np.diff(rows.series) == 0, clock.elapsed(rows.instants[1:], rows.instants[:-1]), 0)
    if not (count := np.sum(gaps > _LONG_GAP * clock.step)):
        return f"none longer than {_LONG_GAP} steps"
    longest = f"{clock.spell(gaps.max())}, after {rows.when(int(gaps.argmax()), clock)}"
    return f"{count:,} longer than {_LONG_GAP} steps; the longest is {longest}"


def _oddities(label: Label, position: int, panel: Panel, table: pd.DataFrame) -> Iterator[str]:
    rows, column = panel.rows, panel.rows.values[:, position]
    readings = column[~np.isnan(column)]
    if count := rows.below[:, position].sum():
        yield f"{label!r}: {count:,} cells give a detection limit, and count as readings below it."
    if readings.min() == readings.max():
        yield f"{label!r}: every reading is {readings[0]:.10g}."
        return
    low, high = bulk(np.unique(readings))
    if len(strays := np.flatnonzero((column < low) | (column > high))):
        first = f"{column[strays[0]]:.10g} in row {table.index[rows.source[strays[0]]]}"
        yield f"{label!r}: {len(strays):,} far outside {low:.6g} to {high:.6g} and kept, such as {first}."
    scaling = panel.scalings[position]
    if isinstance(scaling, Angle):
        yield f"{label!r}: wraps at {scaling.period:.6g}."
    elif 340 < high - low <= 360 and np.abs(np.diff(readings)).max() > 300:
        yield f"{label!r}: jumps by about 360. If it is an angle, name it with `angles`."
