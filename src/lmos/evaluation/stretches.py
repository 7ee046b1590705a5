"""A bounded sample of a table, so that the cost of looking at it does not grow with its length."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from lmos.data.panel import Panel
from lmos.data.targets import keys_of
from lmos.series import Series


class Stretch(NamedTuple):
    """Some adjacent rows of one series."""

    source: int
    """The series' position."""
    offset: float
    """The time of the first row, on that series' axis."""
    series: Series

    @staticmethod
    def of(series: Sequence[Series], source: int, rows: slice) -> "Stretch":
        return Stretch(source, float(series[source].times[rows][0]), series[source].rows(rows))

    def keys(self, panel: Panel, times: np.ndarray) -> pd.DataFrame:
        """The series and the times, as the user would write them."""
        rows, clock = panel.rows, panel.clock
        zero, since = panel.zeros[self.source], self.offset + times
        if clock.dated:
            instants = zero + pd.to_timedelta(np.round(since, 6), unit="s").as_unit("us").to_numpy()
        else:
            instants = zero + since / clock.elapsed(1, 0)
        return keys_of(panel, rows.ids[[self.source] * len(times)], clock.write(instants, rows.time_dtype))


def stretches(series: Sequence[Series], *, rows: int, most: int) -> list[Stretch]:
    """Up to `most` stretches of up to `rows` rows, spread evenly over the series that have readings."""
    places = []
    for source, each in enumerate(series):
        measured = np.flatnonzero(~np.isnan(each.values).all(axis=1))
        if len(measured):
            first, end = measured[0], measured[-1] + 1
            edges = np.linspace(first, end, -(-(end - first) // rows) + 1).astype(int)
            edges[0] = 0 if first < rows else first  # Earlier rows hold inputs that the first reading responds to.
            places += [(source, slice(*pair)) for pair in pairwise(edges)]
    chosen = np.linspace(0, len(places) - 1, min(most, len(places))).astype(int)
    return [Stretch.of(series, *places[index]) for index in chosen]
