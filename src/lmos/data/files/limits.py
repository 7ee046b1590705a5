"""How large a file may be. Each limit is checked before the memory is taken."""

from lmos.errors import InputError

MAX_BYTES = 2**31 - 1
MAX_COLUMNS = 16_384
MAX_CELLS = 300_000_000


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"It holds more than the limit of {MAX_BYTES:,} bytes. Split it, or export fewer columns.")


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"A table of {rows:,} rows by {columns:,} columns is over the limit of {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Split it, or export fewer columns."
        )
