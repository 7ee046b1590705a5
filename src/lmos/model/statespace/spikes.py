"""Sets wild readings aside before a Gaussian model sees them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from lmos.series import Series


def spike_tolerance(series: Sequence[Series]) -> Float[np.ndarray, " channel"]:
    """How far a lone reading may stand from both its neighbours: well past what the channel usually does, and as
    far as its largest lasting move."""
    sample = series[:: -(-len(series) // 500)]
    tolerance = []
    for columns in zip(*(each.values.T for each in sample), strict=True):
        readings = [column[~np.isnan(column)] for column in columns]
        swings = np.concatenate([np.abs(each - np.median(each)) for each in readings if len(each)] or [[0.0]])
        # In a small table the high quantile would be the wild reading itself.
        usual = np.quantile(swings, np.clip(1 - 3 / len(swings), 0.5, 0.97))
        lasting = max((np.ptp(_medians(each)) for each in readings if len(each) > 2), default=0)
        tolerance.append(max(4 * usual, lasting) if usual > 0 and len(swings) >= 12 else np.inf)
    return np.array(tolerance)


def without_spikes(series: Series, tolerance: Float[np.ndarray, " channel"]) -> Series:
    """A jump that lasts for two readings is real, and stays."""
    reach = np.fmax.reduce(series.values) - np.fmin.reduce(series.values)
    if not (reach > tolerance).any():
        return series
    values = series.values.copy()
    for channel in np.flatnonzero(reach > tolerance):
        rows = np.flatnonzero(~np.isnan(values[:, channel]))
        if len(rows) > 2:
            own = values[rows, channel]
            usual = _medians(own)
            # At either end a spike looks like the start or the end of a real move, so more is allowed there.
            allowed = tolerance[channel] * np.pad(np.ones(len(usual)), 1, constant_values=5)
            values[rows[np.abs(own - np.pad(usual, 1, "edge")) > allowed], channel] = np.nan
    return replace(series, values=values)


def _medians(readings: Float[np.ndarray, " reading"]) -> Float[np.ndarray, " reading-2"]:
    """Of each three in a row."""
    return np.median(np.lib.stride_tricks.sliding_window_view(readings, 3), axis=1)
