"""The report and its page, from real fits and from the stand-in model."""

import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import lmos
from lmos.cli import main
from lmos.datasets.vibrations import ringdowns

pytestmark = pytest.mark.trains

MODES = [(0.4, 0.05)]
HOSTILE = "</td><script>document.title='taken'</script> $\\frac$"


@pytest.fixture(scope="module")
def report():
    def table(seed):
        return ringdowns(MODES, 8, seed=seed)[["id", "t", "a", "b"]].rename(columns={"a": HOSTILE})

    fresh = table(0)
    fresh[[HOSTILE, "b"]] *= -1  # The same system, from other starts.
    fresh.loc[(fresh["id"] == 3) & (fresh["t"] == 12), "b"] = 0.9
    return lmos.LatentMoS(time="t", series="id").fit(table(0), progress=False).explain(fresh)


def test_a_fitted_ringdown_is_explained(report):
    assert report.modes["frequency"].tolist() == pytest.approx([0.4], rel=0.01)
    assert report.stability == "contracts"
    assert report.gates.groupby("level")["weight"].sum().tolist() == pytest.approx([1])
    assert list(report.latent) == ["id", "t", "pc1", "pc2", "pc3"]
    assert report.latent["pc3"].var() < 0.05 * report.latent["pc2"].var()
    assert report.evaluation.held_out and "lmos wins on single readings" in report.evaluation.verdict
    assert report.surprises.loc[0, ["id", "t", "channel", "unusual"]].tolist() == [3, pytest.approx(12), "b", True]


def test_figures_are_matplotlib_objects(report):
    assert len(report.plot("geometry").axes) == 3 and len(report.plot().subfigs) >= 4
    with pytest.raises(lmos.InputError, match="'geometry'"):
        report.plot("latent")


def test_the_page_opens_offline_in_a_browser_and_names_stay_text(report, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if browser is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not on the PATH")
    text = report.to_html(tmp_path / "report.html")
    assert "<script" not in text and "http:" not in text and "https:" not in text
    # A page around the report looks at it as the browser laid it out.
    (tmp_path / "probe.html").write_text(
        """<iframe src="report.html" width="1100"
        onload="const page = this.contentDocument, root = page.documentElement;
        document.body.textContent = [page.title, [...page.images].filter(image => image.naturalWidth).length,
            root.scrollWidth <= root.clientWidth, page.body.innerText].join('|')"></iframe>"""
    )
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --allow-file-access-from-files --dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    command = [browser, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout
    assert f"lmos report|{text.count('<img')}|true|" in shown and text.count("<img") >= 4
    assert "document.title='taken'" in shown and shown.index("Summary") < shown.index("Mode 0: 0.")


def test_on_white_noise_lmos_does_not_help_and_claims_no_mode():
    table = pd.DataFrame({"t": np.arange(300), "x": np.random.default_rng(0).normal(size=300)})
    model = lmos.LatentMoS(time="t").fit(table, progress=False)
    assert model.evaluate(table).attrs["verdict"].startswith("lmos does not help")
    assert model.explain(table).modes.empty


def test_a_wild_reading_is_found_in_a_long_record(fit):
    times = pd.date_range("2025-03-29", periods=100_000, freq="2s", tz="Europe/Berlin")
    table = pd.DataFrame({"t": times, "x": np.sin(np.arange(100_000) / 50)})
    table.loc[77_777, "x"] += 3
    worst = fit(table).explain(table).surprises.iloc[0]
    assert worst["t"] == times[77_777] and worst["reading"] - worst["expected"] == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize("values", [[1.0], [2.0] * 20, [1.0, np.nan, 3.0]])
def test_a_table_with_nothing_to_find_still_gets_a_page(fit, values):
    model = fit(pd.DataFrame({"t": range(9), "x": np.arange(9.0) ** 2}), time="t")
    assert "No oscillation or decay" in model.explain(pd.DataFrame({"t": range(len(values)), "x": values})).to_html()


def test_a_table_without_readings_is_refused(fit):
    model = fit(pd.DataFrame({"t": range(9), HOSTILE: np.arange(9.0) ** 2}), time="t")
    assert "<script" not in model._repr_html_() and "channels" in model._repr_html_()
    with pytest.raises(lmos.InputError, match="no readings"):
        model.explain(pd.DataFrame({"t": [1, 2], HOSTILE: np.nan}))


def test_the_commands(fits, tmp_path, monkeypatch, capsys):
    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        assert stop.value.code == status
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    ringdowns(MODES, 4).to_csv("log.csv", index=False)
    notes = run("fit log.csv --time-unit s -o m.lmos").err
    assert "best simple method" in notes and "not held out" in notes
    out, err = run("evaluate m.lmos log.csv --folds 2")
    assert out.startswith("method,task,channel,rmse,coverage") and "Cross-validated in 2 folds, by series" in err
    assert " Hz " in run("explain m.lmos log.csv -o report.html").out
    assert (tmp_path / "report.html").read_text().startswith("<!doctype html>")
    assert "web page" in run("explain m.lmos log.csv -o report.csv", status=2).err
