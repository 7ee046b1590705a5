"""Time zones and clock changes."""

import datetime as dt
import logging
import re

import numpy as np
import pandas as pd

from lmos.data.files.cells import first
from lmos.data.files.options import option
from lmos.errors import InputError

log = logging.getLogger("lmos")

ZONE = r"Z|(?:UTC|GMT)? ?[+-]\d\d?(?::?\d\d)?|(?-i:[A-Z]{3,5})|utc"

# Hours ahead of UTC. Names that mean several zones, such as IST, are left out.
_NAMED = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2}
_NAMED |= {"EET": 2, "EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "HST": -10}
_NAMED |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8}

# One zone for each common rule of daylight saving.
_SEASONAL = (
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Asia/Jerusalem", "Africa/Cairo"),
    *("America/St_Johns", "America/Halifax", "America/New_York", "America/Chicago", "America/Denver"),
    *("America/Los_Angeles", "America/Anchorage", "America/Mexico_City", "America/Santiago", "America/Sao_Paulo"),
    *("Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland"),
)
_ASK_FOR_ZONE = option("timezone", "Europe/Berlin")


def in_zone(wall: pd.Series, zones: pd.Series, timezone: str | None, series: np.ndarray | None) -> pd.Series:
    """Wall-clock times and the zone written beside each (empty for none) to time stamps."""
    written = zones.dropna().unique().tolist()
    if not any(written):
        return localized(wall, timezone, series)
    minutes = {zone: _minutes_ahead(zone, written) for zone in written}
    offsets = pd.to_timedelta(zones.map(minutes).astype(float), unit="min").dt.as_unit("s")
    instants = (wall - offsets).dt.tz_localize("UTC").rename(wall.name)
    unplaced = (wall.notna() & offsets.isna()).to_numpy()
    if timezone:
        return instants.dt.tz_convert(timezone).mask(unplaced, localized(wall.where(unplaced), timezone, series))
    if unplaced.any():
        zone = zones[unplaced].iloc[0]
        fault = f"is in {zone!r}, which is not the name of one zone" if zone else "has no zone, though others do"
        raise InputError(f"{first(wall, unplaced)} {fault}. Name its zone, as in {_ASK_FOR_ZONE}.")
    if offsets.nunique() == 1:
        return instants.dt.tz_convert(dt.timezone(offsets.max().to_pytimedelta()))
    zone = next((zone for zone in _SEASONAL if _shows(instants, zone, wall)), "UTC")
    log.info("Column %r has several offsets from UTC; its times are given in %s.", wall.name, zone)
    return instants.dt.tz_convert(zone)


def localized(wall: pd.Series, timezone: str | None, series: np.ndarray | None = None) -> pd.Series:
    """Place local times in a zone. The order of the rows tells the two passes through a repeated hour apart."""
    series = np.zeros(len(wall), dtype=int) if series is None else series
    if timezone is None:
        _note_repeated_hour(wall, series)
        return wall
    # Meters stamp the end of each interval, so their clock changes just after the hour and not on it.
    lag = min((pd.Timedelta(0, "us"), pd.Timedelta(1, "us")), key=lambda lag: _misfits(wall - lag, timezone, series))
    early, late = (_placed(wall - lag, timezone, summer) + lag for summer in (True, False))
    if (skipped := wall.notna() & early.isna()).any():
        raise InputError(
            f"{first(wall, skipped)} does not exist in {timezone}: the clocks skipped it. If the logger keeps "
            f"standard time all year, name a fixed zone, as in {option('timezone', 'Etc/GMT-1')} for UTC+1."
        )
    twice = np.flatnonzero(wall.notna() & (early != late))
    second_pass = np.zeros(len(wall), dtype=bool)
    newest_first = wall.diff().median() < pd.Timedelta(0)
    nights = pd.Series(twice).groupby([series[twice], wall.iloc[twice].dt.normalize().to_numpy()])
    for _, night in nights:
        rows = night.to_numpy()[::-1] if newest_first else night.to_numpy()
        second_pass[rows[_first_pass_length(wall.iloc[rows]) :]] = True
    return early.mask(second_pass, late)


def _minutes_ahead(zone: str, written: list[str]) -> float:
    if offset := re.search(r"([+-])(\d\d?):?(\d\d)?$", zone):
        minutes = 60 * int(offset[2]) + int(offset[3] or 0)
        return int(f"{offset[1]}{minutes}") if minutes <= 14 * 60 else np.nan
    if zone == "CST" and "CDT" in written:  # alone, it may be China's
        return -6 * 60
    return 60 * _NAMED.get(zone.upper(), np.nan)


def _shows(instants: pd.Series, zone: str, wall: pd.Series) -> bool:
    return bool((instants.dt.tz_convert(zone).dt.tz_localize(None) == wall).sum() == wall.count())


def _placed(wall: pd.Series, timezone: str, summer: bool) -> pd.Series:
    return wall.dt.tz_localize(timezone, ambiguous=np.full(len(wall), summer), nonexistent="NaT")


def _repeats(wall: pd.Series, series: np.ndarray) -> np.ndarray:
    return pd.DataFrame({"series": series, "wall": wall.array}).duplicated().to_numpy() & wall.notna().to_numpy()


def _misfits(wall: pd.Series, timezone: str, series: np.ndarray) -> int:
    """How many times the zone skips, or passes once though they are there twice."""
    early, late = _placed(wall, timezone, True), _placed(wall, timezone, False)
    return int(early.isna().sum() + (_repeats(wall, series) & (early == late)).sum())


def _first_pass_length(night: pd.Series) -> int:
    """How many of one series' rows in a repeated hour come before the clock went back."""
    steps = np.diff(night.to_numpy()).astype(np.int64)
    back = np.flatnonzero(steps < 0)
    if len(back) == 1:
        return int(back[0]) + 1
    if len(back) > 1:
        raise InputError(
            f"{first(night, night.notna())} lies in the hour that the clocks repeat, and the rows' order does not "
            "tell its two passes apart. Export the rows in order or with UTC offsets, or leave out timezone "
            "(--timezone) to take repeated times as replicates."
        )
    if len(night) % 2 == 0 and not steps.any():
        return len(night) // 2
    log.warning("%s lies in the hour that the clocks repeat; took it as the first pass.", first(night, night.notna()))
    return len(night)


def _note_repeated_hour(wall: pd.Series, series: np.ndarray) -> None:
    repeated = wall[_repeats(wall, series)].dt
    at_change = (repeated.day_of_week == 6) & repeated.hour.isin([1, 2, 3]) & repeated.month.isin([4, 10, 11])
    if len(at_change) and at_change.all():
        log.warning(
            "Column %r repeats a night hour on %s, as local time does when clocks go back. Repeated times count as "
            "replicates; to keep them apart, name the zone, as in %s.",
            *(wall.name, repeated.date.iloc[0], _ASK_FOR_ZONE),
        )
