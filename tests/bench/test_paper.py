import io
import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from lmos import InputError
from lmos.baselines.base import AbstractMethod
from lmos.bench import jobs, process
from lmos.bench.paper import compare
from lmos.bench.plan import Run
from lmos.bench.report import page
from lmos.cli import main
from lmos.datasets import dataset, predator_prey

OWN_METHOD = """
from dataclasses import dataclass
import os
import numpy as np
from lmos.baselines.base import AbstractMethod

@dataclass(frozen=True)
class Mean(AbstractMethod):
    def fit(self, train, budget, *, seed):
        with open({log!r}, "a") as log:
            print(os.getppid(), file=log)
        return lambda values, task: np.zeros(values.shape)
"""


@dataclass(frozen=True)
class Constant(AbstractMethod):
    tasks = ("forecast",)
    value: float = 0.0

    def fit(self, train, budget, *, seed):
        return lambda values, task: np.full(values.shape, self.value)


@pytest.fixture
def bench(capsys):
    def bench(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["bench", *line.split()])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return bench


@pytest.fixture
def own_method(tmp_path, monkeypatch):
    """Makes `own:Mean` importable, and gives the file in which it notes the process that started each fit."""
    (tmp_path / "own.py").write_text(OWN_METHOD.format(log=str(log := tmp_path / "parents")))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "own", raising=False)
    return log


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(page, "write_report", lambda folder: None)


def test_one_cell_is_printed_as_csv(bench):
    header, row = bench("paper --data spiral --method linear --task forecast --drop 0.3 --seeds 1").out.splitlines()
    assert header == "data,track,task,drop,method,seed,mse,fit_seconds"
    assert row.startswith("spiral,complete,forecast,0.3,linear,0,")
    assert 1 < float(row.split(",")[6]) < 2


def test_a_cell_is_the_same_whatever_else_is_asked(in_process):
    whole = compare(["spiral"], ["linear"], tracks=["complete", "thinned"], run=Run(seeds=2))
    assert len(whole) == 2 * (6 + 2)
    assert len(in_process) == 4
    [alone] = compare(["spiral"], ["linear"], tasks=["forecast"], drops=[0.6])["mse"]
    assert whole.query("task == 'forecast' and drop == 0.6")["mse"].tolist() == [alone, alone]


def test_missing_data_sets_are_skipped_with_their_source(bench, in_process):
    printed = bench("paper --method linear --task fill --drop 0.9")
    assert pd.read_csv(io.StringIO(printed.out))["data"].tolist() == ["spiral", "glycolytic", "lotka", "events"]
    assert "Skipping air. There is no file AirQualityUCI.csv. Get it from the UCI repository" in printed.err


def test_runs_on_one_folder_add_up(bench, in_process, undrawn, own_method, tmp_path):
    bench(f"paper --data spiral --method linear --seeds 2 -o {tmp_path}")
    printed = bench(f"paper --data spiral --method linear,own:Mean -o {tmp_path}")
    assert len(in_process) == 3
    assert len(printed.out.splitlines()) == 1 + 12
    assert jobs.load(tmp_path / "paper.csv").groupby("method").size().to_dict() == {"linear": 12, "own:Mean": 6}


def test_a_changed_budget_method_or_table_is_refused(in_process, undrawn, tmp_path):
    data, run = dataset("spiral"), Run(tmp_path)
    compare([("mine", data)], [("flat", Constant())], run=run)
    for setting, own_data, method, own_run in [
        ("budget", data, Constant(), replace(run, budget=60)),
        ("method.flat", data, Constant(1.0), run),
        ("data.mine", replace(data, test=data.test + 1e-3), Constant(), run),
    ]:
        with pytest.raises(InputError, match=f"made with {setting} ="):
            compare([("mine", own_data)], [("flat", method)], run=own_run)


def test_an_answer_that_is_not_finite_fails_alone(in_process):
    table = compare(["spiral"], [("wild", Constant(np.nan)), "linear"], drops=[0.9])
    assert table["error"].tolist() == ["The answer is not finite.", "", ""]
    assert table["mse"].isna().tolist() == [True, False, False]


def test_a_failure_is_printed_with_the_rest_and_sets_the_status(bench, monkeypatch):
    def call(trial):
        if trial.seed:
            raise process.Failure("out of memory")
        return trial()

    monkeypatch.setattr(process, "call", call)
    printed = bench("paper --data spiral --method linear --task fill --drop 0.9 --seeds 2", status=1)
    assert pd.read_csv(io.StringIO(printed.out))["mse"].isna().tolist() == [False, True]
    assert "out of memory" in printed.err


def test_the_paper_preset_takes_table_2(monkeypatch):
    trials = []
    monkeypatch.setattr(process, "call", lambda trial: trials.append(trial) or [])
    compare(["glycolytic", "events"], ["lmos-paper"], run=Run(workers=1))
    assert [(each.method.latent_size, each.method.top_k, each.seconds) for each in trials] == [
        (15, 2, 120),
        (30, 6, 120),
    ]


def test_a_table_of_the_users(bench, in_process, tmp_path):
    predator_prey(12).to_csv(tmp_path / "cycles.csv", index=False)
    printed = bench(f"paper --data {tmp_path / 'cycles.csv'} --channels prey --method linear --task fill")
    table = pd.read_csv(io.StringIO(printed.out))
    assert set(table["data"]) == {"cycles.csv"}
    assert table["mse"].is_monotonic_decreasing


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--data spirals --method linear", "no data set or file 'spirals'"),
        ("--data air --method linear", "doi:10.24432/C59K5F"),
        ("--method cubic", "no method 'cubic'"),
        ("--method pathlib:Path", "subclass of"),
        ("--method no.such:Thing", "Cannot import"),
        ("--drop 30", "between 0 and 1"),
        ("--drop most", "fractions"),
        ("--task impute", "no task 'impute'"),
        ("--data spiral --method linear --budget 0", "positive budget"),
    ],
)
def test_bad_options(bench, options, message):
    assert message in bench(f"paper {options}", status=2).err


def test_the_same_command_runs_on_a_dask_cluster(bench, own_method, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    line = "paper --data spiral --method own:Mean --task fill --drop 0.9 --seeds 4"
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        table = pd.read_csv(io.StringIO(bench(f"{line} --scheduler {cluster.scheduler_address}").out))
        workers = {nanny.pid for nanny in cluster.workers.values()}
    assert [int(parent) in workers for parent in own_method.read_text().split()] == [True] * 4
    [here] = compare(["spiral"], ["own:Mean"], tasks=["fill"], drops=[0.9])["mse"]
    assert table["mse"].tolist() == [here] * 4


@pytest.mark.parametrize(("methods", "message"), [([Constant()], "a pair"), ([("lmos", Constant())], "another")])
def test_an_own_method_needs_a_name_of_its_own(methods, message):
    with pytest.raises(InputError, match=message):
        compare(["spiral"], methods)
