"""A live state estimate in the user's names, units and times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy
from jaxtyping import Float

from lmos.control.learned import LearnedPlant
from lmos.control.observer import Observer
from lmos.control.replay import Replay
from lmos.control.tracker import AbstractTracker, Jacobians
from lmos.data import targets
from lmos.data.feed import Feed
from lmos.data.frames import Label, as_frame, listed, with_index_columns
from lmos.data.inputs import with_future
from lmos.data.panel import Answer, Panel
from lmos.data.results import Bands, decode, predicted
from lmos.data.rows import Rows
from lmos.data.scaling import slopes
from lmos.data.schema import Schema, without_codes
from lmos.errors import InputError
from lmos.model.base import AbstractModel
from lmos.model.paper.model import PaperModel
from lmos.model.statespace.model import StateSpaceModel
from lmos.series import Prediction, Query, Series

REPLICATES = 16
"""Of the rows at one time, this many are taken in again when a later one changes the inputs."""
_NO_ID = pd.Index([None])
_UNSTARTED = "The stream has had no row yet, so it has no time. Call `update` first."


def tracker_for(model: AbstractModel, schema: Schema) -> AbstractTracker:
    if isinstance(model, PaperModel):
        return Replay(model)
    assert isinstance(model, StateSpaceModel)
    return observer_for(model, schema)


def observer_for(model: StateSpaceModel, schema: Schema) -> Observer:
    return Observer.of(LearnedPlant(model, schema.layout), schema.clock.step, schema.static)


@dataclass(frozen=True)
class Present:
    """The latest instant. Its rows stay open, because the inputs given last hold for all of them, as in a table."""

    instant: np.ndarray
    dtype: Any
    origin: np.ndarray | None
    before: AbstractTracker
    gap: float
    """From `before` to here."""
    values: Float[np.ndarray, "row channel"]
    inputs: Float[np.ndarray, " input"]


class Stream:
    """Takes readings and inputs as they come, in constant time and memory. `LatentMoS.stream` makes one."""

    def __init__(self, schema: Schema, tracker: AbstractTracker, model: AbstractModel | None = None) -> None:
        self.schema, self.model, self._tracker, self._feed = schema, model, tracker, Feed(schema)
        self._present: Present | None = None
        self.last_plan: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None
        """Its instant, its times from then and its inputs. The next plan starts from it."""

    def update(self, time: Any, row: Any) -> Self:
        """Take in any of the channels and inputs at `time`. A row that is refused changes nothing.

        An input holds until it is given again. Another update at the same time adds its readings and replaces the
        inputs that it names. An impulse that it adds comes after the readings that were given before.
        """
        last, impulse = self._present, self.schema.layout.impulse
        instant, dtype = self._feed.instant(time, last and last.dtype)
        values, inputs, origin = self._feed.row(row)
        if last is None:
            held = np.nan_to_num(inputs) * ~impulse
            present = Present(instant, dtype, self._origin(origin, dtype), self._tracker, 0.0, values[None][:0], held)
        elif (gap := float(self.schema.clock.elapsed(instant, last.instant)[0])) > 0:
            held = last.inputs * ~impulse
            present = Present(instant, dtype, last.origin, self._tracker, gap, last.values[:0], held)
        elif gap < 0:
            raise InputError(f"The time {time} is before that of the last update, {self.time}. Give rows in order.")
        elif len(last.values) >= REPLICATES or (
            np.nan_to_num(inputs[impulse]).any() and not last.inputs[impulse].any()
        ):
            settled = last.before.after(self._rows(last, last.inputs * ~impulse), last.gap)
            present = replace(last, before=settled, gap=0.0, values=last.values[:0])
        else:
            present = last
        if not len(present.values) or not np.isnan(values).all():
            present = replace(present, values=np.vstack([present.values, values]))
        return self._settle(replace(present, inputs=np.where(np.isnan(inputs), present.inputs, inputs)))

    def catch_up(self, panel: Panel) -> Self:
        """Start a new stream from the rows of one series."""
        rows = panel.rows
        if len(rows.ids) > 1:
            raise InputError(f"A stream follows one series, but the data holds {listed(rows.ids)}. Pass one of them.")
        series = panel.series[0]
        first = int(np.searchsorted(series.times, series.times[-1]))
        latest, last = series.rows(slice(first, None)), max(first - 1, 0)
        present = Present(
            instant=rows.instants[panel.kept][-1:],
            dtype=rows.time_dtype,
            origin=rows.origins,
            before=self._tracker.after(series.rows(slice(first)), 0.0) if first else self._tracker,
            gap=series.times[-1] - series.times[last],
            values=latest.exact,
            inputs=latest.inputs[0],
        )
        return self._settle(present)

    @property
    def present(self) -> Present:
        if self._present is None:
            raise InputError(_UNSTARTED)
        return self._present

    @property
    def tracker(self) -> AbstractTracker:
        if self._present is None:
            raise InputError(_UNSTARTED)
        return self._tracker

    @property
    def time(self) -> Any:
        """Of the last update."""
        return self.schema.clock.write(self.present.instant, self.present.dtype)[0]

    @property
    def latent(self) -> Float[np.ndarray, " latent"]:
        """The state, in the coordinates of `linearize`."""
        return self.tracker.linearize()[0]

    def estimate(self, *, level: float | Sequence[float] | None = None, noise: bool = True) -> dict[Label, float]:
        """Every channel now, measured or not. `level` and `noise` are as in `LatentMoS.predict`."""
        bands, panel, now = Bands.of(level, noise), self._panel(), self.tracker.now()
        means, bounds = decode(panel, Answer(now.mean, now.variance, now.noise, np.array([now.dof])), bands)
        return {label: column.item() for label, column in (means | bounds).items()}

    def forecast(
        self,
        horizon: Any,
        every: Any = None,
        *,
        future: Any = None,
        level: float | Sequence[float] | None = None,
        noise: bool = True,
    ) -> pd.DataFrame:
        """As `LatentMoS.forecast`, from the last update on. The inputs hold, unless `future` changes them."""

        def predict(series: Sequence[Series], queries: Sequence[Query]) -> list[Prediction]:
            return [self.tracker.predict(self.onward(series[0]), queries[0])]

        bands, panel = Bands.of(level, noise), self.ahead(future)
        return predicted(panel, predict, targets.following(panel, self.present.instant, horizon, every), bands)

    def linearize(self, every: Any = None) -> Jacobians:
        """A, B, C and D about the present state and inputs, in the columns' own units and order.

        Time is in seconds wherever the unit is known. With `every`, the system is discrete, with held inputs.
        """
        schema, (a, b, c, d) = self.schema, self.tracker.linearize()[1]
        per_input = 1 / np.array([each.scale for each in schema.inputs])
        per_channel = slopes(schema.channels, self.tracker.now().mean[0])
        found = Jacobians(a, b * per_input, per_channel @ c, per_channel @ d * per_input)
        if every is None:
            return found
        a, b, c, d, _ = scipy.signal.cont2discrete(found, schema.clock.length(every, "every"))
        return Jacobians(a, np.where(schema.layout.impulse, a @ found.B, b), c, d)

    def ahead(self, future: Any) -> Panel:
        """The present inputs as a series of one row, and then the rows of `future`."""
        panel = self._panel()
        if future is None:
            return panel
        table = with_index_columns(as_frame(future, "future"))
        rows = with_future(panel.rows, table, panel.roles, panel.clock)
        # The present inputs are known, so what was planned for the past no longer counts.
        past = panel.clock.elapsed(rows.instants, self.present.instant) < -1e-9 * panel.clock.step
        rows = rows.take(~past)
        rows = replace(rows, instants=np.maximum(rows.instants, self.present.instant))
        return self.schema.encode(table.iloc[:0], panel.roles, without_codes(rows, panel.roles, self.schema.codes))

    def onward(self, rows: Series) -> Series:
        """Rows that begin now, less the impulses that the tracker has already been given."""
        inputs = rows.inputs.copy()
        inputs[0] -= self.present.inputs * self.schema.layout.impulse
        return replace(rows, inputs=inputs)

    def _panel(self) -> Panel:
        schema, present = self.schema, self.present
        unread, zero = np.full((1, len(schema.channels)), np.nan), np.zeros(1, int)
        given = schema.own_inputs(present.inputs[None])
        rows = Rows(_NO_ID, present.origin, present.dtype, zero, present.instant, unread, unread > 0, given, zero)
        values = np.full((1, schema.layout.channels), np.nan)
        roles = replace(schema.roles, series=None)
        return Panel(roles, schema.clock, schema.channels, rows, values, values > 0, present.inputs[None])

    def _origin(self, given: Any, like: Any) -> np.ndarray | None:
        if (label := self.schema.roles.origin) is not None and pd.isna(given):
            raise InputError(f"The model counts time from {label!r}. Give it in the first row.")
        return None if label is None else self._feed.instant(given, like)[0]

    def _rows(self, present: Present, inputs: Float[np.ndarray, " input"]) -> Series:
        count, clock = len(present.values), self.schema.clock.face(present.instant, present.origin)
        repeated = np.where((np.arange(count) > 0)[:, None] & self.schema.layout.impulse, 0, inputs)
        return Series(np.zeros(count), clock.repeat(count), present.values, repeated)

    def _settle(self, present: Present) -> Self:
        self._tracker, self._present = present.before.after(self._rows(present, present.inputs), present.gap), present
        return self
