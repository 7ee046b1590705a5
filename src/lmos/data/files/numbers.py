"""Text to numbers, whichever way they are written."""

import contextlib
import logging
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from lmos.data.files.cells import all_digits, as_readings, extract, first, matches, mostly, sample
from lmos.data.files.options import option
from lmos.errors import InputError

log = logging.getLogger("lmos")


def _written_with(mark: str, group: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"
    return rf"([<>]=?)?[+-]?((({whole})([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity)"


_POINT = _written_with(".", ",")
_COMMA = _written_with(",", ".")
_NUMBER = f"{_POINT}|{_COMMA}"
_UNDETECTED = (
    r"n\.?d\.?|b\.?d\.?l\.?|blq|blo[dq]|[<>] ?[lu]?(lo[dq]|dl|ql)"  # an assay's words make no column of labels
)
_EITHER = r"([<>]=?)?[+-]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 is a little over one, or over a thousand
_WITH_UNIT = r"(?P<number>.*\d)(?P<unit> ?%| ?°[CF]?| [\pL°][\pL/²³]{0,7})"
_RESPELLINGS = (
    ("[\N{MINUS SIGN}\N{EN DASH}]", "-"),
    ("≤", "<="),
    ("≥", ">="),
    ("∞", "inf"),
    (r"^([<>]=?|[+-]) +", r"\1"),
    (r"^\(([\d.,' ]+)\)$", r"-\1"),
    (r"^([\d.,' ]+)-$", r"-\1"),
    (r"(\.\d+)[dD]([+-]\d+)$", r"\1e\2"),  # Fortran's exponent
    ("[ '\N{RIGHT SINGLE QUOTATION MARK}]" + r"(\d{3})\b", r"\1"),
)


def to_numbers(column: pd.Series, *, decimal: str | None = None) -> pd.Series | None:
    """Read a text column as numbers, or return None if most of its cells are not numbers.

    Whole numbers stay exact. Cells that are not numbers stay text, in a column of dtype `object`; a limit such as
    `< 0,05` is respelled `<0.05`.

    Args:
        decimal: the decimal mark in cells like `1,234`, where the column's other cells do not show it.

    Raises:
        InputError: such a cell could be read either way.
    """
    some = sample(column)
    if not all_digits(some) and not mostly(_respelled(_without_unit(some)[0]), f"{_NUMBER}|{_UNDETECTED}"):
        return None
    written = as_readings(column)
    if all_digits(some) and (plain := _with_points(written, some, decimal)) is not None:
        with contextlib.suppress(pa.ArrowInvalid):  # some cell is no bare number, so each must be looked at
            return _cast(plain)

    bare, unit = _without_unit(written)
    if unit:
        log.info("Read column %r as numbers in %s.", column.name, unit)
    text = _respelled(bare)
    point, comma = matches(text, _POINT), matches(text, _COMMA)
    if _mark(text, point, comma, decimal) == ",":
        point &= ~comma
    text = text.str.replace(",", "").where(point, text.str.replace(".", "").str.replace(",", "."))

    limit = (point | comma) & matches(text, "[<>].*")
    number = (point | comma) & ~limit
    other = written.notna().to_numpy() & ~number
    if not other.any():
        return _cast(text.where(number))
    cells = text.where(limit, written).to_numpy(dtype=object, copy=True)
    cells[number] = _cast(text[number]).to_numpy(dtype=object)
    return pd.Series(cells, index=column.index, name=column.name, dtype=object)


def proven_decimal(columns: Iterable[pd.Series], *, semicolons: bool = False) -> str | None:
    """The decimal mark that these text columns show, if they show one and agree.

    Args:
        semicolons: the cells were separated by semicolons, which speaks for the comma if no number has a point.
    """
    marks: set[str] = set()
    for column in columns:
        text = _respelled(sample(column))
        point, comma = matches(text, _POINT), matches(text, _COMMA)
        if 2 * (point | comma).sum() >= len(text):
            marks |= _shown(point, comma)
            semicolons = semicolons and not matches(text, r".*\..*").any()
    return marks.pop() if len(marks) == 1 else "," if semicolons else None


def _with_points(text: pd.Series, some: pd.Series, decimal: str | None) -> pd.Series | None:
    """The quick way for most columns, which have one mark only and no doubt about it."""
    if decimal == ",":
        return None if matches(text, r".*(\.|,.*,).*").any() else text.str.replace(",", ".")
    return None if some.str.contains(",", regex=False).any() else text


def _shown(point: np.ndarray, comma: np.ndarray) -> set[str]:
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _mark(text: pd.Series, point: np.ndarray, comma: np.ndarray, decimal: str | None) -> str:
    """The decimal mark of the cells that are numbers under both."""
    shown = _shown(point, comma)
    if len(shown) == 1:
        return shown.pop()
    if decimal:
        return decimal
    doubtful = matches(text, _EITHER) & (bool(shown) | matches(text, ".*,.*"))
    if doubtful.any():
        raise InputError(
            f"{first(text, doubtful)} may have a decimal mark or a thousands mark, and nothing settles which. "
            f"Name the decimal mark: {option('decimal', ',')} or {option('decimal', '.')}."
        )
    return "."


def _respelled(text: pd.Series) -> pd.Series:
    odd = text.notna().to_numpy() & ~matches(text, r"[+-]?[\d.,]+(e[+-]?\d+)?")
    if not odd.any():
        return text
    cells = text[odd].str.normalize("NFKC")
    for pattern, replacement in _RESPELLINGS:
        cells = cells.str.replace(pattern, replacement, regex=True)
    text = text.copy()
    text[odd] = cells.array
    return text


def _without_unit(text: pd.Series) -> tuple[pd.Series, str]:
    """Take off a unit that every cell carries, as in `45%` or `12.5 V`."""
    if mostly(text.dropna().head(1), _WITH_UNIT) and matches(text, _WITH_UNIT).sum() == text.count():
        parts = extract(text, _WITH_UNIT)
        if len(units := parts["unit"].dropna().str.strip().unique()) == 1:
            return parts["number"].rename(text.name), units[0]
    return text, ""


def _cast(text: pd.Series) -> pd.Series:
    """Plain numbers to float64, or to integers where all are whole: a float would round epoch nanoseconds."""
    values = text.astype("float64[pyarrow]").to_numpy(dtype=float, na_value=np.nan)
    filled = ~np.isnan(values)
    size = np.abs(values[filled])
    whole = filled.any() and size.max() < 2.0**63 and (size == np.floor(size)).all()
    if whole and (filled.all() or size.max() >= 2.0**53) and matches(text, r"[+-]?\d+")[filled].all():
        exact = text.where(filled).str.removeprefix("+").astype("int64[pyarrow]")
        return exact.astype("int64" if filled.all() else "Int64")
    return pd.Series(values, index=text.index, name=text.name)
