"""Public measurements, read from the publishers' own files anywhere under a folder."""

from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from lmos.data.files import read
from lmos.datasets.base import Dataset
from lmos.errors import InputError

SOLAR_DAYS = 31
SOLAR_HOURS = pd.timedelta_range("07:50:00", periods=100, freq="5min")
SOLAR_SITES = (
    ("sdt_dask/examples/example_data/TAEFC1044741.csv", "ts", "ac_power", -8),
    ("sdt_dask/examples/example_data/ZT162185000441C1203.csv", "ts", "ac_power", -8),
    ("tests/fixtures/quantile_estimation/test_power.csv", "measured_on", "ac_power_inv_30339", 0),
    ("tests/fixtures/data_transforms/timeseries.csv", "ts", "ac_power_01", 0),
)
"""Each one's place in the publisher's repository, its columns of time and power, and the hours to its local time."""
LEAST_READING = -100
"""These files mark a missing reading with -200, -999 or -1000000."""


class MissingFile(InputError):
    """The message says where to get it."""


def air(folder: Path | None) -> Dataset:
    """Hourly benzene on the 73 days from 2 October to 13 December 2004."""
    source = "the UCI repository (Air Quality, doi:10.24432/C59K5F)"
    benzene = _record(_find(folder, "AirQualityUCI.csv", source)[0], "Date", "C6H6(GT)")
    hours = pd.timedelta_range(0, periods=24, freq="h")
    return _daily(hours, whole_days(benzene.loc["2004-10-02":"2004-12-13"], hours))


def ecg(folder: Path | None) -> Dataset:
    """ECG200 with its own split, and without the label that starts each row."""
    source = "the UCR Time Series Classification Archive (2018 edition)"
    paths = [_find(folder, f"ECG200_{part}.tsv", source)[0] for part in ("TRAIN", "TEST")]
    train, test = (read(path, header=0).iloc[:, 1:] for path in paths)
    if train.shape[1] != test.shape[1] or any(kind.kind not in "if" for kind in (*train.dtypes, *test.dtypes)):
        raise InputError(f"{paths[0]} and {paths[1]} must hold rows of numbers of one length, as in {source}.")
    return Dataset(np.arange(float(train.shape[1])), train.to_numpy(float)[..., None], test.to_numpy(float)[..., None])


def load(folder: Path | None) -> Dataset:
    """A stand-in for the paper's load of Flores: the first 100 days of Tetouan's zone 1."""
    source = "the UCI repository (Power Consumption of Tetouan City, doi:10.24432/C5B034)"
    power = _record(_find(folder, "[Tt]et*uan*.csv", source)[0], "DateTime", "Zone 1 Power Consumption")
    hours = pd.timedelta_range(0, periods=144, freq="10min")
    return _daily(hours, whole_days(power, hours)[:100])


def solar(folder: Path | None) -> Dataset:
    """A stand-in for the paper's NIST arrays: 31 days from April on, at each of four sites."""
    sites = []
    for place, time, column, offset in SOLAR_SITES:
        path = _find(folder, Path(place).name, f"{place} in github.com/slacgismo/solar-data-tools")[0]
        power = _record(path, time, column).shift(offset, freq="h")
        sites.append(_sunny_hours(power[power.index.month.isin(range(4, 9))]))
    return _daily(SOLAR_HOURS, np.concatenate(sites))


def solar_nist(folder: Path | None) -> Dataset:
    """The paper's source: the first 31 daily files of each of NIST's arrays, as five-minute means."""
    paths = _find(folder, "onemin-[CGR]*-????-??-??.csv", "pvdata.nist.gov (doi:10.18434/M3S67G)")
    sites = []
    for _, own in groupby(paths, lambda path: path.name.split("-")[1]):
        power = pd.concat(_record(path, "TIMESTAMP", "PwrMtrP_kW_Avg") for path in list(own)[:SOLAR_DAYS])
        sites.append(_sunny_hours(power.tz_localize(None)))
    return _daily(SOLAR_HOURS, np.concatenate(sites))


def whole_days(record: pd.Series, hours: pd.TimedeltaIndex) -> np.ndarray:
    """A row for each day that has a reading in the step after each of these times of day."""
    means = record.groupby(record.index.floor(hours.freq)).mean()
    times = means.index.normalize().unique().to_numpy()[:, None] + hours.to_numpy()
    days = means.reindex(times.ravel()).to_numpy().reshape(times.shape)
    return days[~np.isnan(days).any(axis=1)]


def _sunny_hours(power: pd.Series) -> np.ndarray:
    """As a share of the site's peak, since the sites differ in size."""
    return whole_days(power / power.max(), SOLAR_HOURS)[:SOLAR_DAYS]


def _daily(hours: pd.TimedeltaIndex, days: np.ndarray) -> Dataset:
    return Dataset.split(hours.total_seconds().to_numpy() / 3600, days[..., None])


def _find(folder: Path | None, pattern: str, source: str) -> list[Path]:
    if folder is not None and (paths := sorted(folder.rglob(pattern), key=lambda path: (path.name, path))):
        return paths
    where = "put it in a folder, and name that with --data-dir" if folder is None else f"put it under {folder}"
    raise MissingFile(f"There is no file {pattern}. Get it from {source}, unpack it, and {where}.")


def _record(path: Path, time: str, column: str) -> pd.Series:
    table = read(path)
    if not {time, column} <= set(table) or table[time].dtype.kind != "M" or table[column].dtype.kind not in "if":
        raise InputError(f"{path} must hold dates in {time!r} and numbers in {column!r}, as the publisher's file does.")
    record = table.dropna(subset=time).set_index(time)[column].sort_index()
    return record.where(record > LEAST_READING)
