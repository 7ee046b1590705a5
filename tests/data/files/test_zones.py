import pandas as pd
import pytest

from lmos.data.files import read, to_dates
from lmos.errors import InputError

AUTUMN = pd.Series(pd.date_range("2024-10-27 01:00", periods=9, freq="30min", tz="Europe/Berlin"))


def local(stamps):
    return stamps.dt.strftime("%Y-%m-%d %H:%M").rename("time")


@pytest.mark.parametrize("zone", ["Z", " UTC", "+00:00", "-05:00", "+0530", " GMT+2", " -03", " EST", " +0000 UTC"])
def test_a_zone_comes_back_as_given(zone):
    hours = {"-05:00": -5, "+0530": 5.5, " GMT+2": 2, " -03": -3, " EST": -5}.get(zone, 0)
    stamp = to_dates(pd.Series([f"2024-03-13 10:00:00{zone}"]))[0]
    assert (stamp.hour, stamp.utcoffset()) == (10, pd.Timedelta(hours=hours))


@pytest.mark.parametrize("style", ["%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M %Z"])
def test_offsets_across_a_clock_change_come_back_as_given(style):
    assert to_dates(AUTUMN.dt.strftime(style)).astype(str).tolist() == AUTUMN.astype(str).tolist()


def test_unrelated_offsets_meet_in_utc():
    found = to_dates(pd.Series(["2024-03-13 10:00+09:00", "2024-03-13 10:00-03:00"]))
    assert found.astype(str).tolist() == ["2024-03-13 01:00:00+00:00", "2024-03-13 13:00:00+00:00"]


@pytest.mark.parametrize("stamps", [AUTUMN, AUTUMN[::-1], AUTUMN[::2], AUTUMN.repeat(2)])
def test_row_order_tells_the_repeated_hour_apart(stamps):
    assert to_dates(local(stamps), timezone="Europe/Berlin").tolist() == stamps.tolist()


@pytest.mark.parametrize("order", [["id", "true"], ["true", "id"]])
def test_each_series_passes_the_change_on_its_own(saved, order):
    table = pd.concat([pd.DataFrame({"id": name, "true": AUTUMN, "y": 1.5}) for name in "ab"]).sort_values(order)
    path = saved(table.assign(time=local(table["true"])).drop(columns="true").to_csv(index=False))
    assert read(path, timezone="Europe/Berlin")["time"].tolist() == table["true"].tolist()


def test_stamps_at_the_end_of_each_hour():
    spring = ["2014-03-09 01:00", "2014-03-09 02:00", "2014-03-09 04:00"]
    autumn = ["2014-11-02 01:00", "2014-11-02 02:00", "2014-11-02 02:00", "2014-11-02 03:00"]
    steps = to_dates(pd.Series(spring + autumn), timezone="America/New_York").diff()
    assert (steps.drop([0, 3]) == pd.Timedelta("1h")).all()


def test_without_a_zone_local_times_stay_and_the_option_is_named(caplog):
    assert to_dates(local(AUTUMN)).tolist() == AUTUMN.dt.tz_localize(None).tolist()
    assert "--timezone" in caplog.text


@pytest.mark.parametrize(
    ("cells", "timezone", "message"),
    [
        (["2024-03-31 02:30"], "Europe/Berlin", "does not exist in Europe/Berlin"),
        ([f"2024-10-27 02:{minute}" for minute in (30, 10, 40, 20, 50, 15)], "Europe/Berlin", "two passes"),
        (["2024-03-13 10:00Z", "2024-03-13 11:00"], None, "has no zone, though others do.*--timezone"),
        (["2024-03-13 10:00 IST"], None, "'IST'.*--timezone"),
    ],
)
def test_refusals_name_the_cause(cells, timezone, message):
    with pytest.raises(InputError, match=message):
        to_dates(pd.Series(cells, name="time"), timezone=timezone)
