"""Missing-value codes are never learned, and real values are never taken for codes."""

import numpy as np
import pandas as pd
import pytest

from lmos import InputError
from lmos.data.codes import find_codes

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=400)
WAVE = np.sin(np.arange(400) / 9)


def codes_in(*columns):
    return [list(codes.values) for codes in find_codes(np.stack(columns, 1), [None] * len(columns))]


def planted(values, *cells):
    return np.r_[cells, values[len(cells) :]]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (planted(20 + 5 * NOISE, -200, -200), [-200]),
        (planted(WAVE, -9999), [-9999]),
        (planted(WAVE, -9999, 9999, 9.96921e36), [-9999, 9999, 9.96921e36]),
        (planted(WAVE, 5000, 5000), [5000]),
        (planted(101_325 + 50 * NOISE, 9999), [9999]),
        (planted(1000 * (1 + WAVE), -200, -200), [-200]),
        (planted(np.full(400, 5.0), -9999), [-9999]),
        (planted(np.sign(WAVE), -999), [-999]),
        (planted(3 + WAVE, *[-1e6] * 360), [-1e6]),
    ],
)
def test_codes_are_found(values, codes):
    assert codes_in(values) == [codes]


@pytest.mark.parametrize(
    "values",
    [
        planted(230 + NOISE, *[0] * 30),
        np.clip(1000 * WAVE, -200, 999),
        np.maximum(WAVE, 0),
        np.where(WAVE > 0.9, 100, 0.01 * NOISE),
        np.where(WAVE > 0, 3000, NOISE),
        np.where(WAVE > 0.9, -10, 0.01 * NOISE),
        np.where(WAVE > 0, -200, 0),
        np.round(np.where(WAVE > 0.9, 999, 0) + 3 * NOISE),
        planted(60 + 0.02 * NOISE, 59.5, 59.5),
        planted(np.arange(400.0), -1, -1),
        planted(WAVE, 4321.5),
    ],
    ids=["outage", "clipped", "night", "valve", "square", "rail", "switch", "plateau", "dip", "count", "spike"],
)
def test_real_values_stay(values):
    assert codes_in(values) == [[]]


def test_a_code_counts_in_every_column_that_does_not_reach_it():
    plain, hidden, real = planted(WAVE, -200, -200), planted(100 * WAVE, -200), planted(900 * WAVE, -200)
    assert codes_in(plain, hidden, real) == [[-200], [-200], []]


def test_codes_are_reported_filled_and_not_learned(fit, fits, caplog):
    table = pd.DataFrame({"t": range(400), "y": planted(WAVE, 0, -200, -200)})
    filled = fit(table).impute(table, mark=True)
    assert "-200 is taken to mean missing: 2 in 'y'" in caplog.text
    assert np.isnan(fits[0].series[0].values).sum() == 0 and len(fits[0].series[0].values) == 398
    assert filled.index[filled["y-filled"]].tolist() == [1, 2]
    assert filled["y"].abs().max() <= 1


def test_new_codes_in_a_later_table_are_judged_series_by_series(fit):
    model = fit(pd.DataFrame({"id": 0, "t": range(400), "y": WAVE}))
    later = pd.DataFrame({"id": list("aaabbbb"), "t": range(7), "y": [0, -9999, -200, 0, -200, -200, 0]})
    assert model.impute(later, mark=True)["y-filled"].tolist() == [False, True, False, False, True, True, False]


@pytest.mark.parametrize(("missing", "filled"), [([], []), (7, [0]), ({"y": [7, -9999]}, [0, 1]), (None, [1])])
def test_the_user_names_or_refuses_codes(fit, missing, filled):
    table = pd.DataFrame({"t": range(400), "y": planted(9 * WAVE, 7, -9999)})
    assert np.flatnonzero(fit(table, missing=missing).impute(table, mark=True)["y-filled"]).tolist() == filled


def test_a_column_of_nothing_but_codes_is_empty(fit):
    table = pd.DataFrame({"t": range(400), "y": WAVE, "dead": -9999})
    assert fit(table).schema_.roles.ignored == ("dead",)
    with pytest.raises(InputError, match="'dead' holds no usable value"):
        fit(table, channels=["y", "dead"])
    with pytest.raises(InputError, match="`missing` must list numbers"):
        fit(table, missing="often")
