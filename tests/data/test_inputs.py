"""Inputs, impulses and `future`. The stand-in model adds a gain times the input in force."""

import numpy as np
import pandas as pd
import pytest

from lmos import InputError

NAN = np.nan
PLANT = pd.DataFrame({"t": range(6), "u": [0, 0, 1, 1, 2, 2], "y": [0, 0, 2, 2, 4, 4.0]})


def inputs_of(model, table, future=None):
    """What a model is given for the first input, in the user's units."""
    standard = model.schema_.inputs[0]
    return [standard.decode(one.inputs[:, 0]).round(9).tolist() for one in model.schema_.read(table, future).series]


def test_an_input_holds_and_never_reaches_back(fit):
    table = PLANT.assign(u=[NAN, 5, NAN, NAN, 7, NAN])
    assert inputs_of(fit(PLANT, inputs="u"), table) == [[PLANT["u"].mean(), 5, 5, 5, 7, 7]]


def test_rows_at_one_instant_share_their_input(fit):
    table = pd.DataFrame({"t": [0, 1, 1], "u": [0, NAN, 3], "y": [0, -1, NAN]})
    assert inputs_of(fit(PLANT, inputs="u"), table) == [[0, 3, 3]]


def test_a_static_covariate_is_known_throughout_and_needs_no_future(fit):
    table = pd.DataFrame({"id": list("aabb"), "t": [0, 1, 0, 1], "dose": [NAN, 1, 2, NAN], "y": [1, 1, 2, 2]})
    model = fit(table, inputs=["dose"])
    assert inputs_of(model, table) == [[1, 1], [2, 2]]
    np.testing.assert_allclose(model.forecast(table, 1)["y"], [1, 2])
    assert inputs_of(model, PLANT[:3].assign(id="c", dose=[NAN, 1, 2])) == [[1.5, 1, 2]]
    with pytest.raises(InputError, match="'dose' has no value in series 'a'"):
        model.impute(table.assign(dose=[NAN, NAN, 2, 2]))


def test_an_impulse_acts_once_even_beside_replicates(fit, fits):
    table = pd.DataFrame({"t": [0, 1, 1, 1, 2], "dose": [NAN, 0, 500, 500, NAN], "y": [0, 1, 2, 3, 4]})
    model = fit(table, impulses=["dose"])
    assert fits[0].layout.impulses == (0,)
    assert inputs_of(model, table) == [[0, 500, 0, 0, 0]]
    assert len(model.forecast(table, 2)) == 2


def test_future_gives_inputs_only_and_overrules_the_last_row(fit):
    future = pd.DataFrame({"t": [5, 7], "u": [1, 3], "y": [99, 99]})
    model = fit(PLANT, inputs="u")
    assert inputs_of(model, PLANT, future) == [[0, 0, 1, 1, 2, 1, 1, 3]]
    assert np.isnan(model.schema_.read(PLANT, future).series[0].values[-1]).all()


def test_future_equals_rows_of_inputs_in_the_data(fit):
    future = pd.DataFrame({"t": [7], "u": [3]})
    model = fit(PLANT, inputs="u")
    answer = model.forecast(PLANT, 3, future=future)
    np.testing.assert_allclose(answer, [[6, 4], [7, 6], [8, 6]])
    pd.testing.assert_frame_equal(model.forecast(pd.concat([PLANT, future]), 3), answer)


def test_future_goes_to_its_own_series_or_to_all(fit):
    table = pd.concat([PLANT.assign(id="1"), PLANT.assign(id="2")])
    model = fit(table, inputs="u")
    own = {"id": [2, 1], "t": [6, 6], "u": [5, 3]}
    np.testing.assert_allclose(model.forecast(table, 1, future=own)["y"], [6, 10])
    np.testing.assert_allclose(model.forecast(table, 1, future={"t": [6], "u": [3]})["y"], [6, 6])


@pytest.mark.parametrize(
    ("future", "message"),
    [
        ({"id": ["a"], "t": [6], "u": [1]}, "'u' vary in series 'b'"),
        ({"t": [3], "u": [1]}, "'u' vary in series 'a'"),
        ({"id": ["c"], "t": [6], "u": [1]}, "series 'c', which the data lacks"),
        ({"t": [6], "v": [1]}, "must hold some of the inputs 'u'"),
        ({"u": [1]}, "no column 't'"),
        ({"t": [6, 6], "u": [1, 2]}, "both 1.0 and 2.0"),
        ("plan.csv", "lmos.read"),
    ],
)
def test_bad_futures(fit, future, message):
    table = pd.concat([PLANT.assign(id="a"), PLANT.assign(id="b")])
    with pytest.raises(InputError, match=message):
        fit(table, inputs="u").forecast(table, 1, future=future)


def test_inputs_in_at_are_not_used_and_the_user_is_told(fit, caplog):
    answer = fit(PLANT, inputs="u").predict(PLANT, at={"t": [9], "u": [50]})
    assert answer["y"][0] == pytest.approx(4)
    assert "`at` gives times only" in caplog.text


def test_future_needs_a_model_with_inputs(fit):
    with pytest.raises(InputError, match="the model has none"):
        fit(PLANT).forecast(PLANT, 1, future=PLANT)


def test_a_series_without_readings_is_simulated(fit):
    model = fit(PLANT, inputs="u")
    for table in (PLANT.assign(y=NAN), PLANT.drop(columns="y")):
        np.testing.assert_allclose(model.impute(table)["y"], PLANT["y"], atol=1e-12)
    np.testing.assert_allclose(model.forecast(PLANT[["t", "u"]], 2)["y"], [0, 2], atol=1e-12)


def test_rounding_does_not_put_a_step_before_its_input(fit):
    table = PLANT.assign(t=np.arange(1, 7) * 0.1)  # The step is at 0.30000000000000004.
    np.testing.assert_allclose(fit(table, inputs="u").predict(table, every=0.1), table[["t", "y"]], atol=1e-12)
