"""Finding the table in a grid of cells: among titles, comments, units, empty rows and totals."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lmos.data.files.cells import PADDING, as_readings, as_text, matches
from lmos.data.files.dates import DURATION, STAMP
from lmos.data.files.header import column_names, pick_header
from lmos.data.files.names import unused
from lmos.data.files.options import option
from lmos.data.files.scope import with_scope_time
from lmos.errors import InputError

log = logging.getLogger("lmos")

HEAD_ROWS = 1000
_NUMBER = r"[-+<>=≤≥(\x{2212} ]*[.,]?\p{Nd}[\p{Nd}\pZ.,'\x{2019}\x{ff0e}]*([ed][+-]?\d+)?[-)%]?|[+-]?inf"
_VALUE = rf"{_NUMBER}|{STAMP}|{DURATION}( ?[ap]m)?|\d{{8}}[T_].*|.*\d\d:\d\d:\d\d \d{{4}}"
_SUMMARY = r"(grand )?(totals?|sum|summe|gesamt|mean|average|avg|median|min(imum)?|max(imum)?|std\.?|sd|count):?"


@dataclass(frozen=True)
class _Rows:
    """Some rows of a grid, and what each cell is: a value (a number or a time), a word, or nothing."""

    text: pd.DataFrame
    value: np.ndarray
    word: np.ndarray

    @classmethod
    def of(cls, grid: pd.DataFrame) -> "_Rows":
        cells = pd.Series(grid.to_numpy().ravel(), dtype="str")
        readings = as_readings(cells)
        value = matches(readings, _VALUE).reshape(grid.shape)
        text = pd.DataFrame(as_text(cells).fillna("").to_numpy().reshape(grid.shape), grid.index, dtype=object)
        return cls(text, value, readings.notna().to_numpy().reshape(grid.shape) & ~value)

    def matches(self, pattern: str) -> np.ndarray:
        return matches(pd.Series(self.text.to_numpy().ravel(), dtype="str"), pattern).reshape(self.text.shape)

    def clocks(self, position: int) -> np.ndarray:
        """Which cells of one row hold a time of day right after a date."""
        row = self.text.iloc[position].astype("str")
        return matches(row.shift(), STAMP) & matches(row, DURATION)


@dataclass(frozen=True)
class _Body:
    """What the rows of data look like."""

    used: np.ndarray  # the columns that they fill
    valued: np.ndarray  # the columns that they fill with values
    key: int  # the one of those that tells them best from other rows: the time, as a rule
    start: int  # the position of the first row that is surely data

    @classmethod
    def of(cls, head: _Rows) -> "_Body":
        # A row of data has a time and a reading. A line such as "Serial,1234" above the table has one value.
        counts = np.where(head.matches("#.*")[:, 0] & head.word[:, 0], 0, head.value.sum(axis=1))
        counts = counts if counts.any() else head.value.sum(axis=1)
        rich = counts >= min(2, counts.max())
        values, words = head.value[rich].sum(axis=0), head.word[rich].sum(axis=0)
        valued = values >= np.maximum(words, 1) if (values >= np.maximum(words, 1)).any() else values > 0
        stamps = head.matches(STAMP)
        dated = valued & (2 * stamps[rich].sum(axis=0) > rich.sum())
        filled = values + words
        key = int(np.argmax(dated if dated.any() else valued & (filled >= 0.9 * filled[valued].max())))
        sure = rich & (stamps if dated.any() else head.value)[:, key]
        start = int(np.argmax(sure))
        below = (head.value | head.word)[start:][rich[start:]].any(axis=0)
        return cls(below, valued & below, key, start)


def table_in(grid: pd.DataFrame, header: int | None, *, spaced: bool = False) -> pd.DataFrame:
    """The rows of data under their column names, still as text.

    Args:
        grid: text cells, indexed by row number. A cell is missing where its row is too short to have it.
        header: the number of the row with the names, 0 if there is none, or None to find it.
        spaced: the cells were split at spaces, so nothing holds the place of an empty one.
    """
    if header and header not in grid.index:
        raise InputError(f"It has {len(grid)} rows, but got {option('header', header)}.")
    head = _Rows.of(grid.loc[header or 0 :].head(HEAD_ROWS))
    if not (head.value | head.word).any():
        raise InputError("It is empty." if len(grid) <= HEAD_ROWS else f"Its first {HEAD_ROWS} rows are empty.")
    if header:
        head.word[0] |= head.value[0]
        head.value[0] = False

    if head.value.any():
        body = _Body.of(head)
        top = 0 if header else None if header == 0 else _header_position(head, body)
        start = _data_position(head, body, top)
        rows = _without_remarks(grid.loc[head.text.index[start] :], body, head.text.iloc[:start])
    else:
        top = int(np.argmax(head.word.any(axis=1)))
        start = top + 1
        rows = grid.loc[head.text.index[top] + 1 :]
        rows = rows[(rows.fillna("") != "").any(axis=1)]
    if rows.empty:
        raise InputError("It has column names but no rows of data.")

    above = head.text.iloc[:start]
    if skipped := [row for i, row in enumerate(above.index) if i != top and above.iloc[i].any()]:
        log.info("Skipped titles, comments or units above the data: %s.", _listed(skipped))
    if top is None:
        log.info("Found no header, so the columns are numbered.")
        return _named(rows, above, None, int(rows.notna().sum(axis=1).mode().iloc[0]), spaced)
    table = _named(rows, above, top, int(grid.loc[above.index[top]].count()), spaced)
    return with_scope_time(table, above.iloc[top:])


def _header_position(head: _Rows, body: _Body) -> int | None:
    above = slice(body.start)
    # pandas leaves the corner above its index empty, and may number the columns.
    numbered = (head.text.iloc[above, 0] == "").to_numpy() & head.matches(r"\d+")[above, 1:].all(axis=1)
    worded = head.word[above][:, body.valued].any(axis=1) & ~head.value[above, body.key]
    # A list of stamps that was split at its spaces has one name over two columns.
    named = body.used & ~head.clocks(body.start) if body.used.sum() == 2 else body.used
    return pick_header(head.text.iloc[above], head.value[above], worded | (numbered & body.used[0]), named)


def _data_position(head: _Rows, body: _Body, top: int | None) -> int:
    """The first row below the header that is not one of units or the like."""
    values, words = head.value[:, body.valued].sum(axis=1), head.word[:, body.valued].sum(axis=1)
    data = (head.value[:, body.key] | (values > words))[: body.start]
    data[: 0 if top is None else top + 1] = False
    return int(np.argmax(data)) if data.any() else body.start


def _without_remarks(rows: pd.DataFrame, body: _Body, above: pd.DataFrame) -> pd.DataFrame:
    """Drop empty rows, comments, repeats of the header, and totals at the end."""
    doubtful = ~matches(rows[body.key].str.strip(PADDING), _VALUE) | rows[0].str.startswith("#").to_numpy()
    if not doubtful.any():
        return rows
    odd = _Rows.of(rows[doubtful])
    numbers = odd.text.index
    last_sure = rows.index[~doubtful].max() if not doubtful.all() else numbers[-1]
    valueless = ~odd.value.any(axis=1)
    known = set(map(tuple, above.to_numpy()))
    repeat = np.array([tuple(row) in known for row in odd.text.to_numpy()])
    comment = odd.matches("(#|//).*")[:, 0] & odd.word[:, 0] & (body.valued[0] | valueless | ~odd.value[:, body.key])
    total = odd.matches(_SUMMARY).any(axis=1) & (numbers > last_sure)
    note = valueless & ((odd.word[:, body.key] & (body.valued.sum() > 1)) | (odd.word.sum(axis=1) == 1))

    names = valueless & odd.word[:, body.valued].all(axis=1) & (body.valued.sum() > 1) & (numbers < last_sure)
    titled = names & repeat & np.isin(numbers - 1, numbers[note & ~repeat])
    _refuse_second_table(numbers[names & ~repeat & ~comment], numbers[titled], rows[body.key][~doubtful])
    empty = valueless & ~odd.word.any(axis=1)
    remark = ~empty & (repeat | comment | total | note)
    if remark.any():
        log.info("Skipped comments, repeated headers or totals: %s.", _listed(numbers[remark].tolist()))
    return rows.drop(index=numbers[empty | remark])


def _refuse_second_table(new_headers: pd.Index, titled_headers: pd.Index, times: pd.Series) -> None:
    """The same header again is a logger that restarted, unless it has a title of its own and the time starts over."""
    restarts = [row for row in titled_headers if times.loc[row:].iloc[0] == times.iloc[0]]
    if headers := [*new_headers, *restarts]:
        row = min(headers)
        raise InputError(
            f"Row {row} looks like the header of a second table. Save each table in a file of its own, or pass "
            f"{option('header', int(row))} to read from there."
        )


def _named(rows: pd.DataFrame, above: pd.DataFrame, top: int | None, width: int, spaced: bool) -> pd.DataFrame:
    """Put names on the columns, once it is sure that each cell lies under its own name."""
    names = [""] * rows.shape[1] if top is None else column_names(above, top)
    first_row = _Rows.of(rows.head(1))
    split = np.flatnonzero(first_row.clocks(0))
    if len(split) and (first_row.text.iloc[0, width:] != "").sum() == 1:  # one name over a date and a time
        names.insert(split[0], "time of day")
        width += 1

    misfit = np.zeros(len(rows), dtype=bool)
    for position in range(width, rows.shape[1]):
        misfit |= as_text(rows[position]).notna().to_numpy()
    if spaced:
        misfit |= rows[width - 1].isna().to_numpy()
    if misfit.any():
        row = rows[misfit].iloc[0]
        raise InputError(
            f"Row {row.name} has {row.count()} cells where the table has {width} columns, so its values may lie under "
            "the wrong names. Put quotes around cells that hold the separator and fill or mark empty ones, or pass "
            f"{option('separator', ';')} or {option('header', 1)} with the right one."
        )

    table = {}
    for position, name in enumerate(names[:width]):
        if name or as_text(rows[position]).notna().any():
            table[name or _default_name(rows[position], position, names)] = rows[position]
    return pd.DataFrame(table, copy=False)


def _default_name(column: pd.Series, position: int, names: list[str]) -> str:
    epoch = r"[12]\d{9}(\d{3}){0,3}([.,]\d+)?"
    timed = position == 0 and matches(as_text(column.head(1)), f"{STAMP}|{epoch}").all()
    name = "time" if timed and "time" not in map(str.lower, names) else None
    return unused(name or f"{'unnamed' if any(names) else 'column'} {position + 1}", names)


def _listed(rows: list[int]) -> str:
    more = f" and {len(rows) - 8} more" if len(rows) > 8 else ""
    return f"{'rows' if len(rows) > 1 else 'row'} {', '.join(map(str, rows[:8]))}{more}"
