"""One or several files to one table."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from lmos.data.files.columns import converted
from lmos.data.files.formats import load
from lmos.data.files.options import Options
from lmos.data.files.stacking import series_names, stacked
from lmos.errors import InputError

Source = str | os.PathLike[str]


def read(
    source: Source | Sequence[Source],
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    timezone: str | None = None,
    text: Sequence[str] = (),
    missing_words: Sequence[str] = (),
    tag: str | None = None,
    value: str | None = None,
    pivot: bool = True,
) -> pd.DataFrame:
    """Read an export as it is: text (compressed or not), Excel, Parquet or COMTRADE.

    Numbers come back as numbers, dates as time stamps and ids as text, in the file's own row order. No option is
    needed unless a message asks for it.

    Args:
        source: a path, `"-"` for standard input, or a list of paths. A list gives one series per file, named in a
            first column `series`.
        sheet: the sheet of a workbook that has several tables.
        encoding: the encoding of text, such as `"cp1252"`.
        separator: the character between cells, or `"tab"`.
        header: the number of the row with the column names, counted from 1; 0 if there is none.
        decimal: the decimal mark, `"."` or `","`, where a number such as `1,234` leaves doubt.
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, where a date such as `03/04/2025` leaves doubt.
        timezone: the zone of local times, such as `"Europe/Berlin"`. Times that have a zone are converted to it.
        text: columns to keep as text, whatever they look like.
        missing_words: more words that stand for a missing reading.
        tag: the column of a tag/value log that names the channel.
        value: the column of a tag/value log that holds the reading.
        pivot: whether to give each tag of a tag/value log a column of its own.

    Raises:
        InputError: the file cannot be read, or could be read in two ways.
    """
    options = Options(
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        header=header,
        decimal=decimal,
        date_order=date_order,
        timezone=timezone,
        text=text,
        missing_words=missing_words,
        tag=tag,
        value=value,
        pivot=pivot,
    )
    if isinstance(source, str | os.PathLike):
        return _tables([_path(source)], options)[0]
    paths = [_path(one) for one in source] if hasattr(source, "__iter__") else [_path(source)]
    if not paths:
        raise InputError("Expected at least one file to read, but the list is empty.")
    names = series_names([path or Path("stdin") for path in paths])
    return stacked(dict(zip(names, _tables(paths, options), strict=True)))


def _path(source: object) -> Path | None:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a path, a list of paths or '-', but got {type(source).__name__}.")
    return None if source == "-" else Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises on "~$a.xlsx")


def _tables(paths: list[Path | None], options: Options) -> list[pd.DataFrame]:
    """Load all the files first: one that shows its date order or decimal mark settles it for those that do not."""
    loaded = []
    for path in paths:
        with _reading(path):
            loaded.append(load(path, options))
    decimal = _unanimous(own.decimal for _, own in loaded)
    date_order = _unanimous(own.date_order for _, own in loaded)
    tables = []
    for path, (table, own) in zip(paths, loaded, strict=True):
        shared = replace(own, decimal=own.decimal or decimal, date_order=own.date_order or date_order)
        with _reading(path):
            tables.append(converted(table, shared).reset_index(drop=True))
    return tables


def _unanimous(votes: Iterable[str | None]) -> str | None:
    cast = set(filter(None, votes))
    return cast.pop() if len(cast) == 1 else None


@contextmanager
def _reading(path: Path | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {path or 'standard input'}: {error}") from error.__cause__
