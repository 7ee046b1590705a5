"""What the cells of one column hold: numbers, detection limits, times or quality flags.

Text is read by the rules of the file reader, so a table gives the same values however it came into Python.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from jaxtyping import Bool, Float
from pandas.api.types import infer_dtype

from lmos.data.files.cells import as_readings, first, is_text, matches, sample
from lmos.data.files.dates import to_dates, to_seconds
from lmos.data.files.names import folded
from lmos.data.files.numbers import to_numbers
from lmos.data.frames import listed
from lmos.errors import InputError

_GOOD = ("good", "ok", "valid", "pass", "passed")
_BAD = ("bad", "invalid", "fail", "uncertain", "questionable", "suspect", "stale", "error", "missing")


def holds_numbers(column: pd.Series) -> bool:
    """Whether most filled cells are numbers. A few words do not make a channel text: they make it an error."""
    if not is_text(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.kind in "iuf"
    some = sample(column)
    return not some.empty and to_numbers(some, decimal=".") is not None


def numbers_of(column: pd.Series) -> tuple[Float[np.ndarray, " row"], Bool[np.ndarray, " row"] | None]:
    """The values, NaN where empty, and where they are the limit from a cell such as `<0.05`, if anywhere."""
    below = None
    if column.dtype.kind not in "iufb" and infer_dtype(column) != "boolean":
        parsed = to_numbers(column) if is_text(column) else None
        if parsed is None or is_text(parsed):
            text = as_readings(column if parsed is None else parsed)
            below = matches(text, r"<=?[+-]?[\d.]+(e[+-]?\d+)?")
            number = below | matches(text, r"[+-]?([\d.]*\d[\d.]*(e[+-]?\d+)?|inf)") & ~matches(text, r".*\..*\..*")
            if (words := text.notna() & ~number).any():
                raise InputError(
                    f"{first(column, words)} is not a number, an empty cell or a limit such as '<0.05'. "
                    "Correct or empty the cell, or leave the column out with `channels`."
                )
            parsed = text.str.lstrip("<=").astype(float)
        column = parsed
    values = column.to_numpy(float, na_value=np.nan)
    if (infinite := np.isinf(values)).any():
        raise InputError(f"{first(column, infinite)} is not a finite number. Correct or empty the cell.")
    return values, below if below is not None and below.any() else None


def holds_dates(column: pd.Series) -> bool:
    if not is_text(column):
        return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)
    try:
        return to_dates(sample(column)) is not None
    except InputError:
        return True  # Dates with a fault, which is reported if they are used.


def holds_durations(column: pd.Series) -> bool:
    """Times of day count too."""
    return to_seconds(sample(column)) is not None if is_text(column) else column.dtype.kind == "m"


def times_of(column: pd.Series) -> pd.Series:
    """A column of times as numbers, dates or durations."""
    if isinstance(column.dtype, pd.ArrowDtype):
        column = pa.array(column).to_pandas(date_as_object=False).set_axis(column.index).rename(column.name)
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if is_text(column):
        column = column.astype(object).infer_objects()
    if is_text(column):
        column = _parse_times(column)
    if column.dtype.kind not in "iufMm":
        raise InputError(f"{first(column, column.notna())} is not a time. Expected numbers or dates.")
    if column.dtype.kind in "iuf":
        # Past this size the difference of two times overflows.
        extreme = np.abs(column.to_numpy(float, na_value=np.nan)) >= (1e100 if column.dtype.kind == "f" else 2**62)
        if extreme.any():
            raise InputError(f"{first(column, extreme)} is too large for a time. Correct the cell or drop the row.")
    return column


def _parse_times(column: pd.Series) -> pd.Series:
    if (dates := to_dates(column)) is not None:
        return dates
    if (seconds := to_seconds(column)) is not None:
        return pd.to_timedelta(seconds, unit="s")
    numbers = to_numbers(column)
    if numbers is not None and not is_text(numbers):
        return numbers
    words = as_readings(column).notna() & pd.to_numeric(column if numbers is None else numbers, errors="coerce").isna()
    raise InputError(f"{first(column, words)} is not a time. Expected numbers, or dates such as 2025-03-04 12:00.")


def flagged(column: pd.Series, good: Sequence[str] | None) -> Bool[np.ndarray, " row"]:
    """Where a quality column rejects the reading. A row without a flag is not rejected."""
    positions, flags = pd.factorize(column)
    names = [flag_name(flag) for flag in flags]
    if good is None:
        # 0 and 1 each mean good in one system and bad in another.
        if unknown := [name for name in names if name and name not in _GOOD and not name.startswith(_BAD)]:
            raise InputError(
                f"Column {column.name!r} holds the flags {listed(unknown)}, which could mean good or bad. "
                "Name the good ones with `good`."
            )
        good = _GOOD
    return np.array([*(bool(name) and name not in good for name in names), False])[positions]


def flag_name(flag: object) -> str:
    """A flag as text, so that 192, 192.0 and "192" are one, as are True and 1."""
    name = folded(flag).removesuffix(".0")
    return {"true": "1", "false": "0"}.get(name, name)
