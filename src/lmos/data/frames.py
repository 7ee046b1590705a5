"""Whatever a user passes as data, as a pandas DataFrame, and the names of its columns."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

import pandas as pd

from lmos.data.files.names import folded
from lmos.errors import InputError

Label = str | int


def is_table(data: object) -> bool:
    # A single Polars or Arrow column streams too, but has no schema.
    return isinstance(data, pd.DataFrame | Mapping) or (hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"))


def as_frame(data: Any, what: str = "data") -> pd.DataFrame:
    """A pandas, Polars or Arrow table, or a dict of columns, with distinct names that are text or whole numbers."""
    if not is_table(data):
        raise InputError(
            f"`{what}` must be a pandas, Polars or Arrow table, but got {type(data).__name__}. "
            "To open a file, call `lmos.read`."
        )
    if not isinstance(data, pd.DataFrame):
        try:
            data = pd.DataFrame(data) if isinstance(data, Mapping) else pd.DataFrame.from_arrow(data)
        except (TypeError, ValueError) as error:
            raise InputError(f"`{what}` is not a table of equally long columns: {error}.") from error
    if data.columns.nlevels > 1:
        raise InputError(f"`{what}` has {data.columns.nlevels} header levels. Give each column one name.")
    if not all(isinstance(label, Label) for label in data.columns):
        data = data.rename(columns=lambda label: label if isinstance(label, Label) else str(label))
    if data.columns.has_duplicates:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise InputError(f"`{what}` has several columns named {listed(repeated)}. Give each its own name.")
    return data


def with_index_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The same rows, with an index that is named or holds times turned into columns."""
    levels = {}
    for position, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(position)
        if name is None and isinstance(level, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex):
            name = "time"
        if isinstance(name, Label) and name not in frame.columns:
            levels[name] = level
    return pd.concat([pd.DataFrame(levels), frame.reset_index(drop=True)], axis=1) if levels else frame


def find(name: object, labels: Iterable[Label]) -> Label | None:
    """The label that `name` means: itself, or else the only one that differs in case or spaces alone."""
    labels = list(labels)
    if isinstance(name, Label) and name in labels:
        return name
    alike = [label for label in labels if folded(label) == folded(str(name))]
    return alike[0] if len(alike) == 1 else None


def require(name: object, labels: Iterable[Label], role: str, among: str = "The table's columns") -> Label:
    labels = list(labels)
    if (label := find(name, labels)) is not None:
        return label
    close = get_close_matches(str(name), map(str, labels), n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise InputError(f"There is no column {name!r} for {role}. {among} are {listed(labels)}.{hint}")


def listed(items: Iterable[object], most: int = 12) -> str:
    items = list(items)
    shown = ", ".join(repr(str(item)) if isinstance(item, str) else str(item) for item in items[:most])
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown or "none"
