"""One file, of any format, to a table with column names."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from lmos.data.files.columns import settled
from lmos.data.files.content import content_of, is_parquet, is_workbook
from lmos.data.files.delimited import decoded, separator_of, text_grid
from lmos.data.files.layout import table_in
from lmos.data.files.limits import check_shape
from lmos.data.files.names import unused
from lmos.data.files.options import Options
from lmos.data.files.recorder import is_record, read_record
from lmos.data.files.workbook import sheet_grid
from lmos.errors import InputError


def load(path: Path | None, options: Options) -> tuple[pd.DataFrame, Options]:
    """The table in a file (on standard input for None), and the options with what its cells settle filled in.

    Text and sheets give text columns. The index is the number of the row in the file.
    """
    table, separator = _table(path, options)
    return table, settled(options, table, semicolons=separator == ";")


def _table(path: Path | None, options: Options) -> tuple[pd.DataFrame, str | None]:
    if path is not None and is_record(path):
        with _unpacking("COMTRADE record"):
            return read_record(path, options.encoding), None
    with _unpacking("compressed file"):
        content = content_of(path)
    if is_parquet(content):
        with _unpacking("Parquet file"):
            return _parquet(content), None
    if is_workbook(content):
        with _unpacking("workbook"):
            grid = sheet_grid(content, options.sheet)
        return table_in(grid, options.header), None

    text = decoded(content, options.encoding)
    if not text or text.isspace():
        raise InputError("It is empty.")
    with _unpacking("table"):
        separator = options.separator or separator_of(text)
        grid = text_grid(text, separator)
    return table_in(grid, options.header, spaced=separator == " "), separator


@contextmanager
def _unpacking(kind: str) -> Iterator[None]:
    """Libraries report damaged input with every kind of exception, the Rust ones even outside `Exception`."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"{error.strerror}.") from error
        raise InputError(f"It is not a readable {kind}; it may be damaged or cut short ({error}).") from error


def _parquet(content: bytes) -> pd.DataFrame:
    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    check_shape(file.metadata.num_rows, file.metadata.num_columns)
    stored = file.read()
    stored.validate(full=True)
    return from_arrow(stored)


def from_arrow(stored: pyarrow.Table) -> pd.DataFrame:
    """With the index that pandas saved as columns, unless it only counted rows."""
    table = stored.to_pandas()
    if isinstance(table.index, pd.DatetimeIndex) and table.index.name is None:
        table.index.name = unused("time", table)
    table = table.reset_index(drop=not any(name and name not in table for name in table.index.names))
    if table.empty:
        raise InputError("It has no rows of data.")
    names: list[str] = []
    for name in table:
        names.append(unused(str(name).strip(), names))
    return table.set_axis(names, axis=1).set_axis(range(1, len(table) + 1))
