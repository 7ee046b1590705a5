import datetime as dt

import pandas as pd
import pytest

from lmos.data.files import Options, typed
from lmos.errors import InputError


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("id", ["1", "2", "2"]),
        ("culture", ["007", "7", "7"]),
        ("culture", ["01", "01", "01"]),
        ("run_id", ["1.1", "1.10", "1.10", "1.1"]),
        ("run", ["1.1", "1.10"]),
        ("unique_id", ["2E1", "NA", "None"]),
        ("country", ["NA", "DE", "FR"]),
        ("meter", ["123456789012345678901", "123456789012345678902"]),
    ],
)
def test_ids_stay_as_written(parsed, name, ids):
    assert parsed(f"{name},t,y\n" + "".join(f"{label},{t},1.5\n" for t, label in enumerate(ids)))[name] == ids


def test_padded_readings_and_currents_are_numbers(parsed):
    assert parsed("t,Id\n000,0.5\n005,0.75\n010,1\n") == {"t": [0, 5, 10], "Id": [0.5, 0.75, 1]}


def test_switches(parsed):
    assert parsed("t,valve\n0,TRUE\n1,\n2,false\n")["valve"] == [True, None, False]


def test_named_text_columns_and_missing_words(parsed):
    found = parsed("t,lot,y\n0,1.10,2\n1,1.1,OVER\n", text=["LOT"], missing_words=["over"])
    assert found == {"t": [0, 1], "lot": ["1.10", "1.1"], "y": [2, None]}
    with pytest.raises(InputError, match="no column 'batch'"):
        parsed("t,y\n0,1\n", text="batch")


def test_a_table_made_in_python_gets_the_same_treatment():
    given = pd.DataFrame(
        {
            "day": [dt.date(2024, 3, 13)] * 2,
            "clock": [dt.time(9), dt.time(10, 30)],
            "id": pd.Categorical(["007", "7"]),
            "y": [1.5, "<0,05"],
            "z": [1.0, 2.0],
        },
        index=[5, 5],
    )
    before = given.copy()
    found = typed(given, Options(timezone="UTC"))
    assert found.to_dict("list") == {
        "day": [pd.Timestamp("2024-03-13 09:00Z"), pd.Timestamp("2024-03-13 10:30Z")],
        "id": ["007", "7"],
        "y": [1.5, "<0.05"],
        "z": [1.0, 2.0],
    }
    pd.testing.assert_frame_equal(given, before)
    pd.testing.assert_frame_equal(typed(found), found)
