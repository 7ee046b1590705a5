"""A first look at lmos: hide nine readings in ten from a simulated oscillator, and get them back."""

from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lmos.datasets import predator_prey
from lmos.estimator import LatentMoS

KEPT = 0.1
LEVEL = 90
NOISE = 0.06
CHANNELS = ["prey", "predators"]


@dataclass(frozen=True)
class Demo:
    """Tables with the same rows, for series that the model was not fitted on."""

    model: LatentMoS
    truth: pd.DataFrame
    noisy: pd.DataFrame
    """What a reading of each cell would have been."""
    readings: pd.DataFrame
    predicted: pd.DataFrame

    @classmethod
    def run(cls) -> "Demo":
        rng = np.random.default_rng(0)
        train, truth = predator_prey(24, seed=1), predator_prey(20, seed=2)
        model = LatentMoS(time="t", series="id").fit(_thin(_measure(train, rng), rng))
        noisy = _measure(truth, rng)
        readings = _thin(noisy, rng)
        return cls(model, truth, noisy, readings, model.predict(readings, level=LEVEL))

    def errors(self) -> pd.DataFrame:
        """For each channel, the RMSE at the hidden cells, and the share of their readings that the band holds."""
        truth, noisy = (table[CHANNELS].where(self.readings[CHANNELS].isna()) for table in (self.truth, self.noisy))
        low, high = (self.predicted[[f"{name}-{end}-{LEVEL}" for name in CHANNELS]].to_numpy() for end in ("lo", "hi"))
        methods = {"lmos": self.predicted[CHANNELS], "linear": self._interpolated()[CHANNELS]}
        errors = {name: ((filled - truth) ** 2).mean() ** 0.5 for name, filled in methods.items()}
        return pd.DataFrame(errors | {"coverage": (noisy.ge(low) & noisy.le(high)).sum() / noisy.count()})

    def draw(self, file: BinaryIO) -> None:
        """Save a PNG of the series whose error is the median."""
        misses = (self.predicted[CHANNELS] - self.truth[CHANNELS]) ** 2
        ranked = misses.sum(axis=1).groupby(self.truth["id"]).sum().sort_values().index
        rows = self.truth["id"] == ranked[len(ranked) // 2]
        truth, readings, predicted, lines = (
            table[rows] for table in (self.truth, self.readings, self.predicted, self._interpolated())
        )
        figure = Figure(figsize=(10, 4.2), layout="constrained")
        for axes, name in zip(figure.subplots(2, sharex=True), CHANNELS, strict=True):
            time, low, high = truth["t"], predicted[f"{name}-lo-{LEVEL}"], predicted[f"{name}-hi-{LEVEL}"]
            axes.plot(time, readings[name], "o", color="black", markersize=4.5, zorder=4, label="readings")
            axes.plot(time, truth[name], "--", color="black", linewidth=1, zorder=3, label="truth")
            axes.plot(time, predicted[name], color="C0", linewidth=2, label="lmos")
            axes.fill_between(time, low, high, color="C0", alpha=0.2, linewidth=0, label=f"{LEVEL}% band")
            axes.plot(time, lines[name], color="C1", linewidth=1, zorder=1, label="linear interpolation")
            axes.set_ylabel(name)
            axes.spines[["top", "right"]].set_visible(False)
        axes.set_xlabel("time")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
        figure.savefig(file, format="png", dpi=110)

    def _interpolated(self) -> pd.DataFrame:
        return self.readings.groupby("id").transform(lambda column: column.interpolate(limit_direction="both"))


def _measure(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return table.assign(**table[CHANNELS] + NOISE * rng.normal(size=(len(table), len(CHANNELS))))


def _thin(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Keep a random tenth of each series' readings, at other times for each channel."""
    values = table[CHANNELS]
    ranks = pd.DataFrame(rng.random(values.shape), columns=values.columns).groupby(table["id"]).rank(pct=True)
    return table.assign(**values.where(ranks <= KEPT))
