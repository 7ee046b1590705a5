"""The times that a user asks about: listed, spread over each series, or ahead of it."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from lmos.data.cells import times_of
from lmos.data.clock import Clock
from lmos.data.frames import as_frame, find, is_table, listed, require, with_index_columns
from lmos.data.inputs import require_future
from lmos.data.limits import check_result
from lmos.data.panel import Panel
from lmos.data.roles import looks_like_ids
from lmos.data.rows import match_ids, require_filled
from lmos.errors import InputError

logger = logging.getLogger("lmos")

_SLACK = 1e-6
"""In steps: how far rounding may move a time."""


@dataclass(frozen=True)
class Targets:
    series: Int[np.ndarray, " query"]
    """Positions in the panel."""
    instants: np.ndarray
    keys: pd.DataFrame
    """The same as the user reads them: the result's series and time columns."""


def at_times(panel: Panel, at: Any) -> Targets:
    """A table of series and times, row for row, or some times for every series."""
    roles, rows = panel.roles, panel.rows
    column, labels = _columns_of(at, panel)
    check_result(len(column) * (len(rows.ids) if labels is None else 1), len(roles.channels))
    times = times_of(column) if len(column) else column
    require_filled(times)
    instants, dtype = panel.clock.read(times, rows.time_dtype)
    shown = pd.Index(times) if times.dtype.kind != "M" else panel.clock.write(instants, dtype)

    if labels is None:
        series, which = np.divmod(np.arange(len(rows.ids) * len(times)), max(len(times), 1))
        return Targets(series, instants[which], keys_of(panel, rows.ids[series], shown[which]))
    series = match_ids(labels, rows.ids)
    if (series < 0).any():
        raise InputError(
            f"`at` asks about the series {listed(labels[series < 0].unique())}, but the data holds only "
            f"{listed(rows.ids)}. Give every series at least one row in the data."
        )
    return Targets(series, instants, keys_of(panel, pd.Index(labels), shown))


def _columns_of(at: Any, panel: Panel) -> tuple[pd.Series, pd.Series | None]:
    """The times in `at`, and their series if it names them."""
    if not is_table(at):
        try:
            return pd.Series(at if np.ndim(at) else [at], name="at"), None
        except (TypeError, ValueError) as error:
            raise InputError(f"`at` must be a sequence of times, or a table of series and times: {error}.") from error
    roles, table = panel.roles, with_index_columns(as_frame(at, "at"))
    times = table[require(roles.time, table.columns, "the time", "The columns of `at`")]
    if ignored := [name for name in roles.inputs if find(name, table.columns) is not None]:
        logger.warning("`at` gives times only. The inputs %s come from the data and `future`.", listed(ignored))
    if roles.series is None:
        return times, None
    if find(roles.series, table.columns) is None and not any(looks_like_ids(column) for _, column in table.items()):
        return times, None
    return times, table[require(roles.series, table.columns, "the series", "The columns of `at`")]


def at_rows(panel: Panel) -> Targets:
    """The table's own rows, in its order."""
    order = np.argsort(panel.rows.source, kind="stable")
    order = order[panel.rows.source[order] >= 0]
    return _targets(panel, panel.rows.series[order], panel.rows.instants[order])


def across(panel: Panel, every: Any) -> Targets:
    """Even steps from each series' first row to its last."""
    rows, step = panel.rows, panel.clock.length(every, "every")
    firsts = rows.instants[rows.starts]
    counts = np.floor(panel.clock.elapsed(rows.instants[rows.ends - 1], firsts) / step + _SLACK) + 1
    return _grid(panel, firsts, counts, step, skip=0)


def ahead(panel: Panel, horizon: Any, every: Any) -> Targets:
    """Even steps after each series' last measurement, up to `horizon` after it. Without one, after its first row."""
    rows = panel.rows
    last = np.maximum.reduceat(np.where(rows.measured, np.arange(len(rows.series)), 0), rows.starts)
    starts = rows.instants[np.maximum(last, rows.starts)]
    found = following(panel, starts, horizon, every)
    require_future(rows, panel.roles, starts)
    return found


def following(panel: Panel, starts: np.ndarray, horizon: Any, every: Any) -> Targets:
    """Even steps after an instant of each series, up to `horizon` after it."""
    step, count = steps_in(panel.clock, horizon, every)
    return _grid(panel, starts, np.full(len(starts), count), step, skip=1)


def steps_in(clock: Clock, horizon: Any, every: Any, usual_count: int | None = None) -> tuple[float, float]:
    """The length of a step, and how many fit in the horizon. With a `usual_count`, the horizon may be left out."""
    span = np.inf if horizon is None and usual_count else clock.length(horizon, "horizon")
    step = min(clock.step, span) if every is None else clock.length(every, "every")
    count = usual_count if usual_count and horizon is None else np.floor(span / step + _SLACK)
    if count < 1:
        raise InputError(f"`every` is {every}, which is longer than the `horizon` of {horizon}. Shorten it.")
    return step, count


def _grid(panel: Panel, starts: np.ndarray, counts: np.ndarray, step: float, *, skip: int) -> Targets:
    check_result(counts.sum(), len(panel.roles.channels))
    counts = counts.astype(int)
    series = np.repeat(np.arange(len(starts)), counts)
    steps = np.arange(len(series)) - (np.cumsum(counts) - counts)[series] + skip
    instants = panel.clock.advance(starts[series], steps, step)
    if instants.dtype.kind == panel.rows.instants.dtype.kind == "f":
        instants = _snap(panel, series, instants, step)
    return _targets(panel, series, instants)


def _snap(panel: Panel, series: np.ndarray, instants: np.ndarray, step: float) -> np.ndarray:
    """Move a step that misses a row by rounding alone onto it, or it could fall just before that row's input."""
    rows = panel.rows
    # Complex numbers sort by their real part first, which makes one search serve all series.
    known, wanted = rows.series + 1j * rows.instants, series + 1j * instants
    after = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
    for row in (np.maximum(after - 1, 0), after):
        near = (rows.series[row] == series) & (
            np.abs(panel.clock.elapsed(rows.instants[row], instants)) < _SLACK * step
        )
        instants = np.where(near, rows.instants[row], instants)
    return instants


def _targets(panel: Panel, series: np.ndarray, instants: np.ndarray) -> Targets:
    times = panel.clock.write(instants, panel.rows.time_dtype)
    return Targets(series, instants, keys_of(panel, panel.rows.ids[series], times))


def keys_of(panel: Panel, ids: pd.Index, times: pd.Index) -> pd.DataFrame:
    """A result's series and time columns."""
    roles = panel.roles
    return pd.DataFrame({roles.time: times} if roles.series is None else {roles.series: ids, roles.time: times})
