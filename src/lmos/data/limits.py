"""How much lmos takes on in one call. Each limit is checked before the memory is allocated."""

from lmos.errors import InputError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 2_000
"""Channels and inputs together."""
MAX_CELLS = 500_000_000
MAX_RESULT_ROWS = 20_000_000
MAX_RESULT_CELLS = 200_000_000


def check_table(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {columns:,} channels and inputs, and the limit is {MAX_COLUMNS:,}. "
            "Choose some with `channels`. If each column is a series of its own, stack them under a series column."
        )
    if rows > (limit := min(MAX_ROWS, MAX_CELLS // max(columns, 1))):
        raise InputError(
            f"The table has {rows:,} rows, and the limit at {columns:,} columns is {limit:,}. Pass it in parts."
        )


def check_result(rows: float, channels: int) -> None:
    if rows > (limit := min(MAX_RESULT_ROWS, MAX_RESULT_CELLS // channels)):
        raise InputError(
            f"The result would have {rows:,.0f} rows, and the limit is {limit:,}. "
            "Ask for a larger `every`, a shorter span or fewer series."
        )
