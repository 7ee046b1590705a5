"""The clock of an oscilloscope's export, which numbers its samples and gives their times in the header."""

import logging

import pandas as pd

from lmos.data.files.numbers import to_numbers

log = logging.getLogger("lmos")

_CLOCK = ["Start", "Increment"]


def with_scope_time(table: pd.DataFrame, header: pd.DataFrame) -> pd.DataFrame:
    """Add `time`, in seconds, to a table with sample numbers in `X`. `header` is the names and the rows below them."""
    if len(header) < 2 or not {"X", *_CLOCK} <= set(table) or "time" in table:
        return table
    clock = to_numbers(pd.Series(dict(zip(header.iloc[0], header.iloc[1], strict=True))).reindex(_CLOCK))
    count = to_numbers(table["X"])
    if clock is None or count is None or "O" in (clock.dtype.kind, count.dtype.kind):
        return table
    log.info("Added column 'time', in seconds, from the sample number 'X' and its Start and Increment.")
    table = table.drop(columns=_CLOCK)
    table.insert(0, "time", clock["Start"] + clock["Increment"] * count)
    return table
