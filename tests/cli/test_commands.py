"""The commands as a user types them, with the stand-in model."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmos
from lmos.cli import main

LOG = """when;rig;flow;valve;note
13.03.2025 10:00;007;1,0;0;a
13.03.2025 10:01;007;;0;b
13.03.2025 10:02;007;3,0;1;c
13.03.2025 10:00;7;4,0;0;d
13.03.2025 10:02;7;6,5;1;e
"""


@pytest.fixture
def run(fits, tmp_path, monkeypatch, capsys):
    """Runs a command in a folder with `log.csv` and `m.lmos`, and gives its output and its notes."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    Path("log.csv").write_text(LOG)
    run("fit log.csv --series rig --channels flow -o m.lmos")
    return run


def test_fit_says_what_it_did_on_standard_error(run):
    out, err = run("fit log.csv --series rig --inputs valve -o other.lmos")
    assert out == ""
    assert "time 'when'; series 'rig'; channels 'flow'; inputs 'valve'; ignored 'note'" in err
    assert "training: 100%" in err


def test_flags_become_settings(run, fits):
    columns = "--series none --channels flow,valve --angles flow=10 --missing -200,-1 --quality flow=note --good a,c,d"
    run(f"fit log.csv {columns} --seed 3 --levels 2,5 --knot-spacing 1min --no-clock --max-time 5min -o m.lmos")
    model, call = lmos.load("m.lmos"), fits[-1]
    assert (model.schema_.roles.series, model.schema_.roles.quality) == (None, ("note", None))
    assert (model.schema_.channels[0].period, model.schema_.codes[0].values) == (10, (-200, -1))
    assert (call.seed, call.budget.max_time) == (3, 300)
    assert (call.settings.levels, call.settings.knot_spacing, call.settings.use_clock) == ((2, 5), 60, False)


def test_fit_goes_on_from_a_model_with_its_columns(run):
    run("fit log.csv --from m.lmos -o next.lmos")
    assert lmos.load("next.lmos").schema_ == lmos.load("m.lmos").schema_
    assert "Leave them out" in run("fit log.csv --from m.lmos --channels valve -o next.lmos", status=2).err


def test_impute_prints_clean_csv(run):
    lines = run("impute m.lmos log.csv --mark").out.splitlines()
    assert lines[0] == "when,rig,flow,valve,note,flow-filled"
    assert lines[2].startswith("2025-03-13T10:01:00,007,2") and len(lines) == 6


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_the_output_format_follows_the_name(run, name):
    assert run(f"predict m.lmos log.csv --every 30s --level 50 --level 90 -o {name}").out == ""
    dense = lmos.read(name)
    assert dense.shape == (10, 7)
    np.testing.assert_allclose(dense["flow"][:5], [1, 1.5, 2, 2.5, 3])


def test_predict_at_the_times_in_a_file(run):
    Path("at.csv").write_text("rig,when\n7,2025-03-13 10:01\n")
    assert pd.read_csv(io.StringIO(run("predict m.lmos log.csv --at at.csv").out))["flow"].tolist() == pytest.approx(
        [5.25]
    )


def test_forecast_with_a_future(run):
    run("fit log.csv --series rig --inputs valve -o m.lmos")
    assert "'valve' vary" in run("forecast m.lmos log.csv --horizon 2min", 2).err
    Path("plan.csv").write_text("when,valve\n2025-03-13 10:04,0\n")
    ahead = pd.read_csv(io.StringIO(run("forecast m.lmos log.csv --horizon 2min --every 1min --future plan.csv").out))
    assert ahead["flow"][0] == pytest.approx(3) and ahead["flow"][1] < 2


def test_several_files_and_standard_input(run, monkeypatch):
    for name in "ab":
        Path(f"{name}.csv").write_text("t,y\n0,1\n1,\n2,3\n")
    run("fit a.csv b.csv -o m.lmos")
    assert run("forecast m.lmos a.csv b.csv --horizon 1").out.split() == ["series,t,y", "a,3,3", "b,3,3"]
    with Path("a.csv").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert run("impute m.lmos - -o -").out.split() == ["t,y", "0,1", "1,2", "2,3"]


def test_reading_options_reach_the_reader(run):
    Path("vague.csv").write_text("date,y\n03/04/2025,1\n03/04/2026,2\n")
    assert "--date-order" in run("check vague.csv", 2).err
    assert "2025-04-03" in run("check vague.csv --date-order dmy").out


def test_check_shows_what_was_understood(run):
    t = np.r_[0:100, 400:500]
    odd = pd.DataFrame({"t": t, "y": np.sin(t), "phase": 25 * t % 360, "flat": 3})
    odd.loc[[5, 6, 7], "y"] = [-200, -200, 77]
    odd.to_csv("odd.csv", index=False)
    out = run("check odd.csv").out
    for fact in (
        "usual step 1;",
        "the longest is 301, after time 99",
        "'y': -200 is taken to mean missing, in 2 rows",
        "such as 77 in row 7",
        "'phase': jumps by about 360",
        "'flat': every reading is 3",
    ):
        assert fact in out
    odd.assign(t=1_700_000_000_000 + t).to_csv("odd.csv", index=False)
    assert "`time_unit` 'ms' makes them dates" in run("check odd.csv").out


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("a,b\n1,2\n3,4\n", "", "No time column"),
        ("t,y\n0,1\n1,oops\n2,3\n", "", "'oops'"),
        ("t,y\n0,1\n1,inf\n", "", "not a finite number"),
        ("t,y\n", "", ""),
        ("t,y\n0,1\n1,2\n", "--channels z", "no column 'z'"),
        ("t,y\n0,1\n1,2\n", "--levels two", "levels"),
        ("t,y\n0,1\n1,2\n", "--preset best", "preset"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(run, content, flags, message):
    Path("bad.csv").write_text(content)
    out, err = run(f"fit bad.csv {flags} -o new.lmos", 2)
    assert (out, err.count("Error: "), Path("new.lmos").exists()) == ("", 1, False)
    assert message in err.splitlines()[-1]


@pytest.mark.parametrize(
    "line",
    [
        "impute m.lmos log.csv -o log.csv",
        "impute m.lmos log.csv -o link.csv",
        "impute m.lmos log.csv -o m.lmos",
        "forecast m.lmos log.csv --horizon 1min --future copy.csv -o ./copy.csv",
        "predict m.lmos log.csv --at copy.csv -o copy.csv",
        "fit log.csv -o log.csv",
        "fit -o copy.csv log.csv",
        "fit log.csv -o absent/m.lmos",
        "impute m.lmos log.csv -o out.docx",
        "impute log.csv log.csv -o copy.csv",
    ],
)
def test_no_command_destroys_a_file(run, line):
    Path("copy.csv").write_text(LOG)
    Path("link.csv").symlink_to("log.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run(line, 2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_redirected_input_is_safe_too(run):
    with Path("log.csv").open() as file:
        command = [sys.executable, "-m", "lmos", "impute", "m.lmos", "-", "-o", "log.csv"]
        done = subprocess.run(command, stdin=file, capture_output=True, text=True)
    assert (done.returncode, Path("log.csv").read_text()) == (2, LOG)
    assert "is an input of this command" in done.stderr


def test_the_demo_leaves_a_picture_and_files_to_go_on_with(run):
    out = run("demo -o shown").out
    assert "linear interpolation" in out
    assert Path("shown/demo.png").read_bytes().startswith(b"\x89PNG")
    run(out.splitlines()[-1].removeprefix("  lmos "))
    assert lmos.read("filled.csv").notna().all(axis=None)


def test_version(run):
    assert run("--version").out == f"lmos {lmos.__version__}\n"
