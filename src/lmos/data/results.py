"""A model's answers as tables in the user's names and units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from lmos.data.durations import number_in
from lmos.data.frames import Label
from lmos.data.options import several
from lmos.data.panel import Answer, Panel, Predict
from lmos.data.scaling import places
from lmos.data.targets import Targets
from lmos.errors import InputError


@dataclass(frozen=True)
class Bands:
    """The intervals asked for."""

    levels: tuple[float, ...]
    noise: bool

    @classmethod
    def of(cls, level: Any, noise: bool) -> "Bands":
        levels = tuple(number_in(each) or 0.0 for each in several(level))
        if not all(1 <= each < 100 for each in levels):
            raise InputError(f"`level` must be a percentage from 1 to under 100, such as 90, but got {level!r}.")
        return cls(levels, bool(noise))


def predicted(panel: Panel, predict: Predict, targets: Targets, bands: Bands) -> pd.DataFrame:
    """The series, the time, each channel and then the bands."""
    means, bounds = decode(
        panel, panel.ask(predict, targets.series, targets.instants, spread=bool(bands.levels)), bands
    )
    return pd.DataFrame(dict(targets.keys.items()) | means | bounds, copy=False)


def imputed(frame: pd.DataFrame, panel: Panel, predict: Predict, bands: Bands, *, mark: bool) -> pd.DataFrame:
    """`frame`, which `panel` was read from, with every channel's cell that holds no reading filled."""
    rows = panel.rows
    unknown = np.isnan(rows.values) | rows.below
    asked = np.flatnonzero((rows.source >= 0) & (unknown.any(axis=1) | bool(bands.levels)))
    answer = panel.ask(predict, rows.series[asked], rows.instants[asked], spread=bool(bands.levels))
    means, bounds = decode(panel, answer, bands)

    def placed(values: np.ndarray, at: np.ndarray, blank: Any = np.nan) -> np.ndarray:
        column = np.full(len(frame), blank)
        column[rows.source[at]] = values
        return column

    given = np.flatnonzero(rows.source >= 0)
    columns, marks = {}, {}
    for position, (label, mean) in enumerate(means.items()):
        values = rows.values[:, position].copy()
        # A cell such as <0.05 becomes the model's estimate, but never more than its limit.
        values[asked] = np.where(unknown[asked, position], np.fmin(mean, values[asked]), values[asked])
        if unknown[given, position].any():
            columns[label] = placed(values[given], given)
        if mark:
            marks[f"{label}-filled"] = placed(unknown[given, position], given, False)
    columns |= {name: placed(values, asked) for name, values in bounds.items()} | marks
    return pd.DataFrame({label: column.array for label, column in frame.items()} | columns, frame.index)


def decode(panel: Panel, answer: Answer, bands: Bands) -> tuple[dict[Label, np.ndarray], dict[Label, np.ndarray]]:
    """The channels' columns, and their bands'."""
    which, dofs = pd.factorize(answer.dof)
    quantiles = {level: scipy.special.stdtrit(dofs, 0.5 + level / 200)[which] for level in bands.levels}
    means: dict[Label, np.ndarray] = {}
    bounds: dict[Label, np.ndarray] = {}
    for label, scaling, own in zip(panel.roles.channels, panel.scalings, places(panel.scalings), strict=True):
        mean = answer.mean[:, own]
        deviation = np.sqrt(np.maximum(answer.variance[:, own] + bands.noise * answer.noise[:, own], 0))
        means[label] = scaling.decode(mean, deviation, 0.0)
        for level, quantile in quantiles.items():
            bounds[f"{label}-lo-{level:g}"] = scaling.decode(mean, deviation, -quantile)
            bounds[f"{label}-hi-{level:g}"] = scaling.decode(mean, deviation, quantile)
    return means, bounds
