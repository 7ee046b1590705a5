"""One or several files to one table."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from lmos.errors import InputError

Source = str | os.PathLike[str]


def read(source: Source | Sequence[Source]) -> pd.DataFrame:
    """Read a path, `"-"` for standard input, or a list of paths that hold one series each."""
    if not isinstance(source, str | os.PathLike):
        tables = {Path(path).stem: read(path) for path in source}
        return pd.concat(tables, names=["series"]).reset_index(level=0).reset_index(drop=True)
    try:
        if Path(source).suffix == ".parquet":
            return pd.read_parquet(source)
        table = pd.read_csv(sys.stdin if source == "-" else source)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {source}: {error}") from error
    for name in table.select_dtypes("str"):
        dates = pd.to_datetime(table[name], format="ISO8601", errors="coerce")
        if dates.count() == table[name].count():
            table[name] = dates
    return table
