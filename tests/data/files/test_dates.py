import pandas as pd
import pytest

from lmos.data.files import to_dates
from lmos.errors import InputError


def dates(*cells, **options):
    return to_dates(pd.Series(cells, name="time"), **options)


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-13T14:05:00",
        "2024/3/13 14:05",
        "13/03/2024 14:05",
        "3/13/2024 2:05 PM",
        "3/13/24, 2:05:00\N{NARROW NO-BREAK SPACE}pm",
        "13.03.24 14.05.00",
        "13-Mar-24 14:05:00,000",
        "13MAR2024:14:05:00",
        "13. März 2024 14:05",
        "Wednesday, March 13th, 2024 at 2:05 p.m.",
        "Wed Mar 13 14:05:00 2024",
        "2024年3月13日 14:05",
        "20240313T140500",
        "202403131405",
        "2024-03-13_14-05-00",
    ],
)
def test_spellings(cell):
    assert dates(cell).tolist() == [pd.Timestamp("2024-03-13 14:05")]


def test_midnight_and_noon():
    found = dates("2024-03-13", "2024-03-13 12:00 AM", "2024-03-13 12:00 PM", "2024-03-13 24:00", "n/a")
    assert (found - pd.Timestamp("2024-03-13")).tolist() == [*pd.to_timedelta([0, 0, 12, 24], "h"), pd.NaT]


def test_nanoseconds_survive():
    assert dates("2024-03-13 00:00:00.000000001", "2024-03-13 00:00:00.000000002").diff()[1] == pd.Timedelta(1)


def test_one_late_day_settles_the_order_for_all():
    assert dates(*["03/04/2025"] * 5000, "03/14/2025")[0] == pd.Timestamp("2025-03-04")
    assert dates("03/04/2025", "14/04/2025")[0] == pd.Timestamp("2025-04-03")


def test_points_mean_day_first():
    assert dates("03.04.2025")[0] == pd.Timestamp("2025-04-03")


def test_a_short_year_may_come_first():
    assert dates("24-03-13", "24-03-14", "24-03-15")[2] == pd.Timestamp("2024-03-15")
    assert dates("13-03-24", "14-03-24", "15-03-24")[2] == pd.Timestamp("2024-03-15")


def test_a_doubtful_order_is_asked_for():
    with pytest.raises(InputError, match=r"03 April 2025 or 04 March 2025.*date_order='dmy' \(--date-order dmy\)"):
        dates("03/04/2025", "04/04/2025")
    assert dates("03/04/2025", date_order="mdy")[0] == pd.Timestamp("2025-03-04")
    assert dates("04/04/2025")[0] == pd.Timestamp("2025-04-04")


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-03-13", "2024-03-14", "2024-02-30"),
        ("2024-03-13", "2024-03-14", "yesterday"),
        ("2024-03-13", "2024-03-14", "2024-03-15 25:00"),
        ("13/03/2024", "14/03/2024", "03/15/2024"),
    ],
)
def test_a_wrong_date_is_named(cells):
    with pytest.raises(InputError, match="in row 2 of column 'time'"):
        dates(*cells)


def test_numbers_are_not_dates():
    assert dates("1710338700", "1710338701") is None
    assert to_dates(pd.Series(["20240313"], name="count")) is None
