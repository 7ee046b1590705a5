"""A table to an Excel workbook in which no text is taken for a formula, a link or a number."""

import datetime as dt
import io
import math

import pandas as pd

from lmos.data.files.spelling import date_unit, spelled
from lmos.errors import InputError

MAX_ROWS = 1_048_575  # below the header
MAX_COLUMNS = 16_384
_DATE_FORMATS = {"D": "yyyy-mm-dd", "s": "yyyy-mm-dd hh:mm:ss", "ms": "yyyy-mm-dd hh:mm:ss.000"}


def workbook_bytes(table: pd.DataFrame) -> bytes:
    import xlsxwriter  # slow to import

    if len(table) > MAX_ROWS or table.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"An Excel sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns, but the table has {len(table):,} "
            f"and {table.shape[1]:,}. Write .csv or .parquet instead."
        )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for position, (name, column) in enumerate(table.items()):
            unit = date_unit(column)
            dates = book.add_format({"num_format": _DATE_FORMATS[unit]}) if unit in _DATE_FORMATS else None
            sheet.set_column(position, position, 26 if unit else min(max(len(str(name)) + 2, 12), 40))
            sheet.write_string(0, position, str(name))
            cells = column if _fits(column, unit) else spelled(column, unit)
            for row, (cell, filled) in enumerate(zip(cells.tolist(), cells.notna(), strict=True), 1):
                if not filled:
                    continue
                if isinstance(cell, bool):
                    sheet.write_boolean(row, position, cell)
                elif isinstance(cell, int | float) and math.isfinite(cell):
                    sheet.write_number(row, position, cell)
                elif isinstance(cell, dt.timedelta):
                    sheet.write_number(row, position, cell.total_seconds())
                elif isinstance(cell, dt.datetime) and dates:
                    sheet.write_datetime(row, position, cell, dates)
                else:
                    sheet.write_string(row, position, str(cell))
    return content.getvalue()


def _fits(column: pd.Series, unit: str | None) -> bool:
    """Excel has 15 digits, no time zones, nothing finer than a millisecond, and no true dates before March 1900."""
    if unit:
        return unit in _DATE_FORMATS and column.dt.tz is None and not (column < dt.datetime(1900, 3, 1)).any()
    return column.dtype.kind not in "iu" or not (column.abs() >= 10**15).any()
