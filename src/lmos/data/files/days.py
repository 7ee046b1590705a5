"""The calendar part of a time stamp, and whether its day or its month comes first."""

import datetime as dt
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from lmos.data.files.cells import first
from lmos.data.files.options import option
from lmos.errors import InputError

# English, German, French, Spanish, Italian, Portuguese and Dutch, by how each name begins.
_MONTHS = (
    "jan|jän|ene|gen",
    "feb|f[ée]v",
    "mar|mär|mrz|mrt|maa",
    "apr|avr|abr",
    "may|mai|mag|mei",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|ao[uû]|ago",
    "sep|set",
    "o[ck]t|ott|out",
    "nov",
    "d[eé][cz]|dic",
)
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-zé]{{0,7}}\.?"
_OF_MONTH = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR = r"(?:\d{4}|\d\d)"
_NUMERIC = rf"\d{{1,2}}[-/.] ?\d{{1,2}}[-/.] ?{_YEAR}"
DAY = "|".join(
    (
        r"\d{4}[-/.年] ?\d{1,2}[-/.月] ?\d{1,2}[.日]?",
        _NUMERIC,
        rf"{_OF_MONTH}[-/. ]*{_MONTH}[-/, ]*{_YEAR}",
        rf"{_MONTH}[-/ ]*{_OF_MONTH}[-/, ]+{_YEAR}",
        rf"\d{{4}}[-/ ]{_MONTH}[-/ ]\d{{1,2}}",
        rf"{_MONTH}[- ]\d{{4}}|(?:19|20)\d\d-(?:0[1-9]|1[0-2])",
    )
)


def to_days(days: pd.Series, order: str | None) -> np.ndarray:
    """Cells that match `DAY` to `datetime64[D]`. Each distinct day is parsed once."""
    codes, distinct = days.factorize()
    spellings = distinct.tolist()
    orders = [order] if order else _likely_orders(spellings)
    readings = [[_day(spelling, order) for spelling in spellings] for order in orders]
    for spelling, *dates in zip(spellings, *readings, strict=True):
        if None in dates:
            reading = f" when read as {orders[0]!r}" if re.fullmatch(_NUMERIC, spelling) else ""
            raise InputError(f"{first(days, days == spelling)} is not a day of the calendar{reading}. Correct it.")
        if len(set(dates)) > 1:
            raise InputError(
                f"{first(days, days == spelling)} may be {' or '.join(f'{date:%d %B %Y}' for date in dates)}, and "
                f"nothing settles which. Pass {' or '.join(option('date_order', order) for order in orders)}."
            )
    return np.array([*readings[0], None], dtype="datetime64[D]")[codes]


def proven_order(days: Iterable[str]) -> str | None:
    """The order of day, month and year, if these days allow only one."""
    orders = _likely_orders(list(days))
    return orders[0] if len(orders) == 1 else None


def with_century(year: int) -> int:
    """As POSIX reads two digits."""
    return year + (2000 if year < 69 else 1900)


def _likely_orders(days: list[str]) -> list[str]:
    """The orders under which the most days exist, less those that nobody writes."""
    numeric = [day for day in days if re.fullmatch(_NUMERIC, day)]
    if not numeric:
        return ["dmy", "mdy"]
    valid = {order: sum(_day(day, order) is not None for day in numeric) for order in ("dmy", "mdy", "ymd")}
    orders = [order for order, count in valid.items() if count == max(valid.values())]
    if "dmy" in orders and "mdy" in orders and all("." in day for day in numeric):
        orders.remove("mdy")
    if "ymd" in orders and len(orders) > 1:
        # In 24-03-13 either end may be the year. It is the end that changes less often.
        heads, _, tails = (len(set(field)) for field in zip(*(re.findall(r"\d+", day) for day in numeric), strict=True))
        if heads == 1 and tails > 2:
            return ["ymd"]
        if heads > tails or (heads == tails and "-" not in numeric[0]):
            orders.remove("ymd")
    return orders


def _day(spelling: str, order: str) -> dt.date | None:
    fields = re.findall(r"\d+", spelling)
    named = [number for number, name in enumerate(_MONTHS, 1) if re.search(f"(?i)(?<![a-zé])(?:{name})", spelling)]
    if len(fields[0]) == 4:
        year, month, day = [fields[0], *map(str, named), *fields[1:], "1"][:3]
    elif named:
        day, month, year = fields[0], str(named[0]), fields[1]
    elif len(fields) == 3:
        year, month, day = (fields[order.index(part)] for part in "ymd")
    else:
        return None
    if len(year) not in (2, 4):
        return None
    try:
        return dt.date(int(year) if len(year) == 4 else with_century(int(year)), int(month), int(day))
    except ValueError:
        return None
