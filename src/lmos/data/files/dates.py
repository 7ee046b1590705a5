"""Text to time stamps and times of day."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from lmos.data.files.cells import all_digits, as_readings, extract, first, matches, mostly, sample
from lmos.data.files.days import DAY, proven_order, to_days
from lmos.data.files.names import names_time
from lmos.data.files.options import option
from lmos.data.files.zones import ZONE, in_zone, localized
from lmos.errors import InputError

_SPACE = r"[\s\x{a0}\x{202f}]"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_HALF = rf"{_SPACE}*(?P<half>[ap])\.? ?m\.?"
_AFTER_HOUR = r"(?:[:.h](?P<minute>\d\d?)(?:[:.](?P<second>\d\d?)(?:[.,:](?P<fraction>\d+))?)?)?"
CLOCK = rf"(?P<hour>\d\d?){_AFTER_HOUR}(?:{_HALF})?{_SPACE}*(?P<zone>{ZONE})?"
STAMP = rf"{_WEEKDAY}(?P<day>{DAY})(?:(?:T|_|:|,?{_SPACE}+(?:at |- )?){CLOCK})?"
DURATION = r"(?:(?P<days>\d{1,5}) days?,? )?(?P<a>\d{1,6}):(?P<b>[0-5]\d)(?::(?P<c>[0-5]\d))?(?:[.,](?P<fraction>\d+))?"

_PLAIN_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?"
_PACKED_DAY = r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])"
_RESPELLINGS = (
    (rf"^{_PACKED_DAY}([T _]\d\d?:.*|)$", r"\1-\2-\3\4"),
    (rf"^{_PACKED_DAY}[T _-]?(\d\d)(\d\d)(\d\d)([.,]\d+|)(Z|[+-][\d:]+|)$", r"\1-\2-\3 \4:\5:\6\7\8"),
    (rf"^{_PACKED_DAY}[T _-]?(\d\d)(\d\d)(Z|)$", r"\1-\2-\3 \4:\5\6"),
    (r"([+-]\d\d:?\d\d)(?: [A-Z]{3,5}| ?\[[\w/+-]+\])$", r"\1"),  # Go and Java add the zone's name to its offset
    (r"^(\d{4}-\d\d-\d\d)[T _](\d\d)-(\d\d)-(\d\d)$", r"\1 \2:\3:\4"),  # as in file names
    (r"^([A-Za-z]{3} [A-Za-z]{3} +\d\d?) (\d\d:\d\d:\d\d(?: [A-Z]+)?) (\d{4})$", r"\1 \3 \2"),  # C's ctime
)


def to_dates(
    column: pd.Series,
    *,
    date_order: str | None = None,
    timezone: str | None = None,
    series: np.ndarray | None = None,
) -> pd.Series | None:
    """Read a text column as time stamps, or return None if most of its cells are not dates.

    Args:
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, for dates like `03/04/25`.
        timezone: the zone of stamps that name none, and of the result.
        series: a number for each row's series, since each passes through a clock change on its own.

    Raises:
        InputError: a cell is not a date, or the dates could be read in two ways.
    """
    some = sample(column)
    respell = _needs_respelling(some)
    if not mostly(_respelled(some) if respell else some, STAMP):
        return None
    text = as_readings(column)
    if matches(some, _PLAIN_ISO).all() and (wall := _from_plain_iso(text)) is not None:
        return localized(wall, timezone, series)
    parts = extract(_respelled(text) if respell else text, STAMP)
    hour, minute, second = (_whole(parts[name]) for name in ("hour", "minute", "second"))
    half = parts["half"].str.lower()
    twelve_hour = half.isin(["a", "p"]).to_numpy() & (hour <= 12)
    hour = np.where(twelve_hour, hour % 12 + 12 * (half == "p").to_numpy(), hour)
    seconds = 3600 * hour + 60 * minute + second

    wrong = text.notna() & (parts["day"].isna() | (minute > 59) | (second > 60) | (seconds > 86_400))
    if wrong.any():
        raise InputError(
            f"{first(text, wrong)} is not a date and time like the others. Correct it, or pass "
            f"{option('text', [column.name])} if this column is not a time."
        )
    days = to_days(parts["day"].rename(column.name), date_order)
    nanoseconds = _nanoseconds(parts["fraction"])
    fine = (nanoseconds % 1000).any() and not (abs(days - np.datetime64("1970")) > np.timedelta64(106_000, "D")).any()
    fraction = nanoseconds.astype("m8[ns]").astype("m8[ns]" if fine else "m8[us]")
    wall = pd.Series(days + seconds.astype("m8[s]") + fraction, index=column.index, name=column.name)
    return in_zone(wall, parts["zone"].rename(column.name), timezone, series)


def to_seconds(column: pd.Series) -> pd.Series | None:
    """Read a column of durations or times of day (`26:30:00`, `9:15 PM`, `12:30.5`) as seconds, or return None."""
    pattern = f"{DURATION}(?:{_HALF})?"
    if not mostly(sample(column), pattern):
        return None
    text = as_readings(column)
    parts = extract(text, pattern)
    if parts["a"].count() < text.count():
        return None
    days, a, b, c = (_whole(parts[name]) for name in ("days", "a", "b", "c"))
    half = parts["half"].str.lower()
    a = np.where(half.isin(["a", "p"]), a % 12 + 12 * (half == "p"), a)
    in_minutes = ((parts["c"] == "") & (parts["fraction"] != "")).any()  # only seconds have a fraction
    whole = 86_400 * days + np.where(in_minutes & (parts["c"] == ""), 60 * a + b, 3600 * a + 60 * b + c)
    return pd.Series(whole + _nanoseconds(parts["fraction"]) / 1e9, column.index, name=column.name).where(text.notna())


def proven_date_order(columns: Iterable[pd.Series]) -> str | None:
    """The order of day, month and year that these text columns show, if they show one."""
    days: set[str] = set()
    for some in map(sample, columns):
        if not all_digits(some) and mostly(some, STAMP):
            days.update(extract(some, STAMP)["day"].dropna().unique())
    return proven_order(sorted(days))


def _from_plain_iso(text: pd.Series) -> pd.Series | None:
    """Arrow reads the commonest form ten times faster than `STAMP` does."""
    try:
        stamps = pa.array(text.array).cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return None
    return pd.Series(stamps.to_numpy(zero_copy_only=False), index=text.index, name=text.name)


def _needs_respelling(some: pd.Series) -> bool:
    # Bare digits such as 20240313 are a date only if the column's name says so.
    if mostly(some, r"[\d.,]+") and not (names_time(some.name) and matches(some, rf"{_PACKED_DAY}.*").all()):
        return False
    return not matches(some, STAMP).all()


def _respelled(text: pd.Series) -> pd.Series:
    for pattern, replacement in _RESPELLINGS:
        text = text.str.replace(pattern, replacement, regex=True)
    return text


def _whole(digits: pd.Series) -> np.ndarray:
    return ("0" + digits.fillna("")).astype("int64[pyarrow]").to_numpy(dtype=np.int64)


def _nanoseconds(fraction: pd.Series) -> np.ndarray:
    return _whole((fraction + "0" * 9).str[:9])
