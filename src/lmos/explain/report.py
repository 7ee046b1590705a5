"""`Report`: what `LatentMoS.explain` returns."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lmos.data.files import replacing
from lmos.data.panel import Panel
from lmos.data.results import Bands, decode
from lmos.data.schema import Schema
from lmos.errors import InputError
from lmos.evaluation.scores import Evaluation, TooFewReadingsError, in_units, joined
from lmos.evaluation.stretches import Stretch, stretches
from lmos.explain import summary
from lmos.explain.modes.finding import Finding, find, find_driven
from lmos.explain.modes.tables import ModeTables
from lmos.explain.surprises import surprises
from lmos.explain.workings import POINTS, Passage, Workings, resting_rates, workings
from lmos.model.base import AbstractModel
from lmos.series import Query

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STRETCHES = 8
HOLDS = 0.25
"""A flow holds if a displacement changes by less than this many powers of e along a stretch."""


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What a model makes of a table. Each part is worked out when it is first used.

    Gates, latent paths and stability are taken along a few stretches, spread over the table.
    """

    model: AbstractModel
    schema: Schema
    panel: Panel
    evaluate: Callable[[], Evaluation]

    def __post_init__(self) -> None:
        if not (np.isfinite(self.panel.values) & ~self.panel.below).any():
            raise InputError("The table holds no readings to explain. Give rows in which the channels were measured.")

    @cached_property
    def modes(self) -> pd.DataFrame:
        """One row for each oscillation or decay in the signal, strongest first, with 90% intervals."""
        return ModeTables(self.finding, self.panel).modes()

    @cached_property
    def shapes(self) -> pd.DataFrame:
        """Each mode's amplitude in each channel, and its phase in degrees ahead of the strongest channel."""
        return ModeTables(self.finding, self.panel).shapes()

    @cached_property
    def variation(self) -> pd.DataFrame:
        """Each mode, measured again in single series or in parts of one record."""
        return ModeTables(self.finding, self.panel).variation()

    @cached_property
    def gates(self) -> pd.DataFrame:
        """Each expert's mean weight at each level. A weight trades against its expert's rate, so it is not unique."""
        experts, passages = self.workings.experts, self.workings.passages
        means = np.concatenate([each.weights for each in passages]).mean(0) if passages else np.zeros((0, 0))
        rows = [(level, experts[expert], weight) for (level, expert), weight in np.ndenumerate(means)]
        return pd.DataFrame(rows, columns=["level", "expert", "weight"])

    @cached_property
    def gates_over_time(self) -> pd.DataFrame:
        """The series, the time, the level, and a column for each expert."""

        def columns(level: int, passage: Passage) -> dict[str, object]:
            return {"level": level} | dict(zip(self.workings.experts, passage.weights[:, level].T, strict=True))

        tables = [self._along(partial(columns, level)) for level in range(len(self.workings.defects))]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    @cached_property
    def latent(self) -> pd.DataFrame:
        """The series, the time, and the latent state's first three principal components."""
        if not self.workings.passages:
            return pd.DataFrame()
        states = np.concatenate([each.states for each in self.workings.passages])
        centre = states.mean(0)
        axes = np.linalg.svd(states - centre, full_matrices=False).Vh[:3]
        return self._along(lambda each: {f"pc{n}": (each.states - centre) @ axis for n, axis in enumerate(axes, 1)})

    @property
    def equivariance_defect(self) -> pd.Series:
        """For each level, from 0 where the flow commutes with its frozen parts, to at most the root of 2."""
        return pd.Series(self.workings.defects, name="defect", dtype=float).rename_axis("level")

    @cached_property
    def growth(self) -> pd.DataFrame:
        """The series, the time, and the rate at which the flow grows a small displacement there."""
        return self._along(lambda passage: {"growth": passage.growth})

    @cached_property
    def stability(self) -> str | None:
        """Whether the learned flow "contracts", "holds" or "grows" along the data."""
        powers = [np.trapezoid(each.growth, each.times) for each in self.workings.passages]
        if not powers:
            return None
        return "holds" if abs(power := np.mean(powers)) < HOLDS else "grows" if power > 0 else "contracts"

    @cached_property
    def surprises(self) -> pd.DataFrame:
        """The ten readings least likely under the model, with their times."""
        return surprises(self.panel, self.model.predict)

    @cached_property
    def evaluation(self) -> Evaluation | None:
        """None if the series are too short to hide readings from."""
        try:
            return self.evaluate()
        except TooFewReadingsError:
            return None

    @cached_property
    def curves(self) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        """For each stretch: its readings, and the model's curves with their 90% bands."""
        series = [each.series for each in self.sample]
        grids = [np.linspace(0, each.times[-1], 2 * POINTS) for each in series]
        queries = [Query(times, each.clock[0] + times) for times, each in zip(grids, series, strict=True)]
        pairs = []
        for stretch, times, answer in zip(self.sample, grids, self.model.predict(series, queries), strict=True):
            means, bounds = decode(self.panel, joined([answer]), Bands((90,), noise=True))
            readings = pd.DataFrame(in_units(self.panel, stretch.series.values))
            keys = stretch.keys(self.panel, stretch.series.times), stretch.keys(self.panel, times)
            pairs.append((keys[0].join(readings), keys[1].join(pd.DataFrame(means | bounds))))
        return pairs

    def plot(self, part: str | None = None) -> "Figure":
        """One of "predictions", "modes", "gates", "geometry" and "evaluation", or all in one figure."""
        from lmos.explain.plots import plot  # Matplotlib is slow to import, and most uses of a model need none.

        return plot(self, part)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """One page that needs no other file and no network. It is also written to `path`, if that is given."""
        from lmos.explain.page import page

        text = page(self)
        if path is not None:
            with replacing(path) as file:
                file.write(text.encode())
        return text

    def __repr__(self) -> str:
        return "\n".join(summary.sentences(self))

    @cached_property
    def sample(self) -> list[Stretch]:
        return stretches(self.panel.series, rows=2 * POINTS, most=STRETCHES)

    @cached_property
    def workings(self) -> Workings:
        return workings(self.model, [each.series for each in self.sample])

    @cached_property
    def finding(self) -> Finding:
        series, hints = self.panel.series, resting_rates(self.model)
        return find_driven(series, self.model.predict, self.schema.layout, hints) or find(series, hints)

    def _along(self, columns: Callable[[Passage], dict[str, object]]) -> pd.DataFrame:
        tables = [
            pd.concat([stretch.keys(self.panel, passage.times), pd.DataFrame(columns(passage))], axis=1)
            for stretch, passage in zip(self.sample, self.workings.passages, strict=False)
        ]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
