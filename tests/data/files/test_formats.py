import bz2
import datetime as dt
import gzip
import io
import lzma
import struct
import sys
import tarfile
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter

from lmos.data.files import limits, read
from lmos.errors import InputError

CSV = b"t,y\n0,1.5\n1,2.5\n"
TABLE = {"t": [0, 1], "y": [1.5, 2.5]}
SETTINGS = """Bay 1,Relay,1999
3,2A,1D
1,Va,A,,kV,0.5,1,0,-32767,32767,1,1,P
2,Va,B,,kV,2,0,0,-32767,32767,1,1,P
1,Trip,,,0
50
1
1000,3
03/04/2025,10:00:00.000000
03/04/2025,10:00:00.001000
{}
1
"""
SAMPLES = [(1, 0, 10, 1, 0), (2, 1000, 20, 2, 0), (3, 2000, 30, 3, 1)]
ASCII_SAMPLES = "".join(",".join(map(str, sample)) + "\n" for sample in SAMPLES)
RECORD = {
    "time": [f"2025-04-03 10:00:00.00{ms}" for ms in range(3)],
    "Va": [6, 11, 16],
    "Va (2)": [2, 4, 6],
    "Trip": [0, 0, 1],
}


def zipped(content, names=("log.csv", "__MACOSX/._log.csv")):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(content):
    packed, member = io.BytesIO(), tarfile.TarInfo("log.csv")
    member.size = len(content)
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        styles = {dt.date: "yyyy-mm-dd", dt.time: "hh:mm:ss", dt.timedelta: "[h]:mm:ss"}
        styles = {kind: book.add_format({"num_format": style}) for kind, style in styles.items()}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    sheet.write(row, column, cell, styles.get(type(cell)))
    return content.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd, zipped, tarred])
def test_compressed_whatever_the_name(parsed, pack):
    assert parsed(pack(CSV)) == TABLE
    with pytest.raises(InputError, match="cut short"):
        parsed(pack(CSV)[:-12])


def test_an_archive_of_several_files_is_refused(parsed):
    with pytest.raises(InputError, match="archive of 2 files"):
        parsed(zipped(CSV, ["a.csv", "b.csv"]))


@pytest.mark.parametrize("content", [CSV, gzip.compress(CSV), pd.DataFrame(TABLE).to_parquet()], ids=range(3))
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert read("-").to_dict("list") == TABLE


def test_workbook_with_a_title_and_separate_date_and_time_cells(parsed):
    day = dt.date(2004, 3, 10)
    rows = [
        [None, "Air quality"],
        [],
        [None, "Date", "Time", "id", "CO"],
        [None, day, dt.time(0), "007", 1.234],
        [None, day, dt.time(18, 30), 7, "<0,05"],
        [None, day, dt.time(19), 7, "2,5"],
    ]
    assert parsed(workbook(Notes=[["Measured in March"]], Data=rows, Spare=[]), "air.xlsx") == {
        "Date": ["2004-03-10 00:00:00", "2004-03-10 18:30:00", "2004-03-10 19:00:00"],
        "id": ["007", "7", "7"],
        "CO": [1.234, "<0.05", 2.5],
    }


def test_workbook_with_durations(parsed):
    rows = [["t", "y"], [dt.timedelta(minutes=30), 1], [dt.timedelta(hours=36), 2]]
    assert parsed(workbook(Data=rows))["t"] == [1800, 129_600]


def test_several_sheets_need_a_choice(parsed):
    content = workbook(March=[["t", "y"], [0, 1]], April=[["t", "y"], [0, 2]])
    with pytest.raises(InputError, match=r"'March', 'April'.*sheet='March' \(--sheet March\)"):
        parsed(content)
    assert parsed(content, sheet="april") == {"t": [0], "y": [2]}


def test_parquet_keeps_its_types_and_its_index(saved):
    table = pd.DataFrame({"id": ["007", "7"], "y": pd.array([1.5, 2.5], "float32")})
    stamps = pd.date_range("2024-03-13", periods=2, tz="Asia/Tokyo", name="time")
    found = read(saved(table.set_index(stamps).to_parquet(), "log.parquet"))
    pd.testing.assert_frame_equal(found, table.set_index(stamps).reset_index())


def test_comtrade(parsed, saved):
    saved(ASCII_SAMPLES, "fault.dat")
    assert parsed(SETTINGS.format("ASCII"), "fault.cfg") == RECORD
    saved(SETTINGS.format("BINARY"), "TRIP.CFG")
    assert parsed(b"".join(struct.pack("<IIhhH", *sample) for sample in SAMPLES), "TRIP.DAT") == RECORD
    whole = f"--- file type: CFG ---\n{SETTINGS.format('ASCII')}--- file type: DAT ASCII ---\n{ASCII_SAMPLES}"
    assert parsed(whole, "whole.cff") == RECORD


def test_comtrade_without_all_its_samples(parsed, saved):
    with pytest.raises(InputError, match=r"fault\.dat, which is not there"):
        parsed(SETTINGS.format("ASCII"), "fault.cfg")
    with pytest.raises(InputError, match="ends before the 3 samples"):
        parsed("1,0,10,1,0\n2,1000,20,2,0\n", "fault.dat")


def test_limits(parsed, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        parsed(gzip.compress(CSV * 1000))
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    with pytest.raises(InputError, match="20 rows by 21 columns"):
        parsed("t,tag,value\n" + "".join(f"{t},tag{t},1\n" for t in range(20)))
