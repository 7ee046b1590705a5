"""Any table as a data set: laid on a grid, cut into windows if it is long, and split so that no reading is shared."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from lmos.data.clock import Clock
from lmos.data.learning import learn_schema
from lmos.data.options import TableOptions
from lmos.datasets.base import FEWEST_SERIES, TEST_SHARE, Dataset
from lmos.errors import InputError
from lmos.series import DAY, Series
from lmos.training.statespace.sampling import finest_step

logger = logging.getLogger("lmos")

SHORTEST, USUAL, LONGEST = 12, 100, 300
"""Steps of a window."""
ENOUGH_WINDOWS = 30
FEWEST_ROWS = 4
"""A window with fewer has nothing to hide."""


def from_table(data: Any, *, step: str | float | None = None, window: int | None = None, **columns: Any) -> Dataset:
    """`columns` are the settings of `LatentMoS` that say what the columns mean.

    Each reading moves to the nearest multiple of `step`, by default the finest usual gap, and those that meet are
    averaged. `window` is the number of steps in a series of the result.
    """
    schema, panel = learn_schema(data, TableOptions(**columns))
    if schema.roles.inputs:
        raise InputError("The baselines take no inputs. Leave those columns out, or name them as channels.")
    if window is not None and window < FEWEST_ROWS:
        raise InputError(f"A window needs at least {FEWEST_ROWS} steps, but got {window}.")
    series, clock = panel.training_series(), schema.clock
    length = finest_step(series) if step is None else clock.length(step, "step")
    places = [np.floor((each.times + _lead(each, clock)) / length + 0.5).astype(int) for each in series]
    window = window or _window(places, DAY / length if clock.kind == "calendar" else 0)
    cut = [own for each, at in zip(series, places, strict=True) if len(own := _windows(each, at, window))]
    if (count := sum(map(len, cut))) < FEWEST_SERIES:
        raise InputError(
            f"A comparison needs {FEWEST_SERIES} series or windows with readings at {FEWEST_ROWS} times, but the table "
            f"gives {count} of {window} steps of {clock.spell(length)}. Change `window` or `step`, or add rows."
        )
    # Neighbouring windows are alike, so the test set is whole series if there are enough, and else the end of each.
    if len(cut) >= 1 / TEST_SHARE:
        held = round(TEST_SHARE * len(cut))
        train, test = cut[held:], cut[:held]
    else:
        ends = [len(own) - round(TEST_SHARE * len(own)) for own in cut]
        train, test = map(list, zip(*(np.split(own, [end]) for own, end in zip(cut, ends, strict=True)), strict=True))
    dataset = Dataset(length * np.arange(window), np.concatenate(train), np.concatenate(test))
    message = "The table gives %d training and %d test series of %d steps of %s."
    logger.info(message, len(dataset.train), len(dataset.test), window, clock.spell(length))
    return dataset


def _lead(series: Series, clock: Clock) -> float:
    """How long before its first row a series' grid starts: at the shared zero, at midnight, or right there."""
    return series.clock[0] % DAY if clock.kind == "calendar" else series.clock[0]


def _window(places: Sequence[np.ndarray], steps_a_day: float) -> int:
    """Whole series if they are many and short, else days, else as long as leaves enough windows."""
    whole = max(own[-1] for own in places) + 1
    if len(places) >= FEWEST_SERIES and whole <= LONGEST:
        return int(whole)
    total = sum(own[-1] - own[0] + 1 for own in places)
    if SHORTEST <= steps_a_day <= min(LONGEST, total / FEWEST_SERIES):
        return round(steps_a_day)
    return int(np.clip(total // ENOUGH_WINDOWS, SHORTEST, USUAL))


def _windows(series: Series, places: np.ndarray, steps: int) -> Float[np.ndarray, "window time channel"]:
    """In time order, without overlap. A detection limit is no reading."""
    numbers, window = np.unique(places // steps, return_inverse=True)
    known = ~np.isnan(series.values) & (True if series.below is None else ~series.below)
    totals, counts = np.zeros((2, len(numbers), steps, known.shape[1]))
    np.add.at(totals, (window, places % steps), np.where(known, series.values, 0))
    np.add.at(counts, (window, places % steps), known)
    means = np.divide(totals, counts, out=np.full(totals.shape, np.nan), where=counts > 0)
    return means[counts.any(axis=2).sum(axis=1) >= FEWEST_ROWS]
