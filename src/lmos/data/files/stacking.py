"""Several files' tables, one series each, to one table."""

import os
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd

from lmos.data.files.names import folded, unused
from lmos.data.files.options import option
from lmos.errors import InputError

_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")


def series_names(paths: Sequence[Path]) -> list[str]:
    """The shortest kind of name that tells the files apart: without extension, with it, or with folders too."""
    whole = [Path(os.path.normpath(path.absolute())) for path in paths]
    if twice := [path for path, count in Counter(whole).items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice. Name each file once.")
    root = os.path.commonpath([path.parent for path in whole])
    relative = [path.relative_to(root) for path in whole]
    bare = [path.with_name(Path(path.stem).stem if path.suffix.lower() in _PACKED else path.stem) for path in relative]
    choices = ([path.name for path in bare], [path.as_posix() for path in bare], [path.as_posix() for path in relative])
    return next(names for names in choices if len(set(names)) == len(names))


def stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """One table under another, with their names in a first column: `series`, or `file` if that is taken."""
    spellings: dict[str, Hashable] = {}
    tables = {name: _respelled(table, spellings) for name, table in tables.items()}
    for column in dict.fromkeys(column for table in tables.values() for column in table):
        _align({name: table for name, table in tables.items() if column in table}, column)
    whole = pd.concat(tables.values(), ignore_index=True)
    labels = pd.Index(list(tables), dtype="str").repeat([len(table) for table in tables.values()])
    whole.insert(0, unused("file", whole) if "series" in spellings else "series", labels)
    return whole


def _respelled(table: pd.DataFrame, spellings: dict[str, Hashable]) -> pd.DataFrame:
    """Spell each name as the first file did, unless only letter case tells two columns apart, as in `t` and `T`."""
    counts = Counter(map(folded, table))
    names = [spellings.setdefault(folded(name), name) if counts[folded(name)] == 1 else name for name in table]
    return table.set_axis(names, axis=1)


def _align(tables: dict[str, pd.DataFrame], column: Hashable) -> None:
    """Give a column one type in all the tables that have it."""
    filled = {name: table[column] for name, table in tables.items() if table[column].notna().any()}
    kinds = {_kind(cells): name for name, cells in filled.items()}
    if len(kinds) > 1 and any(kind.startswith("dates") for kind in kinds):
        found = " and ".join(f"{kind} in {name}" for kind, name in kinds.items())
        zoning = all(kind.startswith("dates") for kind in kinds)
        fix = f"Name the zone, as in {option('timezone', 'UTC')}" if zoning else "Export the files alike"
        raise InputError(f"Column {column!r} holds {found}. {fix}.")
    model = next(iter(filled.values()), None)
    for name, table in tables.items():
        if model is not None and name not in filled:
            table[column] = model.iloc[:0].reindex(table.index)
        elif model is not None and "dates with a zone" in kinds:
            table[column] = table[column].dt.tz_convert(model.dt.tz)
        elif "text" in kinds:
            table[column] = table[column].astype("str")


def _kind(column: pd.Series) -> str:
    if column.dtype.kind == "M":
        return "dates without a zone" if column.dt.tz is None else "dates with a zone"
    return "text" if column.dtype == "str" else "numbers"
