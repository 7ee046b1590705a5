"""A first look at lmos: hide nine readings in ten from simulated grid faults, and get them back."""

from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lmos.datasets import load_events
from lmos.estimator import LatentMoS

KEPT = 0.1
LEVEL = 90
_SHOWN = ("frequency", "rotor_speed", "active_power", "voltage")


@dataclass(frozen=True)
class Demo:
    """Three tables with the same rows, for faults that the model was not fitted on."""

    model: LatentMoS
    truth: pd.DataFrame
    readings: pd.DataFrame
    predicted: pd.DataFrame

    @classmethod
    def run(cls) -> "Demo":
        train, truth = load_events()
        rng = np.random.default_rng(0)
        model = LatentMoS(time="t", series="id").fit(_thin(train, rng))
        readings = _thin(truth, rng)
        return cls(model, truth, readings, model.predict(readings, level=LEVEL))

    def errors(self) -> pd.DataFrame:
        """For each channel, the RMSE at the hidden cells as a share of its standard deviation, and the coverage."""
        channels = list(self.model.schema_.roles.channels)
        truth = self.truth[channels].where(self.readings[channels].isna())
        low, high = (self.predicted[[f"{name}-{end}-{LEVEL}" for name in channels]].to_numpy() for end in ("lo", "hi"))
        methods = {"lmos": self.predicted[channels], "linear": self._interpolated()[channels]}
        errors = {name: ((filled - truth) ** 2).mean() ** 0.5 / truth.std() for name, filled in methods.items()}
        return pd.DataFrame(errors | {"coverage": (truth.ge(low) & truth.le(high)).sum() / truth.count()})

    def draw(self, file: BinaryIO) -> None:
        """Save a PNG of the series whose error is the median."""
        shown = list(_SHOWN)
        misses = ((self.predicted[shown] - self.truth[shown]) / self.truth[shown].std()) ** 2
        ranked = misses.sum(axis=1).groupby(self.truth["id"]).sum().sort_values().index
        rows = self.truth["id"] == ranked[len(ranked) // 2]
        truth, readings, predicted, lines = (
            table[rows] for table in (self.truth, self.readings, self.predicted, self._interpolated())
        )
        figure = Figure(figsize=(10, 5), layout="constrained")
        for axes, name in zip(figure.subplots(2, 2, sharex=True).flat, shown, strict=True):
            time, low, high = truth["t"], predicted[f"{name}-lo-{LEVEL}"], predicted[f"{name}-hi-{LEVEL}"]
            axes.plot(time, readings[name], "o", color="black", markersize=4.5, zorder=4, label="readings")
            axes.plot(time, truth[name], "--", color="black", linewidth=1, zorder=3, label="truth")
            axes.plot(time, predicted[name], color="C0", linewidth=2, label="lmos")
            axes.fill_between(time, low, high, color="C0", alpha=0.2, linewidth=0, label=f"{LEVEL}% band")
            axes.plot(time, lines[name], color="C1", linewidth=1, zorder=1, label="linear interpolation")
            axes.set_title(name.replace("_", " "), loc="left", fontsize=10)
            axes.ticklabel_format(useOffset=False)
            axes.spines[["top", "right"]].set_visible(False)
        figure.supxlabel("seconds", fontsize=10)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
        figure.savefig(file, format="png", dpi=110)

    def _interpolated(self) -> pd.DataFrame:
        return self.readings.groupby("id").transform(lambda column: column.interpolate(limit_direction="both"))


def _thin(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Keep a random tenth of each series' readings, at other times for each channel."""
    values = table.drop(columns=["id", "t"])
    ranks = pd.DataFrame(rng.random(values.shape), columns=values.columns).groupby(table["id"]).rank(pct=True)
    return table.assign(**values.where(ranks <= KEPT))
