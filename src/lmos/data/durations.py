"""Lengths of time as people write them."""

import math
import re
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd

from lmos.errors import InputError

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "D": 86_400.0, "W": 604_800.0}
_SPELLINGS = {
    "ns": "ns|nanoseconds?",
    "us": "us|µs|μs|microseconds?",
    "ms": "ms|milliseconds?",
    "s": "[sS]|secs?|seconds?",
    "min": "m|mins?|minutes?",
    "h": "[hH]|hrs?|hours?",
    "D": "[dD]|days?",
    "W": "[wW]|weeks?",
}
# pandas' own parser takes "30" for nanoseconds and "1,5s" for fifteen seconds.
_TERM = re.compile(r"\s*(\d+\.?\d*|\.\d+)?\s*([^\W\d]+)\s*")


def unit_named(name: object) -> str | None:
    """The key in `SECONDS` of a unit, however it is spelled."""
    return next((unit for unit, pattern in _SPELLINGS.items() if re.fullmatch(pattern, str(name))), None)


def seconds_in(value: object) -> float | None:
    """The length of a timedelta or of text such as "1h30min". None for anything else, bare numbers included."""
    if isinstance(value, timedelta | np.timedelta64 | pd.offsets.Tick):
        try:
            return pd.Timedelta(value) / pd.Timedelta(seconds=1)
        except ValueError:  # Months and years have no fixed length.
            return None
    if not isinstance(value, str) or not value or _TERM.sub("", value):
        return None
    terms = [(Decimal(count or 1), unit_named(name)) for count, name in _TERM.findall(value)]
    if any(unit is None for _, unit in terms):
        return None
    return float(sum(count * Decimal(str(SECONDS[str(unit)])) for count, unit in terms))


def number_in(value: object) -> float | None:
    try:
        return None if isinstance(value, bool | np.timedelta64) else float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None


def positive(length: float | None, value: object, name: str, expected: str) -> float:
    if length is None or not 0 < length < math.inf:
        raise InputError(f"`{name}` must be {expected}, but got {value!r}.")
    return length


def time_limit(value: object) -> float | None:
    """`max_time` in seconds."""
    if value is None:
        return None
    expected = "a positive duration such as '60s' or '5min', or a number of seconds"
    return positive(seconds_in(value) or number_in(value), value, "max_time", expected)


def spell(seconds: float) -> str:
    """A duration in the largest unit that it fills."""
    unit = next((unit for unit in ("D", "h", "min", "s", "ms", "us") if seconds >= SECONDS[unit]), "ns")
    return f"{seconds / SECONDS[unit]:.4g}{unit}" if seconds else "0s"
