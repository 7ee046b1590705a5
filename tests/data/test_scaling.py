import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lmos import InputError
from lmos.data.scaling import Angle, Linear, Positive, Standard

WAVE = np.sin(np.arange(200) / 9)


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e6, 1e6), st.floats(1e-4, 1e6), st.sampled_from([Linear, Positive]))
def test_decoding_undoes_encoding(centre, size, kind):
    values = (abs(centre) + 2 * size if kind is Positive else centre) + size * WAVE
    scaling = kind.learn(values)
    encoded = np.stack(scaling.encode(values), 1)
    assert encoded.std() == pytest.approx(1, rel=1e-3)
    np.testing.assert_allclose(scaling.decode(encoded, 0 * encoded, 0.0), values, rtol=1e-9, atol=1e-9 * size)


def test_a_few_wild_readings_do_not_set_the_scale():
    assert Standard.learn(np.r_[WAVE, 1e5, -3e4]) == Standard.learn(WAVE)


@pytest.mark.parametrize(
    "values", [np.exp(-np.arange(2000) / 20), np.r_[np.zeros(990), 1:11], np.r_[WAVE, 1e3 + WAVE[:40]]]
)
def test_rare_but_real_swings_do(values):
    assert Standard.learn(values).scale == pytest.approx(values.std())


@pytest.mark.parametrize("constant", [0, 0.1, -345_000])
def test_a_constant_is_predicted_as_itself(fit, constant):
    table = pd.DataFrame({"t": range(9), "y": constant})
    np.testing.assert_allclose(fit(table).predict(table, [20], level=90).iloc[0, 1:], constant, rtol=1e-3, atol=1e-3)


def test_a_reading_that_would_swamp_the_rest_is_named(fit):
    with pytest.raises(InputError, match="in row 200 of column 'y' is out of all proportion"):
        fit(pd.DataFrame({"t": range(201), "y": np.r_[WAVE, 3e15]}))


def test_positive_channels_have_positive_bands(fit):
    table = pd.DataFrame({"t": range(200), "y": np.maximum(WAVE, 0)})
    answer = fit(table, positive="y").predict(table, level=99)
    assert (answer["y-lo-99"] > 0).all() and (answer["y-lo-99"] < answer["y"]).all()
    np.testing.assert_allclose(answer["y"], table["y"], atol=1e-3)
    with pytest.raises(InputError, match="in row 29 of column 'y' is negative"):
        fit(table.assign(y=WAVE), positive="y")


@pytest.mark.parametrize(("period", "start"), [(360, 0), (360, -180), (2 * np.pi, -np.pi), (24, 0)])
def test_angles_are_filled_across_the_wrap(fit, fits, period, start):
    truth = (period * (np.arange(60) / 20 + 0.01)) % period + start
    table = pd.DataFrame({"t": range(60), "a": np.where(np.arange(60) % 20 == 0, np.nan, truth), "y": 1.0})[1:]
    filled = fit(table, angles={"a": 24} if period == 24 else ["a"]).impute(table, level=90)
    assert fits[0].layout.channels == 3
    np.testing.assert_allclose(filled["a"], truth[1:])
    assert filled["a"].between(filled["a-lo-90"], filled["a-hi-90"]).all()


def test_an_angle_that_only_sways_has_the_band_of_a_plain_channel():
    sway = 2 * WAVE
    angle, plain = Angle.learn((sway + 359) % 360, 360), Linear.learn(sway)
    width = np.diff([angle.decode(np.zeros((1, 2)), np.ones((1, 2)), side)[0] for side in (-1, 1)])
    assert width == pytest.approx(2 * plain.standard.scale, rel=1e-2)
