"""Arrays of readings, times and inputs as the wide table that they stand for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lmos.data.frames import Label, is_table
from lmos.errors import InputError


def table_of(
    x: Any,
    t: Any,
    u: Any,
    *,
    time: Label | None,
    series: Label | None,
    channels: Sequence[Label] | None,
    inputs: Sequence[Label] | None,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table, and the names of its time, series, channels and inputs: those given, or else made up.

    `x` is shaped (time,), (time, channel) or (series, time, channel), or is a list with one array for each series.
    `u` is laid out like `x`. `t` is one row of times for all series, or one for each; without it, a pandas Series
    has its index and other rows are counted.
    """
    if isinstance(x, list | tuple) and any(map(is_table, x)):
        raise InputError(
            "Expected one table, but got a list of them. Stack them with `pd.concat`, under a series column."
        )
    if isinstance(x, pd.Series) and t is None:
        t = x.index
    many = _nests(x) if isinstance(x, list | tuple) else np.ndim(x) == 3
    if not many:
        x, t, u = [x], t if t is None else [t], u if u is None else [u]
    elif t is not None and not _nests(t):
        t = [t] * len(x)
    if u is not None and not np.iterable(u):
        raise InputError(f"`u` must be laid out like `x`, with a row for each of its rows, but got {u!r}.")
    readings = [_matrix(part, "x") for part in x]
    lengths = [len(part) for part in readings]
    if not sum(lengths):
        raise InputError("`x` has no rows.")

    columns: dict[Label, Any] = {}
    if many:
        series = "series" if series is None else series
        columns[series] = np.repeat(np.arange(len(lengths)), lengths)
    time = "time" if time is None else time
    columns[time] = _times(t, lengths)
    values = _named(readings, lengths, "x", channels, "channels")
    drives = {} if u is None else _named([_matrix(part, "u") for part in u], lengths, "u", inputs, "inputs")
    if inputs and not drives:
        raise InputError(f"The model has {len(inputs)} inputs, but no `u` came with the array. Pass them as `u=`.")
    names = {"time": time, "series": series if many else False, "channels": list(values), "inputs": list(drives)}
    return pd.DataFrame(columns | values | drives), names


def _nests(items: Any) -> bool:
    return np.iterable(items) and np.ndim(next(iter(items), 0)) > 0


def _matrix(part: Any, what: str) -> np.ndarray:
    try:
        if np.iscomplexobj(part):
            raise TypeError("it is complex, so pass its real and imaginary parts as two channels")
        array: np.ndarray = np.ma.filled(np.ma.asarray(part, dtype=float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"`{what}` is neither a table nor an array of real numbers ({error}). To open a file, call `lmos.read`."
        ) from error
    if array.ndim not in (1, 2):
        raise InputError(
            f"`{what}` must be a table, an array shaped (time, channel) or (series, time, channel), or a list with an "
            f"array for each series, but got a series of shape {array.shape}."
        )
    return array[:, None] if array.ndim == 1 else array


def _times(t: Any, lengths: list[int]) -> pd.Index:
    if t is None:
        return pd.Index(np.concatenate([np.arange(length) for length in lengths]))
    if any(np.ndim(part) != 1 for part in t):
        raise InputError("`t` must hold one time for each row of `x`.")
    _check_lengths(t, lengths, "t")
    first, *rest = map(pd.Index, t)
    return first.append(rest)


def _named(
    parts: list[np.ndarray], lengths: list[int], what: str, names: Sequence[Label] | None, role: str
) -> dict[Label, np.ndarray]:
    _check_lengths(parts, lengths, what)
    widths = sorted({part.shape[1] for part in parts})
    if len(widths) > 1:
        raise InputError(f"The series in `{what}` have {widths[0]} to {widths[-1]} columns. Pad absent ones with NaN.")
    if names is None:
        names = [f"{what}{column}" for column in range(widths[0])]
    if len(names) != widths[0]:
        raise InputError(f"`{what}` has {widths[0]} columns, but the model has {len(names)} {role}.")
    return dict(zip(names, np.concatenate(parts).T, strict=True))


def _check_lengths(parts: Sequence[Any], lengths: list[int], what: str) -> None:
    if len(parts) != len(lengths):
        raise InputError(f"`{what}` holds {len(parts)} series, but `x` holds {len(lengths)}.")
    for position, (part, length) in enumerate(zip(parts, lengths, strict=True)):
        if len(part) != length:
            raise InputError(f"Series {position} has {len(part)} rows in `{what}`, but {length} in `x`.")
