"""Times as a model sees them, and as the user gets them back."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from lmos import InputError
from lmos.data.durations import seconds_in, time_limit
from lmos.series import DAY

EPOCH_NS = 1_700_000_000_000_000_001


def record(times, **columns):
    return pd.DataFrame({"t": times, "y": np.arange(len(times), dtype=float)} | columns)


@pytest.mark.parametrize(
    ("starts", "clock"), [([0], "none"), ([0, 2], "shared"), ([0, 4], "none"), ([0, 1, 10, 20, 30, 40], "none")]
)
def test_numeric_series_share_a_clock_if_they_overlap(fit, fits, starts, clock):
    fit(pd.concat(record(start + np.arange(5), id=start) for start in starts))
    assert fits[0].layout.clock == clock


def test_a_first_reading_is_not_a_shared_zero(fit):
    model = fit(pd.concat(record(np.arange(5), id=name) for name in "ab"))
    [late] = model.schema_.read(record([3, 4], id="c")).series
    assert (late.times.tolist(), late.clock.tolist()) == ([0, 1], [3, 4])


def test_an_origin_gives_dated_series_a_shared_clock(fit, fits):
    faults = pd.to_datetime(["2025-01-01 10:00", "2025-06-01 18:30"])
    table = pd.concat(record(at + pd.to_timedelta([-1, 2], "s"), id=str(at), fault=[at, None]) for at in faults)
    fit(table, origin="fault")
    assert fits[0].layout.clock == "shared"
    assert [series.clock.tolist() for series in fits[0].series] == [[-1, 2]] * 2
    with pytest.raises(InputError, match="one time for each series, but it holds 2"):
        fit(table.assign(fault=table["t"]), origin="fault")


def test_the_calendar_is_local_and_elapsed_time_is_true(fit, fits):
    table = record(pd.to_datetime(["2025-03-29 12:00", "2025-03-30 12:00"]).tz_localize("Europe/Berlin"))
    model = fit(table)
    in_utc = table.assign(t=table["t"].dt.tz_convert("UTC"))
    for series in (*fits[0].series, *model.schema_.read(in_utc).series):
        assert series.times.tolist() == [0, 23 * 3600]
        assert series.clock.tolist() == [5.5 * DAY, 6.5 * DAY]
    assert str(model.forecast(in_utc, "1h")["t"].dt.tz) == "UTC"


def test_times_without_a_zone_are_in_the_datas_zone(fit):
    table = record(pd.date_range("2025-10-26", periods=6, freq="h", tz="Europe/Berlin"))
    model = fit(table)
    answer = model.predict(table, at=["2025-10-26 01:00"])
    assert (answer["t"][0], answer["y"][0]) == (table["t"][1], pytest.approx(1))
    with pytest.raises(InputError, match="skips or repeats"):
        model.predict(table, at=["2025-10-26 02:30"])


def test_times_of_another_kind_are_refused(fit):
    dated, numeric = record(pd.date_range("2025-01-01", periods=3)), record([0, 1, 2])
    for table, at, message in [
        (dated, [1.5], "are dates"),
        (numeric, ["2025-01-01"], "are numbers"),
        (dated, ["2025-01-01T00:00Z"], "have no zone"),
        (numeric, [1, np.nan], "empty in row 1"),
        (numeric, [np.inf], "too large for a time"),
        (numeric, [-(2**63)], "too large for a time"),
        (numeric, ["soon"], "'soon'.* is not a time"),
    ]:
        with pytest.raises(InputError, match=message):
            fit(table).predict(table, at=at)


def test_epoch_numbers_stay_exact_numbers(fit, fits):
    table = record(EPOCH_NS + np.array([0, 1, 3]))
    assert fit(table).forecast(table, 2, 1)["t"].tolist() == [EPOCH_NS + 4, EPOCH_NS + 5]
    assert fits[0].series[0].times.tolist() == [0, 1, 3]


def test_epoch_numbers_with_a_unit_are_dates(fit, fits):
    table = record(EPOCH_NS + np.arange(3) * 10**9)
    model = fit(table, time_unit="ns")
    assert fits[0].series[0].times.tolist() == [0, 1, 2]
    assert model.forecast(table, "1s")["t"].tolist() == [pd.Timestamp(EPOCH_NS + 3 * 10**9)]
    for at in (EPOCH_NS + 10**9, pd.Timestamp(EPOCH_NS + 10**9)):
        assert model.predict(table, at=[at]).to_dict("list") == {"t": [at], "y": [1]}


def test_a_stopwatch_with_a_unit_stays_numeric_and_takes_durations(fit, fits):
    table = record([0, 100, 200])
    assert fit(table, time_unit="ms").forecast(table, "0.2s", 100)["t"].tolist() == [300, 400]
    np.testing.assert_allclose(fits[0].series[0].times, [0, 0.1, 0.2])


def test_timedeltas_come_back_as_timedeltas(fit):
    table = record(pd.to_timedelta([0, 1, 2], "h"))
    assert fit(table).forecast(table, "1h")["t"].tolist() == [pd.Timedelta("3h")]


@pytest.mark.parametrize(
    "times",
    [
        np.array(["1700-01-01", "2200-01-01"], "M8[ns]"),
        np.array(["1400-01-01", "1900-01-01"], "M8[s]"),
        [dt.date(1700, 1, 1), dt.date(2200, 1, 1)],
        pd.PeriodIndex(["1700-01", "2200-01"], freq="M"),
    ],
)
def test_centuries_do_not_overflow(fit, fits, times):
    fit(record(times))
    assert fits[0].series[0].times[1] == pytest.approx(500 * 365.2425 * DAY, rel=1e-4)


def test_steps_beyond_the_range_of_dates_are_refused(fit):
    table = record(np.array(["2025-01-01", "2025-01-02"], "M8[ns]"))
    with pytest.raises(InputError, match="Dates cannot hold"):
        fit(table).forecast(table, "200000D", "1000D")


def test_steps_too_fine_for_the_times_are_refused(fit):
    table = record([1.7e9, 1.7e9 + 1])
    with pytest.raises(InputError, match="too fine"):
        fit(table).forecast(table, 1e-8, 1e-9)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("100ms", 0.1), ("1h30min", 5400), ("2 weeks", 14 * DAY), ("1d", DAY), ("h", 3600), (dt.timedelta(1), DAY)],
)
def test_durations(text, seconds):
    assert seconds_in(text) == seconds


@pytest.mark.parametrize(
    "horizon", [30, "30", "1,5s", "1M", "1MS", "-1s", "0s", "", None, np.nan, np.timedelta64(1, "M")]
)
def test_a_date_axis_takes_only_plain_durations(fit, horizon):
    table = record(pd.date_range("2025-01-01", periods=3))
    with pytest.raises(InputError, match="`horizon` must be a positive duration"):
        fit(table).forecast(table, horizon)


@pytest.mark.parametrize("horizon", ["30s", 0, -1, np.inf, True])
def test_a_numeric_axis_takes_only_positive_numbers(fit, horizon):
    with pytest.raises(InputError, match="`horizon` must be a positive number"):
        fit(record([0, 1])).forecast(record([0, 1]), horizon)


def test_time_limits():
    assert [time_limit(limit) for limit in (None, "5min", 60, "60")] == [None, 300, 60, 60]
    with pytest.raises(InputError, match="max_time"):
        time_limit("soon")
