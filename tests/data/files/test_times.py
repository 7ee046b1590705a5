import pytest

from lmos.errors import InputError

STAMPS = ["2004-03-13 18:00:00", "2004-03-14 06:00:00"]


@pytest.mark.parametrize(
    "content",
    [
        "Date;Time;y;;\n13/03/2004;18.00.00;2,5;;\n14/03/2004;06.00.00;3;;\n;;;;\n",
        "Time,y,Date\n6:00 PM,2.5,3/13/2004\n6:00 AM,3,3/14/2004\n",
        "Date,Time,y\n2004-03-13 00:00:00,18:00:00,2.5\n2004-03-14 00:00:00,06:00:00,3\n",
        "Date,Time,y\n20040313,1800,2.5\n20040314,0600,3\n",
        "Date,Hour,y\n2004-03-13,18,2.5\n2004-03-14,6,3\n",
        "Date Time y\n2004-03-13 18:00 2.5\n2004-03-14 06:00 3\n",
    ],
)
def test_date_and_time_in_two_columns(parsed, content):
    assert parsed(content) == {"Date": STAMPS, "y": [2.5, 3]}


def test_a_column_for_each_part(parsed):
    assert parsed("Year,Month,Day,Hour,y\n2004,3,13,18,1\n2004,3,14,6,2\n") == {"time": STAMPS, "y": [1, 2]}


def test_a_date_typed_once_holds_for_the_rows_below(parsed):
    found = parsed("date,time,y\n2004-03-13,17:00,1\n,18:00,2\n2004-03-14,6:00,3\n")
    assert found["date"][1:] == STAMPS
    with pytest.raises(InputError, match="'6:00' in row 4 of column 'time' has no date"):
        parsed("date,time,y\n2004-03-13,17:00,1\n2004-03-13,18:00,2\n,6:00,3\n")


def test_elapsed_time_is_not_joined_to_a_date(parsed):
    assert parsed("date,time,y\n2004-03-13,0.5,1\n2004-03-13,1.5,2\n")["time"] == [0.5, 1.5]
    assert parsed("date,elapsed,y\n2004-03-13,0:30,1\n2004-03-13,1:00,2\n")["elapsed"] == [1800, 3600]


def test_times_without_a_date_are_seconds(parsed):
    assert parsed("t,y\n0:00:30,1\n26:00:00,2\n")["t"] == [30, 93_600]
    assert parsed("t,y\n12:30.5,1\n12:31.0,2\n")["t"] == [750.5, 751]
    assert parsed("t,y\n23:58,1\n23:59,2\n00:00,3\n")["t"] == [86_280, 86_340, 86_400]
    assert parsed("id,t,y\na,0:00,1\na,23:00,2\nb,0:00,3\nb,23:00,4\n")["t"] == [0, 82_800, 0, 82_800]


def test_one_column_settles_the_date_order_of_another(parsed):
    assert parsed("dosed,time,y\n03/04/2025,03/14/2025,1\n")["dosed"] == ["2025-03-04"]


def test_codes_that_look_like_times_stay_text(parsed):
    found = parsed("t,version,dilution,batch\n0,1.0.12,1:10,2024-01\n1,1.2.10,1:20,2024-02\n")
    assert [found[name][0] for name in ("version", "dilution", "batch")] == ["1.0.12", "1:10", "2024-01"]


def test_rows_keep_their_order_and_repeats(parsed):
    assert parsed("t,y\n2,1\n0,2\n1,3\n1,4\n") == {"t": [2, 0, 1, 1], "y": [1, 2, 3, 4]}
