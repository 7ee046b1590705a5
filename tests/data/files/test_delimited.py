import pytest

from lmos.errors import InputError

TEXT = "t,site,y\n0,Köln,1.5\n1,Zürich,2.5\n"
TABLE = {"t": [0, 1], "site": ["Köln", "Zürich"], "y": [1.5, 2.5]}


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", " ", "    ", ", "])
def test_separators(parsed, separator):
    assert parsed(TEXT.replace(",", separator)) == TABLE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_encodings_and_line_ends(parsed, encoding, line_end):
    assert parsed(TEXT.replace("\n", line_end).encode(encoding)) == TABLE


def test_named_encoding_and_separator(parsed):
    assert parsed(TEXT.replace(",", "~").encode("mac-roman"), encoding="mac-roman", separator="~") == TABLE
    with pytest.raises(InputError, match="--encoding ascii"):
        parsed(TEXT, encoding="ascii")


@pytest.mark.parametrize("name", ["Temp (°C)", "µg/L", "W/m²", "Température", "Presión", "Größe"])
def test_units_and_accents_as_windows_saves_them(parsed, name):
    assert list(parsed(f"time,{name}\n0,1.5\n1,2.5\n".encode("cp1252"))) == ["time", name]


def test_another_code_page_is_asked_for(parsed):
    content = "время,ток,напряжение\n0,1.5,2\n1,2.5,3\n".encode("cp1251")
    with pytest.raises(InputError, match="--encoding"):
        parsed(content)
    assert parsed(content, encoding="cp1251")["ток"] == [1.5, 2.5]


def test_quoted_cells(parsed):
    content = 't, note, y\n0, "a, b", 1\n1,"two\nlines",2\n2,"say ""hi""",3\n3,5" pipe,4\n'
    assert parsed(content)["note"] == ["a, b", "two\nlines", 'say "hi"', '5" pipe']


def test_columns_lined_up_with_spaces(parsed):
    content = "# time   volt (V)\n  2024-03-13 10:00:00    1.5\n  2024-03-13 10:00:01   12.5\n"
    assert parsed(content) == {"time": ["2024-03-13 10:00:00", "2024-03-13 10:00:01"], "volt (V)": [1.5, 12.5]}


def test_one_column(parsed):
    assert parsed("t\n0.5\n1.5\n") == {"t": [0.5, 1.5]}
    assert parsed("at\n2024-03-13 10:00\n2024-03-13 11:00\n") == {"at": ["2024-03-13 10:00:00", "2024-03-13 11:00:00"]}


def test_rows_may_leave_out_their_last_cells(parsed):
    assert parsed("t,a,b\n0,1,2\n1,3\n2,4,5\n3,6\n")["b"] == [2, None, 5, None]


def test_a_row_cut_off_by_a_power_cut_gives_no_false_reading(parsed):
    with pytest.raises(InputError, match="Row 5, the last, stops after 2 of 3 cells"):
        parsed("t,f,v\n0,59.98,1\n1,59.97,2\n2,59.99,3\n3,5")


def test_an_open_quote_loses_no_rows_silently(parsed):
    rows = "".join(f"{t},ok,1\n" for t in range(200))
    with pytest.raises(InputError, match="opens in row 202"):
        parsed(f't,note,y\n{rows}200,"stuck,2\n201,ok,3\n')
