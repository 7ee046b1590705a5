"""The loaders, on made-up readings in the publishers' formats."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lmos import InputError
from lmos.datasets import dataset, public


def rows_of(data):
    series = np.concatenate([data.train, data.test])[..., 0]
    return series[series[:, 0].argsort()]


def test_air_quality(tmp_path):
    times = pd.date_range("2004-10-01", "2004-10-14 23:00", freq="h")
    values = [-200 if time.day == 5 and time.hour == 7 else f"{time.day},{time.hour:02}" for time in times]
    lines = [f"{time:%d/%m/%Y;%H.%M.%S};2,6;{value};;" for time, value in zip(times, values, strict=True)]
    (tmp_path / "AirQualityUCI.csv").write_text("\n".join(["Date;Time;CO(GT);C6H6(GT);;", *lines, ";;;;;"]))
    days = np.array([2, 3, 4, *range(6, 15)])
    np.testing.assert_allclose(rows_of(dataset("air", tmp_path)), days[:, None] + np.arange(24) / 100)


def test_ecg_keeps_its_split_and_loses_its_labels(tmp_path):
    (folder := tmp_path / "UCRArchive_2018" / "ECG200").mkdir(parents=True)
    beats = np.random.default_rng(0).normal(size=(2, 3, 8))
    for part, own in zip(("TRAIN", "TEST"), beats, strict=True):
        np.savetxt(folder / f"ECG200_{part}.tsv", np.column_stack([[-1, 1, 1], own]), "%.8g", "\t")
    data = dataset("ecg", tmp_path)
    np.testing.assert_allclose(np.array([data.train, data.test])[..., 0], beats, rtol=1e-7)


def test_load(tmp_path):
    times = pd.date_range("2017-01-01", periods=14 * 144, freq="10min")
    table = pd.DataFrame({"DateTime": times.strftime("%m/%d/%Y %H:%M"), "Zone 1 Power Consumption": range(len(times))})
    table.to_csv(tmp_path / "Tetuan City power consumption.csv", index=False)
    np.testing.assert_array_equal(rows_of(dataset("load", tmp_path)).ravel(), range(len(times)))


def test_solar_sites_meet_in_local_time_and_as_shares_of_their_peak(tmp_path):
    local = pd.date_range("2016-03-31", "2016-04-03 23:55", freq="5min")
    for size, (place, time, column, offset) in enumerate(public.SOLAR_SITES, 1):
        table = pd.DataFrame({time: local - pd.Timedelta(hours=offset), column: size * (local.hour + 1.0)})
        table.to_csv(tmp_path / Path(place).name, index=False)
    expected = (public.SOLAR_HOURS.components["hours"].to_numpy() + 1) / 24
    np.testing.assert_allclose(rows_of(dataset("solar", tmp_path)), np.tile(expected, (12, 1)))


def test_nist_minutes_are_averaged(tmp_path):
    for day in range(1, 11):
        times = pd.date_range(f"2017-01-{day:02} 07:50", periods=500, freq="min", tz="-05:00")
        table = pd.DataFrame({"TIMESTAMP": times, "PwrMtrP_kW_Avg": np.arange(1.0, 501)})
        table.to_csv(tmp_path / f"onemin-Ground-2017-01-{day:02}.csv", index=False)
    np.testing.assert_allclose(rows_of(dataset("solar-nist", tmp_path))[0], np.arange(3, 500, 5) / 500)


def test_another_file_under_the_name_is_refused(tmp_path):
    (tmp_path / "tetouan.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="Zone 1 Power Consumption"):
        dataset("load", tmp_path)
