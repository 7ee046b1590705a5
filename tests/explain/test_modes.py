"""Modes of signals whose rates are known. They are measured on the readings, so the stand-in model serves."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from lmos.datasets import predator_prey
from lmos.datasets.vibrations import ambient, ringdowns
from lmos.explain.modes.finding import find, find_driven
from lmos.series import Layout, Prediction, Series

PAIRS = [[(0.3, 0.05), (0.8, 0.03)], [(0.6, 0.08), (0.7, 0.04)], [(0.25, 0.1), (1.9, 0.02)]]


@pytest.fixture
def explain(fit):
    def explain(table, **settings):
        return fit(table, time="t", series="id" if "id" in table else False, **settings).explain(table)

    return explain


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("pair", PAIRS)
def test_sparse_noisy_ringdowns(explain, pair, seed):
    modes = explain(ringdowns(pair, seed=seed)).modes.sort_values("frequency")
    frequency, damping = np.transpose(pair)
    np.testing.assert_allclose(modes["frequency"], frequency, rtol=0.01)
    np.testing.assert_allclose(modes["damping_ratio"], damping, rtol=0.1)


def test_intervals_cover_about_as_often_as_they_claim(explain):
    modes = pd.concat(explain(ringdowns([(0.4, 0.05)], 2, seed=seed)).modes for seed in range(20))
    for name, truth in (("frequency", 0.4), ("damping_ratio", 0.05)):
        assert ((modes[f"{name}_lo"] < truth) & (truth < modes[f"{name}_hi"])).mean() >= 0.75
        assert (modes[f"{name}_hi"] - modes[f"{name}_lo"]).mean() < 6 * modes[name].std()


@pytest.mark.parametrize(("pair", "missing"), [(PAIRS[0], 0), (PAIRS[2], 0.85)])
def test_twenty_minutes_of_ambient_data(explain, pair, missing):
    modes = explain(ambient(pair, missing=missing)).modes.sort_values("frequency")
    assert set(modes["source"]) == {"ambient"}
    np.testing.assert_allclose(modes[["frequency"]], np.array(pair)[:, :1], rtol=0.03)
    np.testing.assert_allclose(modes[["damping_ratio"]], np.array(pair)[:, 1:], rtol=0.4)


def test_a_spiral_gives_its_rate_amplitudes_and_phases(explain):
    times = np.arange(60) / 3
    path = np.exp((-0.1 + 1j) * times)
    report = explain(pd.DataFrame({"t": times, "x": 7 + 30 * path.real, "y": 2 * path.imag}))
    np.testing.assert_allclose(report.modes[["frequency", "half_life", "share"]], [[0.15915, 6.9315, 1]], rtol=1e-3)
    np.testing.assert_allclose(report.shapes["amplitude"], [30, 2], rtol=1e-3)
    assert np.diff(report.shapes["phase"]) == pytest.approx(-90, abs=0.1)


def test_a_plain_decay_has_a_half_life_and_no_frequency(explain):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(np.arange(12), 8), "t": np.tile([0, 1, 2, 4, 6, 9, 14, 24], 12)})
    table["x"] = np.repeat(rng.uniform(1, 2, 12), 8) * 0.5 ** (table["t"] / 4) + 0.02 * rng.normal(size=96)
    np.testing.assert_allclose(explain(table).modes[["frequency", "half_life"]], [[0, 4]], rtol=0.05)


def test_an_event_after_a_quiet_start(explain):
    times = np.arange(400) / 10
    signal = (times > 8) * np.exp(-0.2 * (times - 8)) * np.sin(3 * (times - 8))
    modes = explain(pd.DataFrame({"t": times, "x": signal + 0.01 * np.random.default_rng(0).normal(size=400)})).modes
    np.testing.assert_allclose(modes[["frequency", "half_life"]], [[3 / (2 * np.pi), np.log(2) / 0.2]], rtol=0.02)


@pytest.mark.parametrize("rows", [30, 500, 20_000])
@pytest.mark.parametrize("memory", [0, 0.9, 1])
def test_noise_has_no_oscillation_and_white_noise_no_mode(explain, rows, memory):
    noise = lfilter([1], [1, -memory], np.random.default_rng(rows).normal(size=(rows, 2)), axis=0)
    modes = explain(pd.DataFrame({"t": np.arange(rows), "x": noise[:, 0], "y": noise[:, 1]})).modes
    assert not modes["frequency"].any() and (memory or modes.empty)


def test_a_rate_that_the_signal_lacks_is_no_mode():
    times = np.arange(300) / 10
    values = np.cos(1.5 * times) ** 2 + 0.05 * np.random.default_rng(0).normal(size=300)
    found = find([Series(times, times, values[:, None], np.zeros((300, 0)))], hints=[-0.01 + 1.5j, -0.1 + 7j])
    assert [mode.rate.imag for mode in found.modes] == pytest.approx([3], rel=0.002)


def test_large_predator_prey_cycles_are_slower(explain):
    modes = explain(predator_prey(12)).modes
    assert modes["amplitude_trend"][0] < -0.02 and "harmonic 2 of mode 0" in modes["note"][1]


@pytest.mark.parametrize("days", [10, 120])
def test_daily_cycles_on_a_wandering_load(explain, days):
    hours = np.arange(days * 144) / 6
    wander = lfilter([0.05], [1, -0.99], np.random.default_rng(0).normal(size=len(hours)))
    load = np.sin(2 * np.pi * hours / 24) + 0.5 * np.cos(2 * np.pi * hours / 12) + wander
    modes = explain(pd.DataFrame({"t": pd.date_range("2025", periods=len(hours), freq="10min"), "x": load})).modes
    np.testing.assert_allclose(modes.query("frequency > 0")["period"] / 3600, [24, 12], rtol=0.01)


@pytest.mark.parametrize(
    ("clock", "settings", "printed"),
    [
        (lambda seconds: seconds, {}, "0.7 cycles per time unit"),
        (lambda seconds: 1000 * seconds, {}, "0.0007 cycles per time unit"),
        (lambda seconds: 1000 * seconds, {"time_unit": "ms"}, "0.7 Hz"),
        (lambda seconds: 1.7e9 + seconds, {"time_unit": "s"}, "0.7 Hz"),
        (lambda seconds: pd.Timestamp("2025", tz="Europe/Berlin") + pd.to_timedelta(seconds, "s"), {}, "0.7 Hz"),
    ],
)
def test_frequencies_are_printed_with_their_unit(explain, clock, settings, printed):
    seconds = np.sort(np.random.default_rng(0).uniform(0, 30, 200))
    assert printed in str(explain(pd.DataFrame({"t": clock(seconds), "x": np.sin(1.4 * np.pi * seconds)}), **settings))


def test_it_says_when_the_sampling_cannot_identify_a_frequency(explain):
    times = np.arange(100.0)
    report = explain(pd.DataFrame({"t": times, "x": np.sin(2 * np.pi * 0.55 * times)}))
    assert "cannot tell this frequency from 0.55" in str(report) and "above 0.5 cycles" in str(report)
    assert "under two cycles" in str(explain(pd.DataFrame({"t": times, "x": np.sin(times / 12)})))


def test_a_driven_signal_gives_the_systems_mode_and_not_the_inputs():
    def respond(series, queries):
        outputs = (lfilter([0, 1], [1, -np.exp(-0.05 + 0.6j)], each.inputs, axis=0).real for each in series)
        return [Prediction(mean, 0 * mean, 0 * mean) for mean in outputs]

    times = np.arange(300.0)
    series = Series(times, times, np.sin(times)[:, None], np.sin(times)[:, None])
    found = find_driven([series], respond, Layout(1, 1), [])
    assert [mode.rate for mode in found.modes] == pytest.approx([-0.05 + 0.6j], rel=1e-4)
