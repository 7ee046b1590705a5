"""Values to text that loses nothing: decimal points and ISO 8601 dates."""

import numpy as np
import pandas as pd
import pyarrow as pa


def date_unit(column: pd.Series) -> str | None:
    """The coarsest NumPy unit that holds every stamp of a column, or None if it has no dates."""
    if column.dtype.kind != "M":
        return None
    wall = column.dropna().dt.tz_localize(None).to_numpy()
    units = ("D", "s", "ms", "us") if column.dt.tz is None else ("s", "ms", "us")
    return next((unit for unit in units if (wall.astype(f"M8[{unit}]") == wall).all()), "ns")


def spelled(column: pd.Series, unit: str | None) -> pd.Series:
    """Each cell as text; dates to the precision of `unit`, and durations in seconds."""
    if column.dtype.kind == "M":
        return _iso(column, unit)
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(seconds=1)
    if column.dtype.kind in "iuf":
        return pd.Series(pa.array(column).cast(pa.large_string()), index=column.index, dtype="str")
    return column.astype("str")


def _iso(column: pd.Series, unit: str | None) -> pd.Series:
    wall = column.dt.tz_localize(None)
    text = pd.Series(wall.to_numpy().astype(f"M8[{unit}]").astype(np.str_), index=column.index, dtype="str")
    if column.dt.tz is not None:
        minutes = (wall - column.dt.tz_convert(None)) // pd.Timedelta(minutes=1)
        offsets = {ahead: _offset(int(ahead)) for ahead in minutes.dropna().unique()}
        text = text + minutes.map(offsets).astype("str")
    return text.where(column.notna())


def _offset(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
