import numpy as np
import pandas as pd
import pytest

from lmos.data.files import to_numbers
from lmos.errors import InputError


def numbers(*cells, **options):
    return to_numbers(pd.Series(cells, name="y"), **options)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("+1.5", 1.5),
        (" .5 ", 0.5),
        ("1,5", 1.5),
        ("0,125", 0.125),
        ("1.234", 1.234),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1,234,567", 1234567),
        ("12,34,567.5", 1234567.5),
        ("1\N{NARROW NO-BREAK SPACE}234,5", 1234.5),
        ("1 234 567", 1234567),
        ("1'234.5", 1234.5),
        ("\N{MINUS SIGN}2.5", -2.5),
        ("(2.5)", -2.5),
        ("2.5-", -2.5),
        ("1,5E-3", 0.0015),
        ("1.5D+02", 150),
        ("\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH DIGIT TWO}", 12),
        ("45%", 45),
        ("12.5 kW", 12.5),
        ("-inf", -np.inf),
        ("0.30000000000000004", 0.1 + 0.2),
    ],
)
def test_spellings(cell, value):
    assert numbers(cell).tolist() == [value]


@pytest.mark.parametrize("cell", ["", " ", "NA", "n/a", "NaN", "NULL", "None", "-", "#N/A", "#DIV/0!", "Bad Input"])
def test_spellings_of_missing(cell):
    np.testing.assert_array_equal(numbers("1.5", cell), [1.5, np.nan])


def test_epoch_nanoseconds_stay_exact_even_beside_a_gap():
    assert numbers("1484119757366666653", "1").tolist() == [1484119757366666653, 1]
    assert numbers("1484119757366666653", "").tolist() == [1484119757366666653, pd.NA]


def test_limits_and_stray_words_stay_text():
    assert numbers("1,5", "< 0,05", "≥10", "ERR 1,2", "2").tolist() == [1.5, "<0.05", ">=10", "ERR 1,2", 2]


def test_an_assay_that_mostly_finds_nothing_is_still_numeric():
    assert numbers("ND", "BLQ", "<LOD", "0,5").tolist() == ["ND", "BLQ", "<LOD", 0.5]


def test_different_units_are_not_dropped():
    assert numbers("1 mV", "2 V") is None


def test_words_are_not_numbers():
    assert numbers("open", "closed", "1") is None


def test_other_cells_settle_the_mark():
    assert numbers("1,234", "2,5").tolist() == [1.234, 2.5]
    assert numbers("1,234", "2.5").tolist() == [1234, 2.5]
    assert numbers("1.234", "2,5").tolist() == [1234, 2.5]
    assert numbers("1,5", "2.5").tolist() == [1.5, 2.5]


def test_a_doubtful_mark_is_asked_for():
    with pytest.raises(InputError, match=r"'1,234' in row 1 of column 'y'.*decimal=',' \(--decimal ','\)"):
        numbers("12", "1,234")
    assert numbers("12", "1,234", decimal=",").tolist() == [12, 1.234]
    assert numbers("12", "1,234", decimal=".").tolist() == [12, 1234]


def test_other_columns_settle_the_mark(parsed):
    assert parsed("t\ta\tb\n0\t1,234\t0,5\n1\t2,345\t1,5\n")["a"] == [1.234, 2.345]
    assert parsed('t,a,b\n0,"1,234",0.5\n1,"2,345",1.5\n')["a"] == [1234, 2345]
    assert parsed("t;f\n0;50,012\n1;49,998\n")["f"] == [50.012, 49.998]
    assert parsed("t;f\n0;50.012\n1;49.998\n")["f"] == [50.012, 49.998]
