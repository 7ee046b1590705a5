"""Tables to CSV, Parquet or Excel."""

import os
import sys
from pathlib import Path

import pandas as pd

from lmos.data.files.atomic import replacing


def write(table: pd.DataFrame, path: str | os.PathLike[str] | None = None) -> None:
    """Write `table` in the format that the extension of `path` names, or as CSV to standard output."""
    if path is None:
        table.to_csv(sys.stdout, index=False)
        return
    with replacing(path) as file:
        if Path(path).suffix.lower() == ".parquet":
            table.to_parquet(file, index=False)
        else:
            table.to_csv(file, index=False)
