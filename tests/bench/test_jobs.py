import os
import signal
import time

import pytest

from lmos import InputError
from lmos.bench import jobs
from lmos.bench.jobs import Job


def squaring(number, budget=1):
    return Job({"number": number}, lambda: [{"square": number**2}], {"budget": budget})


def test_a_job_that_raises_or_dies_is_recorded_and_loses_no_other(tmp_path):
    planned = [Job({"number": 1}, lambda: 1 / 0), Job({"number": 2}, lambda: os._exit(9)), squaring(3)]
    table = jobs.run(planned, tmp_path / "rows.csv", workers=2)
    assert table["error"].tolist() == ["ZeroDivisionError: division by zero", "The process died with status 9.", ""]
    assert table["square"][2] == 9
    assert sorted(jobs.load(tmp_path / "rows.csv")["error"]) == sorted(table["error"])


def test_a_job_has_one_thread_and_cannot_write_to_standard_output(capfd):
    def work():
        import numpy  # noqa: F401 (it loads BLAS)
        from threadpoolctl import threadpool_info

        print("chatter")
        return [{"threads": max(pool["num_threads"] for pool in threadpool_info())}]

    assert jobs.run([Job({"number": 0}, work)])["threads"][0] == 1
    assert capfd.readouterr() == ("", "chatter\n")


def test_a_job_stays_on_the_processor_whatever_platform_is_asked_for(monkeypatch):
    def work():
        import jax

        return [{"platform": jax.default_backend()}]

    monkeypatch.setenv("JAX_PLATFORMS", "cuda")
    assert jobs.run([Job({"number": 0}, work)])["platform"][0] == "cpu"


def test_a_fit_that_ctrl_c_cuts_short_is_not_kept(tmp_path):
    def interrupted():
        from lmos.training.loop import Budget, keep_best

        def candidates():
            yield "half trained", 1.0
            signal.raise_signal(signal.SIGINT)
            time.sleep(10)

        return [{"model": keep_best(candidates(), Budget()).best}]

    with pytest.raises(KeyboardInterrupt):
        jobs.run([squaring(2), Job({"number": 3}, interrupted)], tmp_path / "rows.csv", workers=1)
    assert jobs.load(tmp_path / "rows.csv")["number"].tolist() == [2]


def test_a_file_resumes_and_adds_up(in_process, tmp_path):
    path = tmp_path / "new" / "rows.csv"
    jobs.run([squaring(2), Job({"number": 3}, lambda: 1 / 0)], path)
    in_process.clear()
    assert jobs.run([squaring(4), squaring(3), squaring(2)], path)["square"].tolist() == [16, 9, 4]
    assert len(in_process) == 2
    assert sorted(jobs.load(path)["square"]) == [4, 9, 16]


def test_a_job_runs_again_for_a_cell_that_the_file_lacks(in_process, tmp_path):
    def asking(*powers):
        cells = [{"power": power} for power in powers]
        return Job({"name": "7"}, lambda: [cell | {"value": 7 ** cell["power"]} for cell in cells], cells=cells)

    for powers in ((1, 2), (2,), (2, 3), (1, 3)):
        assert jobs.run([asking(*powers)], tmp_path / "rows.csv")["power"].tolist() == list(powers)
    assert len(in_process) == 2
    assert sorted(jobs.load(tmp_path / "rows.csv")["value"]) == [7, 49, 343]


def test_results_of_other_settings_are_never_mixed(in_process, tmp_path):
    jobs.run([squaring(2)], tmp_path / "rows.csv")
    with pytest.raises(InputError, match="made with budget = 1, but this run has 5"):
        jobs.run([squaring(3, budget=5)], tmp_path / "rows.csv")


def test_another_table_is_not_overwritten(tmp_path):
    (path := tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="not a table of `lmos bench` results"):
        jobs.run([squaring(2)], path)
    assert path.read_text() == "a,b\n1,2\n"
