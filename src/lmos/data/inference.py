"""The roles of a table's columns: as the user names them, and inferred where the table leaves no doubt."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype, is_numeric_dtype, is_scalar

from lmos.data.cells import holds_dates, holds_durations, holds_numbers, times_of
from lmos.data.durations import unit_named
from lmos.data.files.names import TIME_WORDS, words
from lmos.data.frames import Label, listed, require, with_index_columns
from lmos.data.options import TableOptions, several
from lmos.data.roles import Roles, looks_like_ids
from lmos.errors import InputError

_COUNTER_WORDS = {"index", "record", "row", "seq", "sequence", "unnamed"}
_REMARK_WORDS = {"comment", "comments", "flag", "note", "notes", "quality", "remark", "remarks", "status"}
_RESULT_NAME = re.compile(r".*-((lo|hi)-[\d.]+|filled)")


def choose_roles(frame: pd.DataFrame, options: TableOptions) -> Roles:
    table = with_index_columns(frame)
    labels = list(table.columns)

    def named(names: object, role: str) -> list[Label]:
        return [require(name, labels, f"`{role}`") for name in several(names)]

    def single(name: object, role: str) -> Label | None:
        if len(found := named(name, role)) > 1:
            raise InputError(f"`{role}` takes one column, but got {listed(found)}. Join them into one.")
        return found[0] if found else None

    time, origin = single(options.time, "time"), single(options.origin, "origin")
    series = None if options.series is False else single(options.series, "series")
    channels, impulses = named(options.channels, "channels"), named(options.impulses, "impulses")
    inputs = named(options.inputs, "inputs")
    inputs += [label for label in impulses if label not in inputs]
    flags = named(options.quality.values() if isinstance(options.quality, Mapping) else options.quality, "quality")

    taken = {time, origin, series, *channels, *inputs, *flags}
    free = [label for label in labels if label not in taken and _holds_plain_values(table[label])]
    if time is None:
        time = _infer_time(table, free)
        free.remove(time)
    if options.series is None and (series := _infer_series(table, free, time, channels)) is not None:
        free.remove(series)
    if options.channels is None:
        channels = [label for label in free if label in frame.columns and _is_channel(table[label])]
        channels = [label for label in channels if not _numbers_rows(table[label])] or channels
    if not channels:
        raise InputError(
            f"The table has no channel: expected a column of numbers besides the time, but got {listed(labels)}. "
            "Name the measured columns with `channels`."
        )

    if isinstance(options.quality, Mapping):
        flagged = [require(name, channels, "`quality`", "The channels") for name in options.quality]
        quality = tuple(map(dict(zip(flagged, flags, strict=True)).get, channels))
    else:
        quality = (single(options.quality, "quality"),) * len(channels) if flags else ()
    used = taken | {time, series, *channels}
    return Roles(
        time,
        series,
        tuple(channels),
        tuple(inputs),
        impulses=tuple(map(inputs.index, impulses)),
        origin=origin,
        quality=quality,
        ignored=tuple(label for label in labels if label not in used),
    )


def _holds_plain_values(column: pd.Series) -> bool:
    """Whether a column is neither empty nor made of lists, records or bytes."""
    some = column.dropna().iloc[:20]
    return len(some) > 0 and all(is_scalar(cell) and not isinstance(cell, bytes) for cell in some)


def _infer_time(table: pd.DataFrame, free: list[Label]) -> Label:
    dated = [label for label in free if holds_dates(table[label])]
    candidates = [
        label
        for label in free
        if label in dated or holds_durations(table[label]) or (_names_a_time(label) and holds_numbers(table[label]))
    ]
    # Beside any other candidate, a capital T is a temperature.
    candidates = [
        label for label in candidates if label in dated or not re.match(r"T(\W|_|$)", str(label))
    ] or candidates
    if len(candidates) > 1:  # An hour, a day or a start date merely follows from the time stamp.
        finest = [label for label in dated if all(_determines(table, label, other) for other in candidates)]
        candidates = [label for label in finest if _names_a_time(label)] or finest or candidates
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise InputError(f"The time could be any of {listed(candidates)}. Name it with `time`.")
    candidates = [label for label in free if is_numeric_dtype(table[label])] or list(table.columns)
    raise InputError(
        "No time column was found: none holds dates or has a name such as 't' or 'time'. "
        f"The candidates are {listed(candidates)}. Name one with `time`."
    )


def _names_a_time(label: Label) -> bool:
    """Whether a name is a word for time, perhaps with its unit: `t`, `Time (s)` and `days`, but not `cycle_time`."""
    parts = words(label)
    stems = [word for word in parts if word in TIME_WORDS or word in ("times", "days", "hours", "minutes", "seconds")]
    return bool(stems) and all(word in stems or word in ("stamp", "unix") or unit_named(word) for word in parts)


def _determines(table: pd.DataFrame, label: Label, other: Label) -> bool:
    return label == other or bool(table[other].groupby(table[label]).nunique().max() <= 1)


def _infer_series(table: pd.DataFrame, free: list[Label], time: Label, channels: list[Label]) -> Label | None:
    named = [label for label in free if looks_like_ids(table[label])]
    groups = {
        label: pd.factorize(table[label], use_na_sentinel=False)[0]
        for label in free
        if label in named or _could_be_labels(table[label])
    }
    groups = {label: group for label, group in groups.items() if group.max() + 1 < len(table)}  # Not row numbers.
    splitting = {label: group for label, group in groups.items() if group.max() > 0}
    candidates, certain = [label for label in splitting if label in named], True
    if splitting and not candidates:
        measured = table[channels or [label for label in free if label not in groups]].select_dtypes("number")
        candidates, certain = _untangling(table, splitting, times_of(table[time]), measured.iloc[:, :8])
    if not candidates:
        return next((label for label in groups if label in named), None)
    if certain and all(np.array_equal(groups[candidates[0]], groups[label]) for label in candidates):
        return candidates[0]
    raise InputError(
        f"The rows seem to be several series, told apart by {listed(candidates)}. Name that column with `series`, "
        "or pass `series=False` (`--series none`) if they are one series."
    )


def _untangling(
    table: pd.DataFrame, groups: dict[Label, np.ndarray], times: pd.Series, measured: pd.DataFrame
) -> tuple[list[Label], bool]:
    """The columns under which the rows make more sense as several series, and whether that is beyond doubt."""
    ticks, moments = pd.factorize(times, sort=True, use_na_sentinel=False)
    few = [label for label, group in groups.items() if 2 * (group.max() + 1) <= len(table)]
    text = [label for label in few if not is_numeric_dtype(table[label])]
    if restarting := [label for label in few if _restarts(groups[label], ticks)]:
        return restarting, restarting[0] in text  # Whole numbers may be readings.
    if 5 * len(moments) <= 4 * len(ticks):
        return text, False  # Many repeated times are replicates only if no label could tell them apart.
    gaps = pd.Series(moments).diff().dropna()
    if len(moments) == len(ticks) and ((gaps - gaps.median()).abs() <= gaps.median() / 10).mean() > 0.9:
        return [], False  # One logger's steady beat: a label here is a state, such as on or off.
    readings = measured.to_numpy(float, na_value=np.nan)
    return [label for label in text if _smooths(groups[label], ticks, readings)], False


def _could_be_labels(column: pd.Series) -> bool:
    if _REMARK_WORDS.intersection(words(column.name)) or column.count() < 0.95 * len(column):
        return False
    if is_numeric_dtype(column):
        return is_integer_dtype(column)
    return not (holds_dates(column) or holds_durations(column))


def _restarts(group: np.ndarray, ticks: np.ndarray) -> bool:
    """Whether each group passes through the times on its own: stacked in blocks, or each once at every time."""
    count, moments = group.max() + 1, ticks.max() + 1
    seams, backwards = np.flatnonzero(np.diff(group)), np.flatnonzero(np.diff(ticks) < 0)
    if len(seams) + 1 == count and 2 * len(backwards) >= len(seams) and np.isin(backwards, seams).all():
        return True
    crowded = len(ticks) - moments >= 4 and count <= 2 * np.bincount(ticks).max()
    return bool(crowded and len(pd.unique(group * moments + ticks)) == len(ticks))


def _smooths(group: np.ndarray, ticks: np.ndarray, readings: np.ndarray) -> bool:
    """Whether some channel runs much more smoothly within the groups than without them, or within random ones."""

    def roughness(labels: np.ndarray) -> np.ndarray:
        order = np.lexsort((ticks, labels))
        return np.array([_roughness(values[order], labels[order]) for values in readings.T])

    by_chance = np.minimum(roughness(0 * group), roughness(np.random.default_rng(0).permutation(group)))
    return bool((roughness(group) < 0.6 * by_chance).any())


def _roughness(values: np.ndarray, group: np.ndarray) -> float:
    """The mean step from one reading to the next of its group, or NaN where there are too few to tell."""
    seen = np.isfinite(values)
    steps = np.abs(np.diff(values[seen]))[np.diff(group[seen]) == 0]
    return float(steps.mean()) if len(steps) >= 10 else np.nan


def _is_channel(column: pd.Series) -> bool:
    passed_over = _RESULT_NAME.fullmatch(str(column.name)) or looks_like_ids(column) or _counts_rows(column)
    return not passed_over and holds_numbers(column)


def _counts_rows(column: pd.Series) -> bool:
    named = is_integer_dtype(column) and bool(_COUNTER_WORDS.intersection(words(column.name)))
    return named and (column.is_unique or (column.diff() == 1).mean() > 0.9)


def _numbers_rows(column: pd.Series) -> bool:
    """Whether a long column reads 0, 1, 2 and so on to its end, as an oscilloscope's sample number does."""
    return len(column) >= 500 and is_integer_dtype(column) and np.array_equal(column.dropna(), np.arange(len(column)))
