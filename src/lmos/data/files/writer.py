"""Tables to CSV, Parquet or Excel."""

import bz2
import gzip
import lzma
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from lmos.data.files.atomic import replacing
from lmos.data.files.cells import is_text, matches
from lmos.data.files.formulas import guarded
from lmos.data.files.spelling import date_unit, spelled
from lmos.data.files.spreadsheet import workbook_bytes
from lmos.errors import InputError

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ",", ".dat": ",", "": ","}
_PACKERS: dict[str, Callable[[BinaryIO, str], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_PARQUET = (".parquet", ".pq")
_BLOCK_ROWS = 100_000


def write(table: pd.DataFrame, path: str | os.PathLike[str] | None = None) -> None:
    """Write `table`, without its index, in the format that the extension of `path` names.

    With None or `"-"` it goes to standard output as CSV. A file is replaced only once the new one is whole.

    Raises:
        InputError: the extension is unknown, the table does not fit the format, or the system refused the write.
    """
    if path is None or path == "-":
        _print(_lines(table, ","))
        return
    suffix, packing = output_format(path)
    with replacing(path) as file:
        if suffix in _PARQUET:
            mixed = {name: "str" for name, column in table.items() if column.dtype == object}
            table.astype(mixed).rename(columns=str).to_parquet(file, index=False)
        elif suffix == ".xlsx":
            file.write(workbook_bytes(table))
        else:
            with _PACKERS[packing](file, "wb") if packing else nullcontext(file) as stream:
                stream.writelines(block.encode() for block in _lines(table, _SEPARATORS[suffix]))


def output_format(path: str | os.PathLike[str]) -> tuple[str, str]:
    """The extensions of the format and the compression that `path` asks for. Call it to fail before long work."""
    name = Path(Path(path).name.lower())
    packing = name.suffix if name.suffix in _PACKERS else ""
    suffix = Path(name.stem).suffix if packing else name.suffix
    if suffix not in _SEPARATORS and (packing or suffix not in (*_PARQUET, ".xlsx")):
        raise InputError(
            f"Cannot write {path}: expected a name that ends in .csv, .tsv, .parquet or .xlsx; "
            "text may also end in .gz, .bz2 or .xz."
        )
    return suffix, packing


def _lines(table: pd.DataFrame, separator: str) -> Iterator[str]:
    """The table as delimited text, in blocks. Joining whole columns is several times faster than `to_csv`."""
    yield separator.join(_quoted(pd.Series(list(map(str, table.columns)), dtype="str"), separator)) + "\n"
    units = [date_unit(column) for _, column in table.items()]
    for start in range(0, len(table) if units else 0, _BLOCK_ROWS):
        block = table.iloc[start : start + _BLOCK_ROWS].reset_index(drop=True)
        cells = [
            (_quoted(spelled(column, unit), separator) if is_text(column) else spelled(column, unit)).fillna("")
            for (_, column), unit in zip(block.items(), units, strict=True)
        ]
        lines = cells[0]
        for column in cells[1:]:
            lines = lines + (separator + column)
        yield "\n".join(lines.tolist()) + "\n"


def _quoted(text: pd.Series, separator: str) -> pd.Series:
    text = guarded(text)
    # Spreadsheets also split at semicolons and tabs, which could start a formula inside a cell.
    return text.mask(matches(text, f'(?s).*[{separator};\t"\r\n].*'), '"' + text.str.replace('"', '""') + '"')


def _print(blocks: Iterator[str]) -> None:
    """Write UTF-8 whatever the locale. A notebook's standard output takes only text."""
    try:
        sys.stdout.flush()
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.writelines(block.encode() for block in blocks)
        else:
            sys.stdout.writelines(blocks)
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # the reader has seen enough, as `head` does: the caller's to handle, and no fault of the input
    except OSError as error:
        raise InputError(f"Cannot write to standard output: {error.strerror or error}.") from error
