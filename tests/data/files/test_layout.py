import pytest

from lmos.errors import InputError

PLAIN = {"time": [0, 1, 2], "flow": [1.5, 2.5, 3.5], "level": [10, 20, 30]}
HEADER, ROWS = "time,flow,level\n", "0,1.5,10\n1,2.5,20\n2,3.5,30\n"


@pytest.mark.parametrize(
    "content",
    [
        "Pump test\n\n" + HEADER + ROWS,
        "Pump test,,\n,,\n" + HEADER + ROWS,
        "Serial,1234\nStarted,2024-03-13\nOperator,Kim\n" + HEADER + ROWS,
        "".join(f"Setting {i},{i}\n" for i in range(60)) + HEADER + ROWS,
        "# Exported, by hand; really\n# rate,1,2\n" + HEADER + ROWS,
        "sep=,\n" + HEADER + ROWS,
        "# " + HEADER + ROWS,
        HEADER + "s,l/min,cm\n" + ROWS,
        HEADER + "[s],[l/min],[cm]\n" + ROWS,
        HEADER + ",-,-\n" + ROWS,
        ",Pump,\n" + HEADER + ROWS,
        " time , flow,level \n" + ROWS,
        HEADER + "0,1.5,10\n\n,,\n   \n1,2.5,20\n2,3.5,30\n,,\n\n",
        HEADER + "0,1.5,10\n# valve opened, slowly\n1,2.5,20\n#1.5,9,9\n2,3.5,30\n",
        HEADER + "0,1.5,10\nlogger restarted\n" + HEADER + "1,2.5,20\n2,3.5,30\n",
        HEADER + ROWS + "Total,7.5,60\nMean,2.5,20\n",
        HEADER + ROWS + "End of export\n",
        HEADER + ROWS.replace("\n", ",\n"),
        (HEADER + ROWS).replace("\n", ",,\n"),
        "```csv\n" + HEADER + ROWS + "```\n",
        "| time | flow | level |\n|---|---|---|\n| 0 | 1.5 | 10 |\n| 1 | 2.5 | 20 |\n| 2 | 3.5 | 30 |\n",
    ],
)
def test_what_surrounds_a_table_changes_nothing(parsed, content):
    assert parsed(content) == PLAIN


def test_campbell_logger(parsed):
    content = (
        '"TOA5","Mast","CR1000","4242","CR1000.Std.32","CPU:mast.CR1","1234","Minute"\r\n'
        '"TIMESTAMP","RECORD","Batt_Avg"\r\n"TS","RN","Volts"\r\n"","","Avg"\r\n'
        '"2024-03-13 10:00:00",0,12.5\r\n"2024-03-13 10:01:00",1,"NAN"\r\n'
    )
    assert parsed(content, "mast.dat") == {
        "TIMESTAMP": ["2024-03-13 10:00:00", "2024-03-13 10:01:00"],
        "RECORD": [0, 1],
        "Batt_Avg": [12.5, None],
    }


def test_scada_export_with_four_header_rows(parsed):
    content = (
        ',Plant,Plant\r,Mast,Inverter 1\rTimestamp,"Mast, TempF","Inverter 1, KW"\r,°F,kW\r'
        "10/9/90 0:00,17.5,-150\r10/13/90 0:05,17.75,-151"
    )
    assert parsed(content.encode("cp1252")) == {
        "Timestamp": ["1990-10-09 00:00:00", "1990-10-13 00:05:00"],
        "Mast, TempF": [17.5, 17.75],
        "Inverter 1, KW": [-150, -151],
    }


def test_oscilloscope_gets_its_clock(parsed):
    content = "X,CH1,Start,Increment,\nSequence,Volt,-1.000000e+00,5.000000e-01\n0,3.2e+00,\n1,3.4e+00,\n2,0.0e+00,\n"
    assert parsed(content) == {"time": [-1, -0.5, 0], "X": [0, 1, 2], "CH1": [3.2, 3.4, 0]}


def test_unnamed_columns(parsed):
    assert parsed(",angle\n1484119757366666653,359.5\n1484119757374999986,0.5\n") == {
        "time": [1484119757366666653, 1484119757374999986],
        "angle": [359.5, 0.5],
    }
    assert list(parsed(",t,y\n0,0.5,1\n1,1.5,2\n")) == ["unnamed 1", "t", "y"]
    assert parsed("0.5\t1\n1.5\t2\n") == {"column 1": [0.5, 1.5], "column 2": [1, 2]}


def test_a_named_empty_column_stays(parsed):
    assert parsed("t,a,b\n0,1,\n1,2,\n")["b"] == [None, None]


def test_names_that_are_numbers(parsed):
    assert parsed("time,400,410\n0,1,2\n1,3,4\n") == {"time": [0, 1], "400": [1, 3], "410": [2, 4]}
    assert parsed("0,400\n0,1\n1,3\n", header=1) == {"0": [0, 1], "400": [1, 3]}


def test_repeated_names_are_told_apart(parsed):
    assert list(parsed(",A,,B,\ntime,P,Q,P,Q\n0,1,2,3,4\n")) == ["time", "A P", "A Q", "B P", "B Q"]
    assert list(parsed("time,od,od\n,mean,sd\n0,1,2\n")) == ["time", "od mean", "od sd"]
    assert list(parsed("time,od,od\n0,1,2\n")) == ["time", "od", "od (2)"]


def test_sparse_and_dirty_first_rows_are_data(parsed):
    assert parsed("t,a,b\n0,,\n1,ERR,2\n2,3,4\n3,5,6\n") == {
        "t": [0, 1, 2, 3],
        "a": [None, "ERR", 3, 5],
        "b": [None, 2, 4, 6],
    }
    assert parsed("t,a,b\n,1,2\n1,3,4\n2,5,6\n")["a"] == [1, 3, 5]


def test_ids_that_look_like_comments_or_totals_are_data(parsed):
    assert parsed("id,t,y\n#1,0,1\n#2,0,2\nmax,0,3\n")["id"] == ["#1", "#2", "max"]
    assert parsed("id,t,y\n#1,0,1\n#1,1,2\n#2,0,3\n")["y"] == [1, 2, 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n,,\n", "is empty"),
        (HEADER, "no rows of data"),
        (HEADER + ROWS + "3,4,5,40\n", "Row 5 has 4 cells where the table has 3"),
        (HEADER + ROWS + "\nday,mass,volume\n1,2,3\n", r"Row 6 .* second table.*header=6 \(--header 6\)"),
        (f"Run A\n{HEADER}{ROWS}\nRun B\n{HEADER}{ROWS}", "Row 8 .* second table"),
        ("t  a  b\n0  1  2\n1     3\n2  4  5\n", "Row 3 has 2 cells"),
    ],
)
def test_refusals_name_the_cause(parsed, content, message):
    with pytest.raises(InputError, match=message):
        parsed(content)
