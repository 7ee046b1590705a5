"""Text, detection limits and quality flags in a table's cells."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from lmos import InputError


def record(y, **columns):
    return pd.DataFrame({"t": range(len(y)), "y": y} | columns)


@pytest.mark.parametrize(
    "y",
    [
        ["1", " n/a", "3.0"],
        ["1,0", "", "3,0"],
        [Decimal(1), None, Decimal(3)],
        pd.array([1, None, 3], "Int64"),
        pd.array([1, None, 3], "float32[pyarrow]"),
    ],
)
def test_numbers_of_any_type(fit, y):
    assert fit(record(y)).impute(record(y))["y"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("cell", ["oops", ">100", "1.2.3", np.inf, "-inf"])
def test_a_bad_cell_is_named(fit, cell):
    with pytest.raises(InputError, match=f"'{cell}' in row 2 of column 'y' is not a"):
        fit(record([1, 2, cell, 4]))


def test_a_limit_is_a_reading_below_it(fit, fits, caplog):
    table = record([3, "<0.05", "< 0.1", None, 1e-7])
    filled = fit(table).impute(table, mark=True)
    assert fits[0].series[0].below[:, 0].tolist() == [False, True, True, False]
    assert "below their limit: 2 in 'y'" in caplog.text
    assert filled["y-filled"].tolist() == [False, True, True, True, False]
    assert (filled["y"][1:3] <= [0.05, 0.1]).all()


def test_an_input_cannot_be_a_limit(fit):
    with pytest.raises(InputError, match="'<1' in row 1 of column 'u'"):
        fit(record([1, 2, 3], u=[0, "<1", 2]), inputs="u")


@pytest.mark.parametrize(
    ("flags", "good"),
    [(["Good", "Bad input", None, "ok"], None), ([192, 0, 192, np.nan], 192), ([True, False, True, True], ["true"])],
)
def test_quality_flags_mask_readings_whatever_they_hold(fit, flags, good):
    table = record([1, "#ERR", 3, 4], q=flags)
    assert fit(table, quality="q", good=good).impute(table)["y"].tolist() == pytest.approx([1, 2, 3, 4])


def test_each_channel_may_have_its_own_flags(fit):
    table = record([1, 50, 3], z=[1, 50, 3], q=["good", "bad", "good"])
    assert fit(table, quality={"z": "q"}).impute(table).loc[1, ["y", "z"]].tolist() == [50, 2]


def test_numeric_flags_are_not_guessed_at(fit):
    with pytest.raises(InputError, match="could mean good or bad"):
        fit(record([1, 2, 3], q=[0, 1, 0]), quality="q")
