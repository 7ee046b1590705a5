"""Learn a schema from the table that a model is fitted on."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lmos.data.cells import flag_name
from lmos.data.clock import Clock
from lmos.data.codes import find_codes
from lmos.data.durations import number_in, positive
from lmos.data.frames import Label, as_frame, listed, require, with_index_columns
from lmos.data.inference import choose_roles
from lmos.data.inputs import varies
from lmos.data.options import TableOptions, several
from lmos.data.panel import Panel
from lmos.data.roles import Roles
from lmos.data.rows import Rows, read_rows
from lmos.data.scaling import Angle, Linear, Positive, Scaling, Standard
from lmos.data.schema import Schema, without_codes
from lmos.errors import InputError

logger = logging.getLogger("lmos")


def learn_schema(data: Any, options: TableOptions) -> tuple[Schema, Panel]:
    """The schema of a table, and the table's series under it."""
    frame = as_frame(data)
    if not frame.notna().to_numpy().any():
        raise InputError("The table is empty. Expected rows with a time and at least one measured value.")
    table = with_index_columns(frame)
    roles = choose_roles(frame, options)
    clock = Clock.of(table[roles.time], options.time_unit)
    if options.good is not None and not roles.quality:
        raise InputError("`good` names the flags of a quality column, but no column is named with `quality`.")
    good = None if options.good is None else tuple(map(flag_name, several(options.good)))
    rows = read_rows(table, roles, clock, good)

    codes = tuple(find_codes(np.hstack([rows.values, rows.inputs]), _named_codes(options.missing, roles)))
    rows = without_codes(rows, roles, codes)
    empty = np.isnan(np.hstack([rows.values, rows.inputs])).all(axis=0)
    if lacking := [label for label, none in zip((*roles.channels, *roles.inputs), empty, strict=True) if none]:
        kept = [label for label in roles.channels if label not in lacking]
        if options.channels is None and kept and len(kept) + len(lacking) == len(roles.channels):
            return learn_schema(frame, replace(options, channels=kept))
        raise InputError(f"Column {listed(lacking)} holds no usable value. Leave it out, or add its readings.")
    times = rows.instants[rows.measured]
    if times.min() == times.max():
        raise InputError(f"All readings have the same {roles.time!r}. A fit needs readings at two times at least.")

    schema = Schema(
        roles,
        _relate(clock, rows),
        good,
        codes,
        channels=_scalings(rows, roles, options),
        inputs=tuple(
            (Standard.of_impulses if position in roles.impulses else Standard.learn)(_given(column))
            for position, column in enumerate(rows.inputs.T)
        ),
        static=tuple(len(rows.ids) > 1 and not column.any() for column in varies(rows).T),
        replicates=not rows.opens_instant.all(),
    )
    return schema, schema.encode(table, roles, rows)


def _given(column: np.ndarray) -> np.ndarray:
    """Sorted, so that not even the last bit of a mean depends on the order of the rows."""
    return np.sort(column[~np.isnan(column)])


def _named_codes(missing: Any, roles: Roles) -> list[list[float] | None]:
    """The user's codes for each channel and input, or None where they are to be found. A dose is never guessed at."""
    labels = (*roles.channels, *roles.inputs)
    named: dict[Label, Any] = {roles.inputs[position]: [] for position in roles.impulses}
    if isinstance(missing, Mapping):
        named |= {require(name, labels, "`missing`", "The channels and inputs"): code for name, code in missing.items()}
    elif missing is not None:
        named = dict.fromkeys(labels, [] if missing is False else missing)
    try:
        return [[float(code) for code in several(named[label])] if label in named else None for label in labels]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"`missing` must list numbers such as [-200], or be [] for none, but got {missing!r}."
        ) from error


def _scalings(rows: Rows, roles: Roles, options: TableOptions) -> tuple[Scaling, ...]:
    given = options.angles if isinstance(options.angles, Mapping) else dict.fromkeys(several(options.angles))
    periods = {require(name, roles.channels, "`angles`", "The channels"): period for name, period in given.items()}
    positives = [require(name, roles.channels, "`positive`", "The channels") for name in several(options.positive)]
    if both := [label for label in positives if label in periods]:
        raise InputError(f"Column {listed(both)} is in both `angles` and `positive`. An angle wraps, so choose one.")

    def learn(label: Label, values: np.ndarray) -> Scaling:
        if label not in periods:
            return (Positive if label in positives else Linear).learn(values)
        if (period := periods[label]) is not None:
            return Angle.learn(values, positive(number_in(period), period, "angles", "a full turn such as 360"))
        angle = Angle.learn(values, None)
        logger.info("%r wraps at %.6g. To change that, give `angles` its period.", label, angle.period)
        return angle

    return tuple(learn(label, _given(column)) for label, column in zip(roles.channels, rows.values.T, strict=True))


def _relate(clock: Clock, rows: Rows) -> Clock:
    """Fill in what the clock says about the series together: their usual step, and whether they share a zero."""
    rows = rows.take(rows.informative)
    same_series = np.diff(rows.series) == 0
    gaps = clock.elapsed(rows.instants[1:], rows.instants[:-1])[rows.opens_instant[1:] & same_series]
    if not len(gaps):
        times = np.unique(rows.instants)
        gaps = clock.elapsed(times[1:], times[:-1])
    step = np.quantile(gaps, 0.5, method="lower")
    regular = np.isclose(gaps, step, rtol=1e-6, atol=0).mean() >= 0.25 and len(gaps) > 4
    clock = replace(clock, step=float(f"{step:.10g}" if regular else f"{step:.3g}"))
    if rows.origins is not None:
        return replace(clock, kind="shared")
    if clock.dated:
        return replace(clock, kind="calendar")
    if _overlap(rows.instants[np.append(True, ~same_series)], rows.instants[np.append(~same_series, True)]):
        return replace(clock, kind="shared", zero=rows.instants.min().item())
    return clock


def _overlap(firsts: np.ndarray, lasts: np.ndarray) -> bool:
    """Whether at least half of the spans overlap another. Consecutive pieces of one record only touch."""
    order = np.lexsort((lasts, firsts))
    firsts, lasts = firsts[order], lasts[order]
    meets_earlier = (firsts[1:] < np.maximum.accumulate(lasts)[:-1]) | (firsts[1:] == firsts[:-1])
    return bool(2 * (np.append(meets_earlier, False) | np.append(False, meets_earlier)).sum() >= len(firsts))
