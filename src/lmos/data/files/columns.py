"""A table of text to a wide table of times, numbers and labels."""

import logging
from collections.abc import Hashable, Iterator
from dataclasses import replace

import pandas as pd

from lmos.data.files.cells import as_readings, as_text, is_text, matches, sample
from lmos.data.files.dates import proven_date_order
from lmos.data.files.formulas import unguarded
from lmos.data.files.names import find, names_label, names_time, words
from lmos.data.files.numbers import proven_decimal, to_numbers
from lmos.data.files.options import Options
from lmos.data.files.tags import widened
from lmos.data.files.times import with_times

log = logging.getLogger("lmos")

_SPREADSHEET_DAYS = (32_874, 54_789)  # 1990 to 2050
_GROUPS = {"run", "trial", "episode", "batch", "lot", "culture", "well", "site", "plot"}
_SWITCH = {"true": True, "false": False}


def typed(table: pd.DataFrame, options: Options | None = None) -> pd.DataFrame:
    """Give a table's text columns their types, and make a tag/value log wide. `table` is not changed.

    Columns that already have a type keep it. Rows keep their index, by which messages name them.
    """
    return converted(table, settled(options or Options(), table))


def converted(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """`typed`, for options that are already `settled`."""
    options = replace(options, text=[str(find(name, table)) for name in options.text])
    table = table.copy(deep=False)
    if spellings := [word.strip().lower() for word in options.missing_words]:
        for column in list(_text_columns(table)):
            table[column.name] = column.mask(as_text(column).str.lower().isin(spellings))
    table = widened(with_times(table, options), options)
    columns = {name: _typed(column, options) if is_text(column) else column for name, column in table.items()}
    return pd.DataFrame(columns, copy=False)


def settled(options: Options, table: pd.DataFrame, *, semicolons: bool = False) -> Options:
    """Fill in the decimal mark and the date order where the table shows them: one column may settle another."""
    columns = list(_text_columns(table))
    return replace(
        options,
        decimal=options.decimal or proven_decimal(columns, semicolons=semicolons),
        date_order=options.date_order or proven_date_order(columns),
    )


def _text_columns(table: pd.DataFrame) -> Iterator[pd.Series]:
    return (column for _, column in table.items() if is_text(column))


def _typed(column: pd.Series, options: Options) -> pd.Series:
    some = sample(column)
    if column.name not in options.text and not _is_label(column.name, column, some):
        if (numbers := to_numbers(column, decimal=options.decimal)) is not None:
            _note_day_numbers(numbers)
            return numbers
        if matches(some, "true|false").all():
            switches = as_readings(column).str.lower()
            if switches.dropna().isin(_SWITCH).all():
                return switches.map(_SWITCH).astype("boolean" if switches.hasnans else bool)
    text = unguarded(as_text(column))
    return text if text.str.isascii().all() else text.str.normalize("NFC")


def _note_day_numbers(numbers: pd.Series) -> None:
    if names_time(numbers.name) and numbers.dtype.kind in "if" and numbers.between(*_SPREADSHEET_DAYS).all():
        log.info(
            "Column %r stays numeric. If it holds a spreadsheet's day numbers, format them as dates and save again.",
            numbers.name,
        )


def _is_label(name: Hashable, column: pd.Series, some: pd.Series) -> bool:
    """Whether a column names things even though its cells may look like numbers."""
    if names_label(name):
        # `Id` is also a current. Its readings have fractions, and seldom repeat.
        return not (matches(some, r".*\d[.,]\d.*").any() and 2 * some.nunique() > len(some))
    if not _GROUPS.isdisjoint(words(name)) and matches(some, r"\d+\.\d+").all():
        return some.nunique() > some.astype(float).nunique()  # runs 1.1 and 1.10
    if some.empty or names_time(name) or not matches(some, r"\d+|[^\d.,<>+-].*").all():
        return False
    text = as_readings(column).dropna()
    if not matches(text, r"0\d+|\d{20,}").any() or matches(text, r"[+-]?\d*[.,]\d+|-\d+").any():
        return False
    # Loggers pad counters and readings with zeros too, but always to one width, and those take many values.
    distinct = text.drop_duplicates()
    return bool(distinct.str.len().nunique() > 1 or len(distinct.iloc[0]) >= 20 or 2 * len(distinct) <= len(text))
