"""The rows and columns that come back."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lmos import FitError, InputError
from lmos.data import limits
from lmos.data.results import Bands, predicted
from lmos.data.targets import at_rows

NAN = np.nan
TABLE = pd.DataFrame(
    {
        "id": list("babab"),
        "t": [2, 0, 0, 4, 5],
        "y": [0.3, 1, 0.1, 5, NAN],
        "note": list("vwxyz"),
        "n": [1, 2, 3, 4, 5],
    },
    index=[9, 9, 7, 3, 1],
)


def test_times_are_asked_of_every_series(fit):
    answer = fit(TABLE, channels="y").predict(TABLE, at=[1, -3])
    expected = pd.DataFrame({"id": list("bbaa"), "t": [1, -3, 1, -3], "y": [0.2, 0.1, 2, 1]})
    pd.testing.assert_frame_equal(answer, expected)


def test_a_table_is_answered_row_for_row(fit):
    at = pd.DataFrame({"id": list("abab"), "t": [3, 1, 3, 0.5]})
    pd.testing.assert_frame_equal(fit(TABLE, channels="y").predict(TABLE, at), at.assign(y=[4, 0.2, 4, 0.15]))


def test_no_times_give_no_rows(fit):
    assert fit(TABLE, channels="y").predict(TABLE, at=[], level=90).shape == (0, 5)


def test_every_spans_each_series(fit):
    assert fit(TABLE).predict(TABLE, every=2.5)["t"].tolist() == [0, 2.5, 5, 0, 2.5]


def test_a_forecast_counts_from_the_last_measurement(fit):
    answer = fit(TABLE, channels="y").forecast(TABLE, horizon=0.3, every=0.1)
    assert answer["t"].tolist() == [2.1, 2.2, 2.3, 4.1, 4.2, 4.3]


def test_impute_changes_nothing_but_the_gaps(fit):
    before = TABLE.copy()
    filled = fit(TABLE).impute(TABLE)
    assert filled["y"].iloc[-1] == pytest.approx(0.3)
    pd.testing.assert_frame_equal(filled[:-1], TABLE[:-1], check_exact=True)
    filled.iloc[0, -1] = 0
    pd.testing.assert_frame_equal(TABLE, before)


def test_a_blank_row_is_passed_over_but_a_reading_needs_its_time_and_series(fit):
    table = pd.DataFrame({"id": ["a", "a", None, "a"], "t": [0, 1, NAN, 2], "y": [1, NAN, NAN, 3]})
    np.testing.assert_array_equal(fit(table).impute(table)["y"], [1, 2, NAN, 3])
    for column, broken in [("t", table.assign(y=1.0)), ("id", table.assign(y=1.0, t=range(4)))]:
        with pytest.raises(InputError, match=f"'{column}' is empty in row 2"):
            fit(broken)


@pytest.mark.parametrize(("noise", "variance"), [(True, 0.04), (False, 0.03)])
@pytest.mark.parametrize("dof", [4, np.inf])
def test_bands_are_quantiles_in_the_users_units(fit, noise, variance, dof):
    model = fit(TABLE, channels="y")
    panel = model.schema_.read(TABLE)

    def predict(series, queries):
        return [replace(answer, dof=dof) for answer in model.model_.predict(series, queries)]

    answer = predicted(panel, predict, at_rows(panel), Bands.of([50, 97.5], noise))
    assert list(answer)[3:] == ["y-lo-50", "y-hi-50", "y-lo-97.5", "y-hi-97.5"]
    expected = stats.t.interval(0.975, dof, answer["y"], TABLE["y"].std(ddof=0) * variance**0.5)
    np.testing.assert_allclose(answer.iloc[:, -2:].T, expected)


@pytest.mark.parametrize(("part", "level"), [("mean", None), ("variance", 90), ("noise", 90)])
def test_an_answer_that_is_not_finite_is_an_error(fit, part, level):
    model = fit(TABLE)
    panel = model.schema_.read(TABLE)

    def predict(series, queries):
        return [replace(answer, **{part: NAN * answer.mean}) for answer in model.model_.predict(series, queries)]

    with pytest.raises(FitError, match="no finite answer for series 'b'"):
        predicted(panel, predict, at_rows(panel), Bands.of(level, True))


@pytest.mark.parametrize("seed", range(3))
def test_row_order_ids_and_empty_rows_do_not_change_what_is_fitted(fit, fits, seed):
    rng = np.random.default_rng(seed)
    order, names = rng.permutation(24), rng.permutation(list("abc"))
    table = pd.DataFrame({"id": np.repeat(list("abc"), 8), "t": np.arange(24) % 4, "y": np.sin(np.arange(24))})
    other = table.assign(id=np.repeat(names, 8)).iloc[order]
    fit(table)
    fit(pd.concat([other, other.assign(t=other["t"] - 0.5, y=NAN)]))
    for one, two in zip(fits[-2].series, fits[-1].series, strict=True):
        for name in ("times", "clock", "values"):
            np.testing.assert_array_equal(getattr(one, name), getattr(two, name))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"at": {"id": ["c"], "t": [1]}}, "series 'c', but the data holds only 'b', 'a'"),
        ({"at": {"run": ["a"], "t": [1]}}, "no column 'id'"),
        ({"at": [1], "every": 1}, "not both"),
        ({"at": np.ones((2, 2))}, "sequence of times"),
        ({"every": 1e-300}, "the limit is 20,000,000"),
        ({"level": 0.9}, "percentage"),
        ({"level": 100}, "percentage"),
    ],
)
def test_bad_questions(fit, arguments, message):
    with pytest.raises(InputError, match=message):
        fit(TABLE).predict(TABLE, **arguments)


def test_a_step_longer_than_the_horizon_is_refused(fit):
    with pytest.raises(InputError, match="longer than the `horizon`"):
        fit(TABLE).forecast(TABLE, 1, 2)


def test_tables_past_the_limits_are_refused(fit, monkeypatch):
    wide = pd.DataFrame(np.eye(3, limits.MAX_COLUMNS + 2))
    with pytest.raises(InputError, match="2,001 channels"):
        fit(wide, time=0)
    monkeypatch.setattr(limits, "MAX_ROWS", 4)
    with pytest.raises(InputError, match="5 rows"):
        fit(TABLE)
