"""A sheet of an Excel or OpenDocument workbook to a grid of cells."""

import datetime as dt
import io

import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from lmos.data.files.limits import check_shape
from lmos.data.files.names import find
from lmos.data.files.options import option
from lmos.errors import InputError


def sheet_grid(content: bytes, sheet: str | None) -> pd.DataFrame:
    """Every cell as text, indexed by row number. Sheets have titles and typed-in text too, so they are read as text."""
    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
        sheets = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
        if sheet is None:
            names = [about.name for about in sheets if about.visible == SheetVisibleEnum.Visible]
        else:
            names = [str(find(sheet, [about.name for about in sheets], "sheet"))]
        filled = {name: rows for name in names if (rows := _rows(book, name))}
    if not filled:
        raise InputError("It is empty.")
    tables = [name for name, rows in filled.items() if _holds_readings(rows)] or list(filled)
    if len(tables) > 1:
        raise InputError(
            f"It has tables on several sheets: {', '.join(map(repr, tables))}. Pick one, as in "
            f"{option('sheet', tables[0])}."
        )
    rows = filled[tables[0]]
    return pd.DataFrame([list(map(_text, row)) for row in rows], index=range(1, len(rows) + 1), dtype="str")


def _rows(book: CalamineWorkbook, name: str) -> list[list]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.end is None:
        return []
    check_shape(sheet.end[0] + 1, sheet.end[1] + 1)
    return sheet.to_python(skip_empty_area=False)


def _holds_readings(rows: list[list]) -> bool:
    """Tell a sheet of data from one of notes: some row has two cells with a number in them."""
    return any(sum(str(cell)[:1] in tuple("-0123456789") for cell in row) > 1 for row in rows)


def _text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.2340 has no thousands mark
    if isinstance(cell, dt.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(cell)
