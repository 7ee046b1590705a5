"""Where users of other tools got stuck. Cases about answers fit the real model; cases about tables use the stand-in."""

import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest

import lmos
from lmos import FitError, InputError, LatentMoS
from lmos.cli import main
from lmos.training.presets import PRESETS

pytestmark = pytest.mark.trains

CHANNELS = ["freq", "volt"]
REST, SWING = np.array([60, 345_000]), np.array([0.02, 500])


def ringdown(name, times, phase=0.0):
    """A damped 0.5 Hz swing, seen in two channels of very different size."""
    times = np.asarray(times, float)
    swing = np.exp(-0.2 * times + 1j * (np.pi * times + phase))
    values = REST + SWING * np.c_[swing.real, swing.imag]
    return pd.DataFrame(values, columns=CHANNELS).assign(id=name, t=times)


def readings(name, times, phase=0.0):
    """A ringdown with 1% noise, in which no row holds both channels."""
    table = ringdown(name, times, phase)
    noisy = table[CHANNELS] + 0.01 * SWING * np.random.default_rng(len(table)).normal(size=(len(table), 2))
    return table.assign(**noisy.where(np.arange(len(table))[:, None] % 2 == [0, 1]))


def swings(table):
    return (table[CHANNELS].to_numpy() - REST) / SWING


def width(table, name):
    return (table[f"{name}-hi-90"] - table[f"{name}-lo-90"]).to_numpy()


@pytest.fixture(scope="module")
def ring():
    rng = np.random.default_rng(0)
    parts = [readings(name, np.sort(rng.uniform(0, 10, 30 + name)), rng.uniform(0, 7)) for name in range(12)]
    parts[0]["volt"] = np.nan
    return LatentMoS().fit(pd.concat(parts))


@pytest.fixture(scope="module")
def unseen():
    return readings("new", np.sort(np.random.default_rng(1).uniform(0, 10, 30)), 1.0)


def test_own_data(tmp_path, monkeypatch, capsys):
    rows = [f"{name},{t},{np.sin(t / 3 + len(name)):.3f},as usual,," for name in ("007", "7") for t in range(30)]
    data, saved = tmp_path / "own.csv", tmp_path / "own.lmos"
    data.write_text("\n".join(["id,t,y,remark,,", *np.random.default_rng(0).permutation(rows)]))
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(data), "-o", str(saved)])
    assert "time 't'; series 'id'; channels 'y'; ignored 'remark'" in capsys.readouterr().err
    answer = lmos.load(saved).predict(lmos.read(data), at=[10.5]).set_index("id")["y"]
    assert answer.to_dict() == pytest.approx({"007": np.sin(6.5), "7": np.sin(4.5)}, abs=0.05)


@pytest.fixture(scope="module")
def uneven():
    """Every 2 min with 0.3 s of jitter and a 3-hour gap, with a constant channel and a stray -9999."""
    rng = np.random.default_rng(0)
    seconds = 120 * np.r_[0:150, 240:390] + rng.uniform(-0.3, 0.3, 300)
    drift = np.convolve(rng.normal(size=340), np.hanning(41), "valid") / 4
    table = pd.DataFrame({"t": pd.Timestamp("2025-05-05") + pd.to_timedelta(seconds, "s"), "y": drift, "flat": 7.0})
    table["y"] += 0.02 * rng.normal(size=300)
    table.loc[40, "y"] = -9999
    return LatentMoS().fit(table), table


def test_uneven_clock(uneven):
    model, table = uneven
    among, inside = width(model.predict(table, at=["2025-05-05 02:01", "2025-05-05 06:30"], level=90), "y")
    assert inside > 3 * among
    assert model.forecast(table, "10min")["t"].diff()[1:].eq("2min").all()


def test_a_stray_code_and_a_constant_channel_give_sane_output(uneven):
    model, table = uneven
    filled = model.impute(table, level=90)
    assert filled["y"][40] == pytest.approx(table["y"][[39, 41]].mean(), abs=0.1)
    np.testing.assert_allclose(filled[["flat-lo-90", "flat-hi-90"]], 7, atol=0.01)


def test_an_infinity_is_named(fit):
    with pytest.raises(InputError, match="row 1 of column 'y'"):
        fit(pd.DataFrame({"t": [0, 1, 2], "y": [1, np.inf, 2]}))


def test_a_diverged_fit_is_never_saved(fits, monkeypatch, unseen, tmp_path):
    sound = PRESETS["default"]

    def diverge(*arguments, seed):
        return jax.tree.map(lambda leaf: leaf * np.nan, sound.fit(*arguments, seed=seed))

    monkeypatch.setitem(PRESETS, "default", replace(sound, fit=diverge))
    model = LatentMoS()
    with pytest.raises(FitError, match="diverged"):
        model.fit(unseen)
    with pytest.raises(InputError, match="not fitted"):
        model.save(tmp_path / "model.lmos")


def test_own_grids(ring):
    rng = np.random.default_rng(2)
    parts = [readings(length, np.sort(rng.uniform(0, 10, length)), length) for length in (1, 7, 400)]
    at = [-1, 2.5, 11]
    alone = pd.concat([ring.predict(part, at, level=90) for part in parts], ignore_index=True)
    together = ring.predict(pd.concat(parts), at, level=90)
    np.testing.assert_allclose(swings(together), swings(alone), atol=1e-4)
    np.testing.assert_allclose(width(together, "volt"), width(alone, "volt"), rtol=1e-3)


def test_channels_on_different_clocks(ring, unseen):
    at = np.linspace(0.5, 9.5, 40)
    both, one = (ring.predict(table, at, level=90, noise=False) for table in (unseen, unseen.assign(volt=np.nan)))
    assert np.abs(swings(one) - swings(ringdown("new", at, 1.0))).max() < 0.15
    assert width(one, "volt").mean() > width(both, "volt").mean()


def test_a_chosen_channel_that_is_empty_everywhere(fit, unseen):
    with pytest.raises(InputError, match="'volt' holds no usable value"):
        fit(unseen.assign(volt=np.nan), channels=CHANNELS)


def test_stamps_a_nanosecond_apart_beside_a_month_long_gap_and_ctrl_c():
    seconds = np.r_[0:60, 30 * 86_400 + np.arange(60)]
    stamps = np.sort(np.r_[seconds * 10**9, seconds[::10] * 10**9 + 1])
    table = pd.DataFrame({"t": pd.Timestamp("2025-01-01") + pd.to_timedelta(stamps), "y": np.sin(stamps / 5e9)})
    reports = []

    def interrupt_once(label, done):
        reports.append(done)
        if done > 0 and not any(reports[:-1]):
            raise KeyboardInterrupt

    model = LatentMoS().fit(table, progress=interrupt_once)
    assert any(reports)
    answer = model.predict(table, at=["2025-01-01 00:00:30.5", "2025-01-15 00:00:00"], level=90)
    assert answer["y"][0] == pytest.approx(np.sin(30.5 / 5), abs=0.2)
    assert abs(answer["y"][1]) < 2


def test_a_million_rows(fit):
    line = np.arange(1e6)
    table = pd.DataFrame({"t": line, "y": np.where(line % 3 == 1, np.nan, line / 2)})
    np.testing.assert_allclose(fit(table).impute(table)["y"], line / 2, atol=1e-6)


def test_time_units():
    rng = np.random.default_rng(0)
    seconds, at = np.sort(rng.uniform(0, 20, 120)).round(3), np.array([3.25, 10.5, 21])
    y = np.sin(2 * np.pi * 0.7 * seconds) + 0.02 * rng.normal(size=120)
    answers = []
    for timed in (
        lambda s: s,
        lambda s: 1000 * s,
        lambda s: 1.7e9 + s,
        lambda s: pd.Timestamp("2025-03-05 14:00") + pd.to_timedelta(s, "s"),
    ):
        table = pd.DataFrame({"t": timed(seconds), "y": y})
        answers.append(LatentMoS().fit(table).predict(table, timed(at))["y"])
    np.testing.assert_allclose(answers[0], np.sin(2 * np.pi * 0.7 * at), atol=0.05)
    np.testing.assert_allclose(answers, [answers[0]] * 4, atol=0.005)


def test_repeats_are_replicates(ring):
    table = ringdown("new", [0, 1, 1, 2])
    table.loc[[1, 2], "freq"] += [-2e-4, 2e-4]
    low, both, high = (ring.predict(rows, [1])["freq"][0] for rows in (table.drop(2), table, table.drop(1)))
    assert low < both < high
    assert both == pytest.approx(table["freq"][1:3].mean(), abs=1e-4)
    assert ring.impute(table)["freq"].equals(table["freq"])


def test_berlins_repeated_hour(fit, fits):
    times = pd.date_range("2025-10-26 01:00", periods=8, freq="30min", tz="Europe/Berlin")
    table = pd.DataFrame({"t": times, "y": np.arange(8.0)})
    pd.testing.assert_frame_equal(fit(table).predict(table, every="30min"), table)
    assert np.diff(fits[0].series[0].times).tolist() == [1800] * 7


def test_inputs_that_disagree_at_one_instant(fit):
    with pytest.raises(InputError, match=r"'u' is both 1\.0 and 2\.0 at time 1"):
        fit(pd.DataFrame({"t": [0, 1, 1, 2], "u": [0, 1, 2, 2], "y": range(4)}), inputs=["u"])


def test_scale(ring, unseen):
    at = np.linspace(0, 10, 100)
    errors = swings(ring.predict(unseen, at)) - swings(ringdown("new", at, 1.0))
    assert (np.sqrt(np.mean(errors**2, axis=0)) < 0.03).all()


def test_saving(ring, unseen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    ring.save("ring.lmos")
    unseen.iloc[:, ::-1].to_parquet("unseen.parquet")
    command = [sys.executable, "-m", "lmos", "predict", "ring.lmos", "unseen.parquet", "--level", "90"]
    subprocess.run([*command, "-o", "answer.parquet"], check=True)
    pd.testing.assert_frame_equal(pd.read_parquet("answer.parquet"), ring.predict(unseen, level=90), rtol=1e-12)
    if sys.platform == "linux":
        assert (tmp_path / "lmos").stat().st_mode & 0o777 == 0o700

    saved = tmp_path / "ring.lmos"
    saved.write_bytes(saved.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        lmos.load(saved)


def test_long_horizons(ring, unseen):
    far = ring.forecast(unseen, horizon=100, every=0.5, level=90)
    assert np.isfinite(far.drop(columns="id")).all(axis=None)
    assert np.abs(swings(far[far["t"] > 50])).max() < 0.1
    few = far[::40]
    np.testing.assert_allclose(swings(ring.predict(unseen, few)), swings(few), atol=1e-4)


def test_inputs(linear_only):
    rng = np.random.default_rng(0)
    u, y = np.repeat(rng.uniform(-1, 1, 30), 8), np.zeros(240)
    for step in range(239):
        y[step + 1] = u[step] + (y[step] - u[step]) * np.exp(-0.5)
    table = pd.DataFrame({"t": np.arange(240.0), "u": u, "y": y + 0.01 * rng.normal(size=240)})
    model = LatentMoS(inputs=["u"]).fit(table)

    at = [240, 240.4, 241, 250]
    held, stepped = (model.predict(table, at, future={"t": [240.5], "u": [u[-1] + step]})["y"] for step in (0, 1))
    np.testing.assert_allclose(stepped[:2], held[:2], atol=1e-6)
    np.testing.assert_allclose((stepped - held)[2:], 1 - np.exp([-0.25, -4.75]), atol=0.1)
    assert model.forecast(table, 60, future={"t": [240], "u": [0.5]})["y"].iloc[-1] == pytest.approx(0.5, abs=0.1)
    with pytest.raises(InputError, match="inputs 'u' vary"):
        model.forecast(table, 10)


def test_data_after_the_cut_off_does_not_reach_a_forecast(ring, unseen):
    before = unseen[unseen["t"] < 5]
    expected = ring.forecast(before, 5, 1, level=90)
    ring.predict(unseen.assign(freq=unseen["freq"] + 0.01 * (unseen["t"] >= 5)))
    blanked = unseen.assign(**unseen[CHANNELS].where(unseen["t"] < 5))
    pd.testing.assert_frame_equal(ring.forecast(blanked, 5, 1, level=90), expected, check_exact=True)
