"""Inputs: what is in force at each row, and the rows that `future` adds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from lmos.data.clock import Clock
from lmos.data.frames import find, listed, require
from lmos.data.roles import Roles
from lmos.data.rows import Rows, match_ids, read_rows
from lmos.errors import InputError


def in_force(rows: Rows, roles: Roles, clock: Clock, static: Sequence[bool]) -> Float[np.ndarray, "row input"]:
    """Each input's value from each row on. NaN until a series first sets it, unless it is static.

    Rows at one instant share their inputs, and an impulse acts on the first of them alone.
    """
    if not roles.inputs:
        return rows.inputs
    impulse = np.isin(np.arange(len(roles.inputs)), roles.impulses)
    given = np.where(impulse & (rows.inputs == 0), np.nan, rows.inputs)
    firsts = np.flatnonzero(rows.opens_instant)
    # `future` overrules the table at an instant that they share, as a plan that starts now must.
    past, planned = (
        _agreed(np.where(part[:, None], given, np.nan), firsts, rows, roles, clock)
        for part in (rows.source >= 0, rows.source < 0)
    )
    settled = np.where(np.isnan(planned), past, planned)

    by_series = pd.DataFrame(settled).groupby(rows.series[firsts])
    held = by_series.ffill().to_numpy()
    if np.isnan(held).any():
        first_values = by_series.first().to_numpy()
        if (never := np.isnan(first_values) & ~impulse).any():
            series, column = np.argwhere(never)[0]
            raise InputError(
                f"Input {roles.inputs[column]!r} has no value in {rows.name(series)}. Give it one in the first row."
            )
        covariates = np.where(np.array(static) & ~varies(rows), first_values, np.nan)
        held = np.where(np.isnan(held), covariates[rows.series[firsts]], held)
    instant = np.cumsum(rows.opens_instant) - 1
    kicks = np.nan_to_num(settled)[instant] * rows.opens_instant[:, None]
    return np.where(impulse, kicks, held[instant])


def _agreed(given: np.ndarray, firsts: np.ndarray, rows: Rows, roles: Roles, clock: Clock) -> np.ndarray:
    low, high = np.fmin.reduceat(given, firsts), np.fmax.reduceat(given, firsts)
    if (low < high).any():
        instant, column = np.argwhere(low < high)[0]
        raise InputError(
            f"Input {roles.inputs[column]!r} is both {low[instant, column]} and {high[instant, column]} at "
            f"{rows.when(firsts[instant], clock)}. Keep one value, or name the column that tells the rows apart "
            "with `series`."
        )
    return low


def varies(rows: Rows) -> Bool[np.ndarray, "series input"]:
    return np.fmin.reduceat(rows.inputs, rows.starts) < np.fmax.reduceat(rows.inputs, rows.starts)


def require_future(rows: Rows, roles: Roles, last_measured: np.ndarray) -> None:
    """Refuse to forecast a series whose inputs vary and are not given beyond the instant of its last measurement."""
    cutoff = last_measured[rows.series]
    ahead = np.where(rows.source < 0, rows.instants >= cutoff, rows.instants > cutoff)
    ahead |= ~np.logical_or.reduceat(rows.measured, rows.starts)[rows.series]
    unknown = varies(rows) & ~np.logical_or.reduceat(ahead[:, None] & ~np.isnan(rows.inputs), rows.starts)
    unknown[:, list(roles.impulses)] = False
    if unknown.any():
        series = unknown.any(axis=1).argmax()
        names = [label for label, lacking in zip(roles.inputs, unknown[series], strict=True) if lacking]
        raise InputError(
            f"The inputs {listed(names)} vary in {rows.name(series)}, and the forecast depends on their future. "
            "Give their coming values with `future`: one row is enough, since its last row holds."
        )


def with_future(rows: Rows, future: pd.DataFrame, roles: Roles, clock: Clock) -> Rows:
    """Append the inputs in `future`, and nothing else from it. Without a series column they apply to every series."""
    if not roles.inputs:
        raise InputError("`future` gives the coming inputs, but the model has none. Fit with `inputs`, or drop it.")
    labels = list(future.columns)
    given = {at: label for at, name in enumerate(roles.inputs) if (label := find(name, labels)) is not None}
    if not given:
        raise InputError(f"`future` must hold some of the inputs {listed(roles.inputs)}, but has {listed(labels)}.")
    if future.empty:
        return rows
    own = Roles(
        time=require(roles.time, labels, "the time", "The columns of `future`"),
        series=None if roles.series is None else find(roles.series, labels),
        channels=(),
        inputs=tuple(given.values()),
    )
    plan = read_rows(future, own, clock, None, rows.time_dtype)
    if own.series is None:
        series = np.repeat(np.arange(len(rows.ids)), len(plan.series))
        plan = plan.take(np.tile(np.arange(len(plan.series)), len(rows.ids)))
    else:
        owners = match_ids(plan.ids, rows.ids)
        if (owners < 0).any():
            raise InputError(
                f"`future` has rows for the series {listed(plan.ids[owners < 0])}, which the data lacks. "
                "To simulate a new series, put its rows of inputs in the data."
            )
        series = owners[plan.series]

    inputs = np.full((len(series), len(roles.inputs)), np.nan)
    inputs[:, list(given)] = plan.inputs
    padding = ((0, len(series)), (0, 0))
    joined = replace(
        rows,
        series=np.concatenate([rows.series, series]),
        instants=np.concatenate([rows.instants, plan.instants]),
        values=np.pad(rows.values, padding, constant_values=np.nan),
        below=np.pad(rows.below, padding),
        inputs=np.concatenate([rows.inputs, inputs]),
        source=np.pad(rows.source, padding[0], constant_values=-1),
    )
    return joined.take(np.lexsort((joined.instants, joined.series)))
