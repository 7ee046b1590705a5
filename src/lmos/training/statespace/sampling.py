"""What the readings' times say about a set of series, and the clock that follows from it."""

from collections.abc import Sequence

import numpy as np

from lmos.model.statespace.clock import Clock
from lmos.series import DAY, WEEK, Layout, Series

MEAN_WEIGHTS = 320
"""Over all channels' mean curves."""
SLOW_WEIGHTS = 96
READINGS_PER_WAVE = 10


def count_readings(series: Sequence[Series]) -> int:
    return sum(int(np.count_nonzero(~np.isnan(each.values))) for each in series)


def gaps(series: Sequence[Series]) -> np.ndarray:
    """Between the distinct times of each series' rows."""
    spans = np.concatenate([np.diff(each.times) for each in series])
    return spans[spans > 0] if spans.any() else np.ones(1)


def finest_step(series: Sequence[Series]) -> float:
    """The step of the grid that the rows lie on, or a small gap if there is none."""
    spans = gaps(series)
    return float(max(np.quantile(spans, 0.05, method="lower"), np.median(spans) / 20))


def choose_clock(series: Sequence[Series], layout: Layout) -> tuple[Clock, int]:
    """The clock's waves, and how many of them are slow enough to shape the spread."""
    most, slow = min(MEAN_WEIGHTS // layout.channels, 160), min(SLOW_WEIGHTS // layout.channels, 32)
    step = finest_step(series)
    if layout.clock == "shared" and len(series) > 1:
        start = min(each.clock[0] for each in series)
        span = max(each.clock[-1] for each in series) - start
        count = int(min(most, round(span / step), count_readings(series) / layout.channels / READINGS_PER_WAVE))
        waves = np.pi * np.arange(1, count + 1) / span
        return Clock(tuple(waves.tolist()), (0.0,) * count, float(start), float(span)), min(slow, count)
    if layout.clock != "calendar":
        return Clock(), 0
    # A cycle counts once the series, not just their span, cover it a few times.
    covered = sum(np.minimum(np.diff(each.times), DAY).sum() for each in series)
    daily = np.arange(1, 49) / DAY if covered >= 1.9 * DAY else np.zeros(0)
    weekly = np.array([k for k in range(1, 29) if k % 7]) / WEEK if covered >= 3 * WEEK else np.zeros(0)
    daily, weekly = daily[daily * step < 0.5][: most // 3], weekly[weekly * step < 0.5][: most // 6]
    waves = np.repeat(2 * np.pi * np.concatenate([daily, weekly]), 2)
    return Clock(tuple(waves.tolist()), (0.0, np.pi / 2) * (len(waves) // 2)), min(slow // 2 * 2, 2 * len(daily))
