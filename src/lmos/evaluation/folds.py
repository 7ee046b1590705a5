"""Splits of a table for cross-validation."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from lmos.data.panel import Panel
from lmos.errors import InputError


class Fold(NamedTuple):
    """Positions of rows in the table."""

    training: np.ndarray
    test: np.ndarray


def check_folds(count: object) -> None:
    if not isinstance(count, Integral) or not 2 <= int(count) <= 100:
        raise InputError(f"`folds` must be a whole number from 2 to 100, but got {count!r}.")


def by_series(panel: Panel, count: int) -> bool:
    return len(panel.rows.ids) >= max(count, 4)


def split(panel: Panel, count: int) -> Iterator[Fold]:
    """By series if there are enough. Otherwise the later half is cut into parts, each with all that came before it."""
    check_folds(count)
    rows = panel.rows
    if by_series(panel, count):
        parts = rows.series % count
        yield from (Fold(rows.source[parts != part], rows.source[parts == part]) for part in range(count))
        return
    # Replicates take the position of their instant's first row, and so stay together.
    position = np.maximum.accumulate(np.arange(len(rows.series)) * rows.opens_instant) - rows.starts[rows.series]
    parts = np.floor((2 * position / (rows.ends - rows.starts)[rows.series] - 1) * count)
    yield from (Fold(rows.source[parts < part], rows.source[parts == part]) for part in range(count))


def only(panel: Panel, sources: np.ndarray) -> Panel:
    """With the readings of all other rows hidden. Their inputs stay in force."""
    return replace(panel, values=np.where(np.isin(panel.rows.source, sources)[:, None], panel.values, np.nan))
