"""`evaluate`, with the stand-in model, whose answers are those of linear interpolation."""

import numpy as np
import pandas as pd
import pytest

import lmos
from lmos.evaluation.trials import set_trials


def waves(seed=0, count=6):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"id": np.repeat(np.arange(count), 60), "t": np.tile(np.arange(60.0), count)})
    return table.assign(x=np.sin(table["t"] / 3 + np.repeat(rng.uniform(0, 6, count), 60)))


@pytest.fixture
def model(fit):
    return fit(waves(), time="t", series="id")


def test_every_method_meets_the_same_hidden_readings(model):
    scores = model.evaluate(waves(1))
    assert list(scores) == ["method", "task", "channel", "rmse", "coverage", "count", "held_out"]
    errors = scores.pivot_table("rmse", "task", "method")
    assert set(errors.index) == {"single", "block", "forecast"}
    np.testing.assert_allclose(errors["lmos"], errors["linear"])
    assert errors.loc["forecast", "last value"] == pytest.approx(errors.loc["forecast", "linear"])
    assert (errors > 0).all(axis=None) and (scores.groupby("task")["count"].nunique() == 1).all()
    assert set(scores.dropna()["method"]) == {"lmos", "Gaussian process"}


def test_it_says_when_a_simple_method_wins(model):
    verdict = model.evaluate(waves(1)).attrs["verdict"]
    assert verdict.startswith("lmos does not help") and "loses on single readings" in verdict


def test_errors_are_in_the_users_units(fit):
    table = waves().assign(volts=lambda table: 345_000 + 500 * table["x"])
    errors = fit(table, time="t", series="id").evaluate(table).pivot_table("rmse", ["method", "task"], "channel")
    np.testing.assert_allclose(errors["volts"], 500 * errors["x"], rtol=0.02)


def test_an_angles_error_goes_the_short_way_round(fit):
    table = pd.DataFrame({"t": np.arange(200), "phase": (360 + np.random.default_rng(0).normal(size=200)) % 360})
    assert fit(table, angles=["phase"]).evaluate(table)["rmse"].median() < 2


def test_coverage_counts_the_band_that_was_asked_for(model):
    # The stand-in's deviation is 0.2 in standard units. A ramp's forecast misses by its slope times the lead.
    slope = 0.2 * model.schema_.channels[0].standard.scale * 1.645 / 3.5
    ramps = waves(count=8).assign(x=lambda table: slope * table["t"])
    scores = model.evaluate(ramps).set_index(["method", "task"]).loc["lmos", "forecast"]
    assert scores["coverage"] == 3 / 12
    assert scores["rmse"] == pytest.approx(slope * np.sqrt(np.mean(np.arange(1, 13) ** 2)))
    ahead = model.evaluate(ramps, by_horizon=True).query("method == 'lmos'")
    assert ahead["horizon"].iloc[[0, -1]].tolist() == [1, 12] and ahead["rmse"].is_monotonic_increasing


def test_training_readings_are_never_called_held_out(model, tmp_path, caplog):
    model.save(tmp_path / "m.lmos")
    model = lmos.load(tmp_path / "m.lmos")
    renamed = waves().assign(id=lambda table: table["id"] + 50).sample(frac=0.5, random_state=0)
    for seen in (waves(), renamed, pd.concat([waves(1), renamed])):
        assert not model.evaluate(seen)["held_out"].any()
    assert "not held out" in caplog.text
    assert model.evaluate(waves(1))["held_out"].all()


def test_cross_validation_by_series_fits_on_the_others(model, fits):
    scores = model.evaluate(waves(), folds=3)
    assert scores["held_out"].all() and "by series" in scores.attrs["verdict"]
    assert [len(call.series) for call in fits[1:]] == [4, 4, 4]


def test_cross_validation_by_time_fits_on_the_past(fit, fits):
    table = pd.DataFrame({"t": np.arange(200.0), "x": np.arange(200.0)})
    scores = fit(table, time="t").evaluate(table, folds=2).set_index(["method", "task"])
    assert [call.series[0].times[-1] for call in fits[1:]] == [99, 149]
    assert scores.loc[("mean", "single"), "rmse"] < 20  # Only a part of 50 rows is in view.


def test_trials_hide_what_they_ask_and_a_forecast_sees_nothing_later(model):
    tasks = set_trials(model.schema_.read(pd.concat([waves(count=1)] * 2)).series)
    for task, trials in tasks.items():
        for given, query, _ in trials:
            shown = given.times[np.isfinite(given.values[:, 0])]
            assert not np.isin(query.times, shown).any()
            assert (shown.max() < query.times.min()) == (task == "forecast")


def test_dated_records_meet_seasonal_naive(fit):
    table = pd.DataFrame({"t": pd.date_range("2025-01-01", periods=240, freq="h"), "x": np.arange(240) % 24 * 1.0})
    assert "'seasonal naive'" in fit(table).evaluate(table).attrs["verdict"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [(3, {}, "Too few readings"), (99, {"folds": 1}, "`folds`"), (99, {"level": [50, 90]}, "one percentage")],
)
def test_bad_requests(model, rows, options, message):
    with pytest.raises(lmos.InputError, match=message):
        model.evaluate(waves().head(rows), **options)
