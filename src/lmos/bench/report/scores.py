"""Raw rows as a table of cells by methods, ours and the paper's alike."""

from collections.abc import Iterable
from importlib.resources import files

import numpy as np
import pandas as pd

from lmos.baselines.registry import METHODS
from lmos.bench.variants import DATA, Variant
from lmos.datasets.catalog import PAPER

CELL = ["data", "track", "task", "drop"]
FLOOR = 0.001
"""Added to both sides of a ratio: an RMSE of 0.3% of the range is as good as exact."""


def by_cell(rows: pd.DataFrame, statistic: str = "mean") -> pd.DataFrame:
    """A statistic of the error over seeds, in the paper's order. NaN where a method has no result."""
    table = rows.groupby([*CELL, "method"])["mse"].agg(statistic).unstack("method")
    order = in_order(rows["data"], PAPER)
    cells = sorted(table.index, key=lambda cell: (cell[1], order.index(cell[0]), cell[2], -cell[3]))
    return table.loc[cells, in_order(table.columns, METHODS)]


def published_errors() -> pd.DataFrame:
    """Tables 1 and 3, laid out as by `by_cell`."""
    return _published("published_errors.csv").assign(track="complete").set_index(CELL)


def published_minutes() -> pd.DataFrame:
    """Table 4."""
    return _published("published_minutes.csv").set_index("data")


def rows_of(studies: pd.DataFrame, variant: Variant, task: str = "fill") -> pd.DataFrame:
    """One for each seed that has a result."""
    wanted = {"data": DATA, "track": "complete", "task": task, "method": variant.method, "variant": variant.name}
    return studies[(studies[list(wanted)] == pd.Series(wanted)).all(axis=1) & studies["mse"].notna()]


def ratio(ours: pd.Series, theirs: pd.Series) -> pd.Series:
    """In the cells where both have a result."""
    return ((ours + FLOOR) / (theirs + FLOOR)).dropna()


def geometric_mean(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios).mean()))


def in_order(names: Iterable[str], known: Iterable[str]) -> list[str]:
    """The known ones first, in their order."""
    present = dict.fromkeys(names)
    return list(dict.fromkeys([*(name for name in known if name in present), *present]))


def _published(name: str) -> pd.DataFrame:
    with (files("lmos.bench.report") / name).open() as file:
        return pd.read_csv(file)
