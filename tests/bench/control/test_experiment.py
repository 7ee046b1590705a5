import io
import sys

import pandas as pd
import pytest

from lmos.bench.control import scores
from lmos.cli import main


@pytest.fixture
def bench(in_process, monkeypatch, capsys):
    """Runs the command on one random load, and gives its status, its table and its messages."""
    monkeypatch.setattr(scores, "RANDOM_LOADS", [1000])

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["bench", "control", "--jobs", "1", *map(str, arguments)])
        out, err = capsys.readouterr()
        return stop.value.code, pd.read_csv(io.StringIO(out)) if out else None, err

    return run


def test_a_folder_is_resumed_and_reports_all_that_it_holds(bench, in_process, tmp_path):
    bench("--method", "none,pi", "--room", "wide", "-o", tmp_path)
    status, table, _ = bench("--method", "pi", "-o", tmp_path)
    assert (status, len(in_process)) == (0, 3)
    assert table[["room", "method"]].to_numpy().tolist() == [["wide", "pi"], ["tight", "pi"]]
    assert table["cost"][0] == pytest.approx(0.070, abs=1e-3)
    assert "| No control | 1 | 2.39 |" in (tmp_path / "control.md").read_text()
    assert {path.name for path in tmp_path.glob("*.png")} == {"control-traces.png", "control-learning.png"}


def test_the_learners_take_the_steps_that_are_asked_for(bench, tmp_path):
    pytest.importorskip("stable_baselines3")
    arguments = "--method", "ppo,mbpo-swing", "--room", "wide", "--seeds", 1, "-o", tmp_path
    status, table, _ = bench(*arguments, "--steps", 100)
    assert status == 0
    assert table["mean_cost"][1] < 1  # It is about 2 with no control.
    assert set(pd.read_csv(tmp_path / "measures.csv").query("measure == 'mean_cost'")["at"]) == {100}
    assert "| wide | MBPO, swing equation |" in (tmp_path / "control.md").read_text()
    status, _, message = bench(*arguments, "--steps", 200)
    assert status == 2
    assert "steps = 100" in message


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--method", "sac"], "mbpo-lmos"),
        (["--room", "0.02"], "'wide', 'tight'"),
        (["--steps", 250], "episodes of 100"),
    ],
)
def test_bad_options_name_the_fix(bench, arguments, words):
    status, _, message = bench(*arguments)
    assert status == 2
    assert words in message


def test_only_the_learners_need_the_extra(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    assert ".[rl]" in bench("--method", "ppo")[2]
    assert bench("--method", "droop", "--room", "wide")[0] == 0


def test_a_failed_run_is_reported_beside_the_others(bench, monkeypatch):
    monkeypatch.delitem(scores.GAINS, "droop")
    status, table, message = bench("--method", "droop,pi", "--room", "wide")
    assert (status, table["method"].tolist()) == (1, ["pi"])
    assert "1 of the runs failed" in message
