"""Tracks a plant whose dynamics can be differentiated, with a bank of filters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Float

from lmos.control import motion
from lmos.control.bank import CHUNK, Bank, Hypotheses, Outlook, follow
from lmos.control.dynamics import AbstractPlant, Disturbed, Stretch
from lmos.control.tracker import AbstractTracker, Inputs, Jacobians, Response, Run
from lmos.errors import FitError
from lmos.model.statespace.programs import on_device
from lmos.model.statespace.templates import SCALE_READINGS, WORST_MISFIT
from lmos.series import Prediction, Query, Series


@dataclass(frozen=True, eq=False)
class Observer(AbstractTracker):
    plant: AbstractPlant
    dynamics: Disturbed
    hypotheses: Hypotheses
    last_readings: Float[np.ndarray, "2 channel"]
    """Each channel's last reading, and the last that was taken in."""
    bank: Bank | None = None
    outlook: Any = None
    moment: Any = None
    """The last stretch."""
    misfit: Any = SCALE_READINGS
    readings: Any = SCALE_READINGS
    """The ratio of these two is the series' own scale of variance, for each channel."""

    @staticmethod
    def of(plant: AbstractPlant, step: float, static: Sequence[bool] = ()) -> "Observer":
        """Before any row. `step` is the usual time from one row to the next."""
        dynamics = Disturbed(plant.dynamics, plant.restarts.shape[1])
        dynamics, hypotheses = on_device((dynamics, Hypotheses.about(plant, step, static)))
        return Observer(plant, dynamics, hypotheses, np.full((2, plant.layout.channels), np.nan))

    def after(self, rows: Series, gap: float) -> Self:
        return self.through(rows, gap)[0]

    def through(self, rows: Series, gap: float = 0.0) -> tuple[Self, Outlook]:
        """Also the outlook after each row."""
        if (bank := self.bank) is None:
            held = rows.inputs[0] * ~self.plant.layout.impulse
            beginning = self.plant.begin(held, rows.clock[0])
            bank, gap = Bank.at(beginning, jax.device_get(self.hypotheses)), beginning.lead
        else:
            held = self.moment.inputs
        values, last_readings = self._screened(rows)
        stretches, places = self.plant.stretches(rows, gap, held)
        bank, outlooks = _follow(self.dynamics, self.hypotheses, bank, stretches, places, values)
        if not np.isfinite(outlooks.mean[-1] + outlooks.variance[-1]).all():
            raise FitError("The model has no finite state after this row. Check it for extreme values.")
        taken = ~np.isnan(outlooks.misfits)
        return replace(
            self,
            last_readings=last_readings,
            bank=bank,
            outlook=Outlook(*(part[-1:] for part in outlooks)),
            moment=Stretch(*(part[-1] for part in stretches)),
            misfit=self.misfit + np.minimum(outlooks.misfits**2, WORST_MISFIT).sum(0, where=taken) @ self.plant.alike,
            readings=self.readings + taken.sum(0) @ self.plant.alike,
        ), outlooks

    def now(self) -> Prediction:
        return self._prediction(self.outlook)

    def predict(self, rows: Series, query: Query) -> Prediction:
        assert self.bank is not None
        rows, asked = _with_rows_at(rows, query, self.plant.layout.impulses)
        stretches, places = self.plant.stretches(rows, 0.0, self.moment.inputs)
        outlooks = _follow(self.dynamics, self.hypotheses.trusting(), self.bank, stretches, places, rows.values)[1]
        return self._prediction(Outlook(*(part[asked] for part in outlooks)))

    def responder(self, rows: Series, steered: np.ndarray) -> Callable[[Inputs], Response]:
        course, state = motion.Course.over(self.plant, rows.clock, rows.times[1]), self.outlook.state[0]
        return lambda inputs: Response(*jax.device_get(motion.respond(self.dynamics, state, course, inputs, steered)))

    def linearize(self) -> tuple[Float[np.ndarray, " latent"], Jacobians]:
        own, state = slice(self.dynamics.latent), self.outlook.state[0]
        a, b, c, d = jax.device_get(motion.jacobians(self.dynamics, state, self.moment, self.plant.layout.impulse))
        return state[own], Jacobians(a[own, own], b[own], c[:, own], d)

    def run(self, rng: np.random.Generator | None) -> Run:
        states = self.outlook.state

        def step(rows: Series) -> np.ndarray:
            nonlocal states
            states, readings = motion.simulate(
                self.plant, self.dynamics, states, rows.inputs[:1], rows.clock[None], rows.times[1], rng
            )
            return readings[0]

        return step

    def _screened(self, rows: Series) -> tuple[np.ndarray, np.ndarray]:
        """Without limits, or wild readings that the one before does not bear out. And the new `last_readings`."""
        values = rows.exact.copy()
        last = self.last_readings.copy()
        for row in values:
            wild = (np.abs(row - last) > self.plant.tolerance).all(0)
            np.copyto(last[0], row, where=~np.isnan(row))
            row[wild] = np.nan
            np.copyto(last[1], row, where=~np.isnan(row))
        return values, last

    def _prediction(self, outlook: Outlook) -> Prediction:
        scale = self.plant.widening * self.misfit / self.readings
        variance = outlook.variance + self.plant.estimation * outlook.noise
        return Prediction(np.asarray(outlook.mean), scale * variance, scale * outlook.noise)


def _follow(
    dynamics: Disturbed, hypotheses: Hypotheses, bank: Bank, stretches: Stretch, places: np.ndarray, values: np.ndarray
) -> tuple[Bank, Outlook]:
    """A chunk at a time. The `values` are read, and the outlooks given, at the ends of the stretches at `places`."""
    total, parts = len(stretches.elapsed), []
    readings = np.full((total, values.shape[1]), np.nan)
    readings[places] = values
    for start in range(0, total, CHUNK):
        own = np.minimum(np.arange(start, start + CHUNK), total - 1)
        chunk = Stretch(*(part[own] for part in stretches))
        bank, outlook = follow(dynamics, hypotheses, bank, chunk, readings[own], min(CHUNK, total - start))
        parts.append(outlook)
    return bank, Outlook(*(np.concatenate(pieces)[places] for pieces in zip(*parts, strict=True)))


def _with_rows_at(rows: Series, query: Query, impulses: tuple[int, ...]) -> tuple[Series, np.ndarray]:
    """With one more row for each query, and where those are."""
    held = rows.inputs[np.searchsorted(rows.times, query.times, "right") - 1]
    held[:, impulses] = 0
    times = np.concatenate([rows.times, query.times])
    order = np.argsort(times, kind="stable")
    values = np.full((len(times), rows.values.shape[1]), np.nan)
    clock, inputs = np.concatenate([rows.clock, query.clock]), np.concatenate([rows.inputs, held])
    return Series(times[order], clock[order], values, inputs[order]), np.argsort(order)[len(rows.times) :]
