"""Arrays, Polars and Arrow give what the same pandas table gives."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from lmos import InputError, LatentMoS

pytestmark = pytest.mark.usefixtures("fits")

X = np.random.default_rng(0).normal(size=(2, 5, 3))
T = np.array([0, 1, 2, 4, 8.0])


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.table, lambda table: table.convert_dtypes(dtype_backend="pyarrow")]
)
def test_other_tables(fit, convert):
    times = pd.date_range("2025-01-01", periods=4, tz="Asia/Tokyo")
    table = pd.DataFrame({"id": list("aabb"), "t": times, "y": [1, np.nan, 3, 4]})
    expected = fit(table).predict(table, at=table)
    other = convert(table)
    pd.testing.assert_frame_equal(fit(other).predict(other, at=other), expected, check_dtype=False)


@pytest.mark.parametrize(("x", "t"), [(X, T), (X, np.stack([T, T])), (list(X), [T, T]), (X.tolist(), T.tolist())])
def test_many_series(x, t):
    answer = LatentMoS().fit(x, t=t).predict(x, at=[4], t=t)
    assert list(answer) == ["series", "time", "x0", "x1", "x2"]
    np.testing.assert_allclose(answer.iloc[:, 2:], X[:, 3])


def test_series_of_their_own_lengths_with_inputs(fits):
    LatentMoS().fit([X[0], X[1, :2]], t=[T, T[:2]], u=[T, T[:2]])
    assert sorted(series.inputs.shape for series in fits[0].series) == [(2, 1), (5, 1)]


def test_one_series_with_names_dates_and_a_mask():
    x, t = np.ma.masked_array([1, 50, 3], [False, True, False]), pd.date_range("2025-01-01", periods=3, tz="UTC")
    filled = LatentMoS(time="when", channels=["flow"]).fit(x, t=t).impute(x, t=t)
    pd.testing.assert_frame_equal(filled, pd.DataFrame({"when": t, "flow": [1.0, 2, 3]}))


def test_a_pandas_series_keeps_its_times():
    x = pd.Series([0, np.nan, 4], index=[0, 3, 4])
    assert LatentMoS().fit(x).impute(x)["x0"].tolist() == pytest.approx([0, 3, 4])


def test_rows_are_counted_without_times():
    assert LatentMoS().fit(X[0]).forecast(X[0], 2)["time"].tolist() == [5, 6]


@pytest.mark.parametrize(
    ("x", "more", "message"),
    [
        (X, {"t": T[:3]}, "3 rows in `t`, but 5 in `x`"),
        (X, {"u": X[:1]}, "`u` holds 1 series"),
        (X, {"u": 3.0}, "`u`"),
        (X, {"t": 0.1}, "one time for each row"),
        ([X[0], X[1, :, :2]], {}, "2 to 3 columns"),
        (X[None], {}, "shape"),
        (X * 1j, {}, "complex"),
        ([], {}, "no rows"),
        (None, {}, "must be a table"),
        ("log.csv", {}, "lmos.read"),
        ([pd.DataFrame({"t": T, "y": T})], {}, "pd.concat"),
        (pd.DataFrame({"t": T, "y": T}), {"t": T}, "go with an array"),
    ],
)
def test_bad_arrays(x, more, message):
    with pytest.raises(InputError, match=message):
        LatentMoS().fit(x, **more)


def test_later_arrays_must_match_the_model():
    model = LatentMoS().fit(X, u=X[..., 0])
    with pytest.raises(InputError, match="no `u` came"):
        model.impute(X)
    with pytest.raises(InputError, match="2 columns, but the model has 3 channels"):
        model.impute(X[..., :2], u=X[..., 0])
