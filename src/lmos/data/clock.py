"""The time axis: a table's times as exact instants, as a model's floats, and back.

*Instants* are a NumPy array of int64, float64 or datetime64 (in UTC where there is a zone). Only their differences
become floats, so stamps a nanosecond apart stay apart at any date.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from lmos.data.cells import times_of
from lmos.data.durations import SECONDS, number_in, positive, seconds_in, spell, unit_named
from lmos.data.frames import listed
from lmos.errors import InputError
from lmos.series import WEEK

_SECOND = np.timedelta64(1, "s")
_A_MONDAY = np.datetime64("1970-01-05", "s")
_EARLIEST_EPOCH = 3e8
"""In seconds: 1979. Numbers with a unit that start earlier are a stopwatch's, not dates."""


@dataclass(frozen=True)
class Clock:
    """A model's time is in seconds wherever the unit is known, and otherwise in the table's own numbers."""

    dated: bool
    zone: str | None = None
    unit: str | None = None
    """The unit of plain numbers, as a key of `SECONDS`."""
    kind: Literal["none", "shared", "calendar"] = "none"
    zero: int | float = 0
    """The instant from which a shared clock counts, where no origin column gives it."""
    step: float = 1.0
    """The usual time from one row to the next."""

    @classmethod
    def of(cls, column: pd.Series, time_unit: str | None) -> "Clock":
        """The axis that `column` lies on. How its series relate is left for the caller to fill in."""
        unit = unit_named(time_unit)
        if time_unit is not None and unit is None:
            raise InputError(f"`time_unit` must be one of {listed(SECONDS)}, but got {time_unit!r}.")
        times = times_of(column)
        if times.dtype.kind == "M":
            return cls(True, zone=pa.timestamp("s", times.dt.tz).tz, unit=unit)
        if times.dtype.kind == "m":
            return cls(False, unit=unit or "s")
        return cls(bool(unit and times.min() * SECONDS[unit] >= _EARLIEST_EPOCH), unit=unit)

    def read(self, column: pd.Series, like: Any = None) -> tuple[np.ndarray, Any]:
        """The instants of a column without gaps, and the dtype in which to give such times back.

        Dates without a zone are taken to be in that of the dtype `like`, or else in the clock's.
        """
        times = times_of(column)
        kind = times.dtype.kind
        if not len(times):
            return np.empty(0, "datetime64[s]" if self.dated else np.int64), like
        if self.dated and kind in "iuf" and self.unit:
            times = self._from_epoch(times)
        elif kind == "m" and self.unit and not self.dated:
            return times.to_numpy() / _SECOND / SECONDS[self.unit], times.dtype
        elif kind == "m" or self.dated != (kind == "M"):
            raise InputError(
                f"{column.name!r} holds {column.iloc[0]}, but the model's times are "
                f"{'dates' if self.dated else 'numbers'}. Give all times in that form, or fit with `time_unit`."
            )
        if not self.dated:
            return times.to_numpy(np.float64 if kind == "f" else np.int64), times.dtype

        zone = getattr(like, "tz", None) or self.zone
        if times.dt.tz is None and zone is not None:
            times = _localise(times, zone)
        elif times.dt.tz is not None and zone is None and self.unit is None:
            raise InputError(
                f"{column.name!r} holds times in {times.dt.tz}, but the model's times have no zone. "
                "Drop it with `.dt.tz_localize(None)`, or fit on times with a zone."
            )
        return (times if times.dt.tz is None else times.dt.tz_convert(None)).to_numpy(), times.dtype

    def _from_epoch(self, numbers: pd.Series) -> pd.Series:
        try:
            dates = pd.to_datetime(numbers, unit=self.unit.replace("min", "m"), utc=self.zone is not None)  # type: ignore[union-attr]
        except (OverflowError, ValueError) as error:
            raise InputError(
                f"{numbers.name!r} holds {numbers.max()}, which is no date when counted in {self.unit}. "
                "Check `time_unit`."
            ) from error
        return dates.dt.round("us") if numbers.dtype.kind == "f" else dates  # A float holds no finer part of a date.

    def write(self, instants: np.ndarray, like: Any) -> pd.Index:
        """Instants as the user's times, in the zone or form of the dtype `like`."""
        if like.kind == "m":
            return pd.to_timedelta(instants * SECONDS[str(self.unit)], unit="s")
        if (zone := getattr(like, "tz", None)) is not None:
            return pd.DatetimeIndex(instants).tz_localize("UTC").tz_convert(zone)
        return pd.Index(instants)

    def elapsed(self, instants: Any, since: Any) -> np.ndarray:
        """The model's time from `since` to `instants`."""
        if not self.dated:
            return (instants - since) * self._tick
        # Whole seconds go apart from their fractions, because nanoseconds overflow in 292 years.
        whole, whole_since = instants.astype("datetime64[s]"), since.astype("datetime64[s]")
        return (whole - whole_since) / _SECOND + ((instants - whole) - (since - whole_since)) / _SECOND

    def face(self, instants: np.ndarray, origins: np.ndarray | None) -> np.ndarray:
        """What a model reads off the clock at these instants: `Series.clock`."""
        if origins is not None:
            return self.elapsed(instants, origins)
        if self.dated:
            wall = self.write(instants, pd.DatetimeTZDtype(tz=self.zone)).tz_localize(None) if self.zone else instants
            return self.elapsed(np.asarray(wall), _A_MONDAY) % WEEK
        return self.elapsed(instants, self.zero) if self.kind == "shared" else np.zeros(len(instants))

    def length(self, value: object, name: str) -> float:
        """A setting such as `horizon`, in the model's time."""
        seconds, number = seconds_in(value), number_in(value)
        if self.dated:
            expected = "a positive duration such as '100ms', '15min' or '30D' on a date axis"
            return positive(seconds, value, name, expected)
        if self.unit:
            expected = f"a positive duration such as '2s', or a number of {self.unit}"
            return positive(seconds or (number and number * self._tick), value, name, expected)
        expected = "a positive number on a numeric time axis (fit with `time_unit` to use durations)"
        return positive(number, value, name, expected)

    def advance(self, instants: np.ndarray, counts: np.ndarray, step: float) -> np.ndarray:
        """Each instant, moved on by its count of steps, with no more digits than that takes."""
        if self.dated:
            return _advance_dates(instants, counts, step)
        step = float(f"{step / self._tick:.15g}")
        if instants.dtype.kind == "i" and step.is_integer() and instants.max() + counts.max() * step < 2**62:
            return instants + counts * int(step)
        if step < np.spacing(largest := float(np.abs(instants).max())):
            raise InputError(
                f"A step of {step:g} is too fine for times as large as {largest:g}. Give a larger `every`."
            )
        return np.round(instants + counts * step, 10 - math.floor(math.log10(step)))

    def spell(self, length: float) -> str:
        return spell(length) if self.in_seconds else f"{length:.4g}"

    def describe(self) -> str:
        axis = f"dates in {self.zone}" if self.zone else "dates" if self.dated else "numbers"
        axis += f", given in {self.unit}" if self.unit else ""
        meaning = {
            "none": "only time differences matter",
            "shared": "the series share a zero",
            "calendar": "the time of day and week may matter",
        }
        return f"{axis}; usual step {self.spell(self.step)}; {meaning[self.kind]}"

    @property
    def in_seconds(self) -> bool:
        return self.dated or self.unit is not None

    @property
    def _tick(self) -> float:
        return SECONDS[self.unit] if self.unit else 1.0


def _localise(times: pd.Series, zone: Any) -> pd.Series:
    local = times.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    if local.hasnans:
        raise InputError(
            f"{times.name!r} holds {times[local.isna()].iloc[0]}, which a clock change in {zone} skips or repeats. "
            "Give these times with their zone."
        )
    return local


def _advance_dates(instants: np.ndarray, counts: np.ndarray, step: float) -> np.ndarray:
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
    coarsest = per_second[np.datetime_data(instants.dtype)[0]]
    exact = (unit for unit, rate in per_second.items() if rate >= coarsest and round(step * rate) / rate == step)
    unit = next(exact, "ns")
    ticks = round(step * per_second[unit])
    seconds = instants.astype("datetime64[s]").astype(np.int64)
    furthest = max(-float(seconds.min()), float(seconds.max()) + float(counts.max()) * step)
    if ticks == 0 or furthest > min(2**63 / per_second[unit], 2.5e11):
        raise InputError(f"Dates cannot hold {counts.max():,} steps of {spell(step)}. Check `every` and `horizon`.")
    return instants + (counts * ticks).astype(f"timedelta64[{unit}]")
