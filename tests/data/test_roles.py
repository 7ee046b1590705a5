"""Which column plays which part, in the table that is fitted and in later ones."""

import numpy as np
import pandas as pd
import pytest

from lmos import InputError

T = np.arange(20.0)
WAVE = np.sin(T / 3)
DATES = pd.date_range("2025-03-01", periods=20, freq="h")


def stacked(**labels):
    return pd.DataFrame(
        {"t": np.tile(T, 2), "y": np.r_[WAVE, -WAVE]} | {k: np.repeat(v, 20) for k, v in labels.items()}
    )


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        ({"t": T}, "t"),
        ({" Time (s)": T}, " Time (s)"),
        ({"T": T}, "T"),
        ({"days": T, "cycle_time": WAVE}, "days"),
        ({"time": T, "T": WAVE}, "time"),
        ({"when": DATES, "T": WAVE}, "when"),
        ({"when": DATES.astype(str)}, "when"),
        ({"ds": DATES, "hour": DATES.hour, "started": DATES[0]}, "ds"),
    ],
)
def test_time_is_inferred(fit, columns, time):
    assert fit(pd.DataFrame(columns | {"y": WAVE})).schema_.roles.time == time


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": T}, "No time column.*'x', 'y'"),
        ({"sent": DATES, "received": DATES + pd.Timedelta("1s")}, "any of 'sent', 'received'"),
        ({"date": DATES[0], "t": T}, "any of 'date', 't'"),
        ({"Date": DATES.strftime("%Y-%m-%d"), "Time": DATES.strftime("%H:%M")}, "any of 'Date', 'Time'"),
    ],
)
def test_a_doubtful_time_lists_the_candidates(fit, columns, message):
    with pytest.raises(InputError, match=message):
        fit(pd.DataFrame(columns | {"y": WAVE}))


def test_nixtla_names_are_inferred_and_logged(fit, caplog):
    caplog.set_level("INFO", "lmos")
    fit(stacked(unique_id=[1, 2]).rename(columns={"t": "ds"}))
    assert "time 'ds'; series 'unique_id'; channels 'y'" in caplog.text


def test_an_index_gives_time_and_series(fit):
    table = stacked(id=["a", "b"]).set_index(["id", "t"])
    table.iloc[3] = np.nan
    filled = fit(table).impute(table)
    assert filled.index.equals(table.index)
    assert filled["y"].iloc[3] == pytest.approx(WAVE[[2, 4]].mean())
    assert fit(pd.DataFrame({"y": WAVE}, DATES)).schema_.clock.dated


@pytest.mark.parametrize(("jitter", "shuffle"), [(0, False), (0, True), (0.3, False), (0.3, True)])
def test_a_label_that_untangles_the_rows_is_the_series(fit, jitter, shuffle):
    table = stacked(flask=["left", "right"])
    table["t"] += jitter * (table["flask"] == "left")
    table["operator"] = np.random.default_rng(0).choice(["Ann", "Bo"], 40)
    table = table.sample(frac=1, random_state=0) if shuffle else table
    if jitter and shuffle:  # Only the readings tell, which is not proof.
        with pytest.raises(InputError, match=r"told apart by 'flask'\."):
            fit(table)
    else:
        roles = fit(table).schema_.roles
        assert (roles.series, roles.ignored) == ("flask", ("operator",))


def test_a_status_is_not_a_series(fit):
    table = pd.DataFrame({"t": T, "y": WAVE + 9 * (T % 2), "pump": ["off", "on"] * 10, "row_id": range(20)})
    assert fit(table).schema_.roles.series is None


@pytest.mark.parametrize("labels", [{"flask": [1, 2]}, {"site_id": [1, 2], "run": [1, 2]}])
def test_a_doubtful_series_lists_the_candidates(fit, labels):
    table = stacked(**labels)
    table.loc[:4, list(labels)[1:]] = 3
    with pytest.raises(InputError, match=f"several series.*{next(iter(labels))}"):
        fit(table)
    assert fit(table, series=False).schema_.roles.series is None


def test_channels_leave_out_what_is_not_measured(fit):
    other = {
        "RECORD": range(20),
        "note": "x",
        "alarm": False,
        "blank": np.nan,
        "tags": [["a"]] * 20,
        "raw": b"\xff",
        "y-lo-90": WAVE,
    }
    roles = fit(pd.DataFrame({"t": T, "y": WAVE, "Id": 2 * WAVE} | other)).schema_.roles
    assert (roles.channels, roles.ignored) == (("y", "Id"), tuple(other))


def test_a_sample_number_is_no_channel_unless_it_is_the_only_one(fit):
    table = pd.DataFrame({"t": np.arange(600) / 2, "X": range(600), "y": np.sin(np.arange(600))})
    assert fit(table).schema_.roles.channels == ("y",)
    assert fit(table[["t", "X"]]).schema_.roles.channels == ("X",)


def test_repeated_times_beside_an_unexplained_label_leave_doubt(fit):
    table = pd.DataFrame({"t": [0, 0, 1, 1] * 2, "y": range(8), "flask": list("aaaabbbb")}).sort_values("t")
    with pytest.raises(InputError, match="told apart by 'flask'"):
        fit(table)


def test_names_match_in_any_case_and_come_back_as_the_table_spells_them(fit):
    model = fit(pd.DataFrame({"Time ": T, "Flow": WAVE}), time="time", channels="FLOW")
    assert list(model.predict(pd.DataFrame({"flow": WAVE, "TIME": T}), at=[1])) == ["TIME", "flow"]


def test_numbered_columns(fit):
    table = pd.DataFrame(np.c_[T, WAVE])
    assert list(fit(table, time=0).predict(table, at=[1], level=80)) == [0, 1, "1-lo-80", "1-hi-80"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"channels": ["yy"]}, "no column 'yy'.*Did you mean 'y'"),
        ({"channels": ["y"], "inputs": ["y"]}, "'y' is given more than one role"),
        ({"inputs": ["y"]}, "no channel"),
        ({"series": ["id", "y"]}, "takes one column"),
    ],
)
def test_bad_roles(fit, settings, message):
    with pytest.raises(InputError, match=message):
        fit(stacked(id=[1, 2]), **settings)


def test_repeated_names_are_refused(fit):
    with pytest.raises(InputError, match="several columns named 'y'"):
        fit(pd.DataFrame(np.c_[T, T, T], columns=["t", "y", "y"]))


def test_a_later_table_must_hold_the_models_columns(fit):
    table = stacked(id=[1, 2]).assign(z=1.0)
    model = fit(table)
    for broken, name in [(table.rename(columns={"z": "w"}), "z"), (table.drop(columns="id"), "id")]:
        with pytest.raises(InputError, match=f"no column '{name}'"):
            model.impute(broken)
    assert list(model.predict(table[:20].drop(columns="id"), at=[1])) == ["t", "y", "z"]


def test_a_lone_series_may_have_replicates_if_the_training_data_did(fit):
    table = stacked(id=[1, 2]).assign(t=np.tile(T // 2, 2))
    assert list(fit(table).predict(table[:20].drop(columns="id"), at=[1])) == ["t", "y"]


def test_a_model_of_one_record_answers_several(fit):
    model = fit(pd.DataFrame({"t": T, "y": WAVE}))
    np.testing.assert_allclose(model.predict(stacked(id=[1, 2]), at=[3])["y"], [WAVE[3], -WAVE[3]])
