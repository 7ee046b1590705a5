"""scikit-learn's habits, and what reaches a preset."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import lmos
from lmos import InputError, LatentMoS
from lmos.training.settings import Settings

TABLE = pd.DataFrame({"t": pd.date_range("2025-01-01", periods=5, freq="min"), "y": [1, 2, np.nan, 4, 5]})


def test_the_constructor_only_stores_settings():
    channels = ["y"]
    model = LatentMoS(time=3.5, channels=channels, preset="none")
    assert vars(model) == model.get_params()
    assert model.channels is channels
    assert repr(model) == "LatentMoS(time=3.5, channels=['y'], preset='none')"


def test_a_fit_adds_only_names_that_end_in_an_underscore(fits):
    model = LatentMoS(channels=["y"])
    before = model.get_params()
    assert model.fit(TABLE) is model
    assert model.get_params() == before
    assert all(name.endswith("_") for name in vars(model).keys() - before.keys())
    assert "usual step 1min" in str(model)


def test_a_clone_has_the_settings_but_not_the_fit(fit):
    twin = clone(fit(TABLE, channels=["y"], top_k=2))
    assert (twin.channels, twin.top_k, hasattr(twin, "model_")) == (["y"], 2, False)
    with pytest.raises(InputError, match="not fitted"):
        twin.impute(TABLE)


def test_set_params_waits_for_the_next_fit(fit, tmp_path):
    model = fit(TABLE).set_params(time="other", preset="paper")
    model.save(tmp_path / "m")
    assert lmos.load(tmp_path / "m").preset == "default"
    assert model.impute(TABLE)["y"][2] == 3
    with pytest.raises(InputError, match="no setting 'tim'"):
        model.set_params(tim="t")


def test_a_failed_fit_keeps_the_last_model(fit):
    model = fit(TABLE)
    with pytest.raises(InputError):
        model.fit(TABLE.assign(y=np.inf))
    assert model.impute(TABLE)["y"][2] == 3


def test_settings_budget_and_seed_reach_the_preset(fits):
    reports = []
    model = LatentMoS(levels=[2, 5], knot_spacing="2min", use_clock=False, random_state=7)
    model.fit(TABLE, max_time="1h", progress=lambda *report: reports.append(report))
    [call] = fits
    assert call.settings == Settings(levels=(2, 5), knot_spacing=120, use_clock=False)
    assert (call.budget.max_time, call.seed, reports) == (3600, 7, [("training", 1)])


@pytest.mark.parametrize(
    ("settings", "table", "message"),
    [
        ({"preset": "best"}, TABLE, "`preset` must be one of"),
        ({"random_state": -1}, TABLE, "`random_state`"),
        ({"time_unit": "fortnight"}, TABLE, "`time_unit`"),
        ({"top_k": 0}, TABLE, "top_k"),
        ({}, pd.DataFrame(), "empty"),
        ({}, TABLE[:0], "empty"),
        ({}, TABLE[:1], "two times"),
    ],
)
def test_bad_fits(fit, settings, table, message):
    with pytest.raises(InputError, match=message):
        fit(table, **settings)


def test_an_unfitted_estimator_goes_to_other_processes():
    assert pickle.loads(pickle.dumps(LatentMoS(inputs=["u"]))).inputs == ["u"]


def test_importing_is_light_and_changes_no_setting():
    script = """
import sys, lmos, lmos.cli
assert not {"jax", "numpy", "pandas", "matplotlib"} & set(sys.modules)
import logging, os, jax, pandas
def state(): return dict(jax.config.values), dict(os.environ), logging.root.handlers[:], logging.getLogger("lmos").level
before = state()
lmos.LatentMoS, lmos.load, lmos.read
after = state()
assert before[0].items() <= after[0].items() and before[1:] == after[1:]
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == ""


def test_a_refit_keeps_the_scales_and_knows_both_tables_again(fit, fits):
    first = pd.DataFrame({"t": np.arange(60.0), "y": np.sin(np.arange(60.0))})
    second = first.assign(y=10 + first.y**2)
    model = fit(first)
    schema = model.schema_
    assert model.refit(second).schema_ == schema
    np.testing.assert_allclose(fits[-1].series[0].values[:, 0], schema.channels[0].standard.encode(second.y))
    assert not any(model.evaluate(each).held_out.any() for each in (first, second))
