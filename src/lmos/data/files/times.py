"""A table's time columns: found, joined where date and time come apart, and parsed."""

import logging
from collections.abc import Hashable

import numpy as np
import pandas as pd

from lmos.data.files.cells import all_digits, as_readings, first, is_text, matches, mostly, sample
from lmos.data.files.dates import CLOCK, STAMP, to_dates, to_seconds
from lmos.data.files.days import DAY
from lmos.data.files.names import names_label, names_time, unused, words
from lmos.data.files.options import Options
from lmos.data.files.zones import localized
from lmos.errors import InputError

log = logging.getLogger("lmos")

_MIDNIGHT = r"[T ]0?0:00(?::00(?:\.0+)?)?"
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_DAY_SECONDS = 86_400

Samples = dict[Hashable, pd.Series]


def with_times(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Turn the columns that hold times into time stamps, or into seconds where they have no date."""
    samples = {name: sample(column) for name, column in table.items() if _may_hold_times(column, options)}
    samples = {name: some for name, some in samples.items() if _has_time_name(name) or not all_digits(some)}
    joined = _join_date_and_clock(_join_calendar(table, samples), samples).copy(deep=False)
    series = _series(joined, samples)
    for name, column in joined.items():
        if column.dtype.kind == "M" and column.dt.tz is None:
            joined[name] = localized(column, options.timezone, series)
        elif column.dtype.kind == "M" and options.timezone:
            joined[name] = column.dt.tz_convert(options.timezone)
        elif is_text(column) and (name in samples or name not in table) and not _is_code(column, joined):
            dates = to_dates(column, date_order=options.date_order, timezone=options.timezone, series=series)
            if dates is not None:
                joined[name] = dates
            elif (seconds := to_seconds(column)) is not None:
                log.info("Column %r has times without a date; read them as seconds.", name)
                joined[name] = _past_midnight(seconds, series)
    return joined


def _may_hold_times(column: pd.Series, options: Options) -> bool:
    if column.name in options.text or names_label(column.name):
        return False
    return is_text(column) or column.dtype.kind in "Mm" or _has_time_name(column.name)


def _has_time_name(name: Hashable) -> bool:
    return names_time(name) or "".join(words(name)) in (*_CALENDAR, "hr")


def _is_code(column: pd.Series, table: pd.DataFrame) -> bool:
    """A version `1.2.10`, a dilution `1:10` or a batch `2024-01` is a time only if nothing else claims to be."""
    if names_time(column.name) or not any(map(names_time, table)):
        return False
    return bool(matches(sample(column), r"\d\d?\.\d\d?\.\d\d|\d+:\d+|\d{4}-\d\d").all())


def _series(table: pd.DataFrame, samples: Samples) -> np.ndarray:
    """A number for each row's series or tag, as far as the labels that repeat can tell."""
    labels = [name for name in table if names_label(name) or (name in samples and _is_category(samples[name]))]
    keys = [table[name].astype("str").factorize()[0] for name in labels]
    rows = pd.Series(np.zeros(len(table), dtype=int))
    return (rows.groupby(keys).ngroup() if keys else rows).to_numpy()


def _is_category(some: pd.Series) -> bool:
    if {"quality", "status", "flag", "note", "notes", "comment"} & set(words(some.name)):
        return False
    return 2 * some.nunique() <= len(some) and mostly(some, r".*\pL.*") and not mostly(some, f"{STAMP}|[-+.,\\de]+")


def _join_calendar(table: pd.DataFrame, samples: Samples) -> pd.DataFrame:
    """Join columns named year, month, day and so on into one named `time`."""
    by_word = {"".join(words(name)): name for name in samples}
    parts: list[Hashable] = []
    for word in _CALENDAR:
        if word not in by_word or not matches(samples[by_word[word]], r"\d{1,4}(\.\d+)?").all():
            break
        parts.append(by_word[word])
    if len(parts) < 3 or any(mostly(some, STAMP) for some in samples.values()):
        return table
    fields = [_digits(table[name]) for name in parts]
    stamps = fields[0]
    for mark, field in zip("-- ::", fields[1:], strict=False):
        stamps = stamps + mark + field
    name = unused("time", table)
    log.info("Joined columns %s into %r.", ", ".join(map(repr, parts)), name)
    table = table.drop(columns=parts)
    table.insert(0, name, stamps)
    return table


def _join_date_and_clock(table: pd.DataFrame, samples: Samples) -> pd.DataFrame:
    """Add each column of times of day to the nearest column of dates, which keeps its name."""
    samples = {name: some for name, some in samples.items() if name in table}
    place = {name: position for position, name in enumerate(table)}
    clocks = [name for name, some in samples.items() if _is_clock(some)]
    for date in [name for name, some in samples.items() if name not in clocks and _is_day(some)]:
        if not clocks:
            break
        clock = min(clocks, key=lambda name: abs(place[name] - place[date] - 0.5))
        if _is_code(table[date], table) and _is_code(table[clock], table):
            continue
        clocks.remove(clock)
        days = as_readings(table[date]).str.replace(f"{_MIDNIGHT}$", "", regex=True)
        hours = as_readings(table[clock]) if mostly(samples[clock], ".*:.*|.*m") else _digits(table[clock])
        hours = hours.str.replace(r"^0 days |^(\d\d?)(\d\d)$", r"\1:\2", regex=True).str.removeprefix(":")
        hours = hours.mask(matches(hours, r"\d\d?"), hours + ":00")
        if (undated := days.isna() & hours.notna()).any():
            days = _carried_down(days, hours, undated)
        if (unclocked := days.notna() & hours.isna()).any():
            raise InputError(f"{first(days, unclocked)} has no time of day in column {clock!r}. Fill it in.")
        log.info("Joined columns %r and %r into %r.", date, clock, date)
        table = table.drop(columns=clock)
        table[date] = days + " " + hours
    return table


def _carried_down(days: pd.Series, hours: pd.Series, undated: pd.Series) -> pd.Series:
    """People type a date once and leave it out below. That is plain as long as the clock runs on."""
    seconds = to_seconds(hours)
    unplaced = undated if seconds is None else undated & ~((seconds.diff() >= 0) & days.ffill().notna())
    if unplaced.any():
        raise InputError(f"{first(hours, unplaced)} has no date in column {days.name!r}. Fill it in.")
    return days.ffill().where(days.notna() | undated)


def _is_day(some: pd.Series) -> bool:
    packed = r"|(?:19|20)\d{6}" if names_time(some.name) else ""
    return mostly(some, f"(?:{DAY}{packed})(?:{_MIDNIGHT})?") and not matches(some, r".*[T ]\d\d?:.*[1-9].*").any()


def _is_clock(some: pd.Series) -> bool:
    name = set(words(some.name))
    if name & {"elapsed", "duration", "runtime", "uptime", "sunrise", "sunset"}:
        return False
    if mostly(some, r".*\d:\d.*|.*[ap]m"):
        return mostly(some, f"(?:0 days )?{CLOCK}") and not matches(some, r"(2[5-9]|[3-9]\d|\d{3,}):.*").any()
    # Without a colon only the name tells a time of day from a reading.
    if name in ({"hour"}, {"hr"}, {"hour", "ending"}):
        return bool(len(some)) and bool(matches(some, r"([01]?\d|2[0-4])(\.0)?").all())
    if not names_time(some.name) or name & {"date", "datum", "fecha", "day"}:
        return False
    return bool(len(some)) and bool(matches(some, r"([01]?\d|2[0-4])\.[0-5]\d\.[0-5]\d|([01]\d|2[0-4])[0-5]\d").all())


def _digits(column: pd.Series) -> pd.Series:
    return as_readings(column).str.replace(r"^(\d+)\.0$", r"\1", regex=True)


def _past_midnight(seconds: pd.Series, series: np.ndarray) -> pd.Series:
    """Add a day wherever a clock that otherwise runs forward passes midnight."""
    steps = seconds.groupby(series).ffill().groupby(series).diff()
    back = steps < 0
    if seconds.max() > _DAY_SECONDS or (steps[back] > -_DAY_SECONDS / 2).any():
        return seconds
    if (steps[back] + _DAY_SECONDS > 2 * steps.max()).any():
        return seconds
    return seconds + _DAY_SECONDS * back.groupby(series).cumsum()
