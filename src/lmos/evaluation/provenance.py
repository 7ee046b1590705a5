"""Tells whether readings were in the training data, without keeping that data.

A fingerprint is the smallest hashes of the (time, value) pairs: a uniform sample that any table can be checked against.
"""

import numpy as np
import pandas as pd

from lmos.data.panel import Panel

SIZE = 2048
CHANCE = 0.02
"""Rounded readings on a shared clock may match this often by chance."""


def fingerprint(panel: Panel, earlier: tuple[int, ...] = ()) -> tuple[int, ...]:
    """Of these readings and those of an `earlier` fingerprint together."""
    return tuple(sorted({*_hashes(panel)[:SIZE].tolist(), *earlier})[:SIZE])


def is_new(panel: Panel, trained: tuple[int, ...]) -> bool:
    """False also when the table is too small beside the training data to tell."""
    hashes = _hashes(panel)
    if len(trained) == SIZE:
        hashes = hashes[hashes <= trained[-1]]
    return bool(trained and len(hashes) and np.isin(hashes, trained).mean() <= CHANCE)


def _hashes(panel: Panel) -> np.ndarray:
    """Sorted. Both parts are rounded, so that a trip through a text file changes few."""
    rows, clock = panel.rows, panel.clock
    since = clock.elapsed(rows.instants, np.datetime64(0, "s") if clock.dated else 0)
    ticks = pd.util.hash_array(np.round(since / clock.step, 2) + 0.0)
    row, channel = np.nonzero(~np.isnan(panel.values))
    values = pd.util.hash_array(np.round(panel.values[row, channel], 4) + 0.0)
    return np.unique(pd.util.hash_array(ticks[row] + np.uint64(3) * values) >> np.uint64(24))
