"""Columns of text cells: what every parser here starts from."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = frozenset(
    {"na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "(null)", "none", "nil", "missing", "\\n"}
    | {"-", "--", "---", "----", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", "?", "*", "**", "***"}
    | {"#n/a", "#na", "#nv", "#value!", "#div/0!", "#num!", "#ref!", "#name?", "#null!", "1.#qnan", "-1.#ind"}
    | {"no data", "nodata", "no value", "not measured", "not available", "bad", "bad input", "i/o timeout"}
    | {"comm fail", "pt created", "scan off", "intf shut", "calc failed"}  # what historians log for a lost reading
)
PADDING = " \t\r\n\0\x1a\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
SAMPLE_SIZE = 1000

_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
_EMPTY = pa.array([""], pa.large_string())
_NO_READING = pa.array(["", *MISSING], pa.large_string())


def is_text(column: pd.Series) -> bool:
    """Whether a column holds text, or Python objects that are best read from their text."""
    return column.dtype.kind in "OU" and not isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype)


def as_text(column: pd.Series) -> pd.Series:
    """The cells as text without padding; empty ones are missing."""
    return _without(column, _EMPTY)


def as_readings(column: pd.Series) -> pd.Series:
    """Like `as_text`, and the usual spellings of "missing" are missing too. Not for labels: `NA` is a good id."""
    return _without(column, _NO_READING)


def _without(column: pd.Series, spellings: pa.Array) -> pd.Series:
    text = pc.utf8_trim(pa.array(column.astype(_TEXT).array, pa.large_string()), PADDING)
    text = pc.if_else(pc.is_in(pc.ascii_lower(text), spellings), None, text)
    return pd.Series(pd.array(text, dtype=_TEXT), index=column.index, name=column.name, copy=False)


def sample(column: pd.Series) -> pd.Series:
    """Some of a column's readings, spread over its length: enough to tell its kind at a fixed cost."""
    found = as_readings(_thinned(column)).dropna()
    sparse = len(column) > SAMPLE_SIZE and len(found) < SAMPLE_SIZE // 20
    return _thinned(as_readings(column).dropna()) if sparse else found


def _thinned(column: pd.Series) -> pd.Series:
    # At random, since a fixed stride could fall in step with the tags or the hours of a log.
    if len(column) <= SAMPLE_SIZE:
        return column
    return column.take(np.sort(np.random.default_rng(0).choice(len(column), SAMPLE_SIZE, replace=False)))


def all_digits(some: pd.Series) -> bool:
    """Whether the cells are all bare numbers: a quick way to pass over the channels when looking for times."""
    return bool(matches(some, r"[+-]?\d*[.,]?\d*(e[+-]?\d+)?").all())


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    """Which cells match all of `pattern`, in any letter case. Arrow's RE2 takes linear time on any input."""
    found = pc.match_substring_regex(pa.array(text.array), f"^(?:{pattern})$", ignore_case=True)
    return np.array(found.fill_null(False), dtype=bool)


def mostly(text: pd.Series, pattern: str) -> bool:
    """Whether at least half of the filled cells, and at least one, match `pattern`."""
    return 2 * matches(text, pattern).sum() >= max(text.count(), 1)


def extract(text: pd.Series, pattern: str) -> pd.DataFrame:
    """The named groups of `pattern`: empty where a group took no part, missing where the cell does not match."""
    found = pc.extract_regex(pa.array(text), f"(?i)^(?:{pattern})$")
    groups = {field.name: pd.array(pc.struct_field(found, field.name), dtype=_TEXT) for field in found.type}
    return pd.DataFrame(groups, index=text.index)


def first(column: pd.Series, where: np.ndarray | pd.Series) -> str:
    """The first cell at fault, as the subject of a message."""
    position = int(np.argmax(where))
    return f"{str(column.iloc[position])[:60]!r} in row {column.index[position]} of column {column.name!r}"
