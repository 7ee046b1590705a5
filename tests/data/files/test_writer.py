import zipfile

import numpy as np
import pandas as pd
import pytest

from lmos.data.files import read, spreadsheet, write
from lmos.errors import InputError

TABLE = pd.DataFrame(
    {
        "id": ["007", "=1+1", 'a,"b"', "<b>"],
        "time": pd.date_range("2024-10-27 01:30:00.25", periods=4, freq="h", tz="Europe/Berlin"),
        "day": pd.date_range("2024-03-13", periods=4),
        "epoch": 1484119757366666653 + np.arange(4),
        "@y": [0.1, np.nan, -1e-300, 345000.5],
        "filled": [True, False, False, True],
        "assay": [1.5, "<0.05", np.nan, 2.0],
    }
)


@pytest.mark.parametrize("name", ["out.csv", "out.TSV", "out.csv.gz", "out.csv.xz", "out.parquet", "out.xlsx"])
def test_round_trip(tmp_path, name):
    write(TABLE, tmp_path / name)
    pd.testing.assert_frame_equal(read(tmp_path / name), TABLE, check_exact=True)


def test_csv_has_commas_points_and_iso_dates(capsys):
    write(TABLE.head(2), None)
    assert capsys.readouterr().out.splitlines() == [
        "id,time,day,epoch,'@y,filled,assay",
        "007,2024-10-27T01:30:00.250+02:00,2024-03-13,1484119757366666653,0.1,True,1.5",
        "'=1+1,2024-10-27T02:30:00.250+02:00,2024-03-14,1484119757366666654,,False,<0.05",
    ]


def test_text_that_starts_like_a_formula_comes_back(tmp_path):
    ids = ["-5", "-Glc", "+", "'=a", "'plain", "a;=1"]
    write(pd.DataFrame({"id": ids, "t": range(6), "y": 1.5}), tmp_path / "out.csv")
    assert read(tmp_path / "out.csv")["id"].tolist() == ids


def test_a_workbook_holds_no_formula(tmp_path):
    write(TABLE, tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")
        assert b"<t>=1+1</t>" in book.read("xl/sharedStrings.xml")


def test_an_empty_table_keeps_its_header(capsys):
    write(TABLE[["id", "time"]].head(0))
    assert capsys.readouterr().out == "id,time\n"


def test_refusals_leave_no_file(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"\.csv, \.tsv, \.parquet or \.xlsx"):
        write(TABLE, tmp_path / "out.xls")
    monkeypatch.setattr(spreadsheet, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="holds 3 rows"):
        write(TABLE, tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())
