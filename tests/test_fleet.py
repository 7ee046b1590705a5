"""Fleets, with the stand-in model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import lmos
from lmos import fleet
from lmos.cli import main

SITES = ["007", "7", "a/b c"]


def table():
    rows = [
        (site, float(t), 10.0 * number + t if t % 2 == 0 else np.nan)
        for number, site in enumerate(SITES)
        for t in range(9)
    ]
    return pd.DataFrame(rows, columns=["site", "t", "load"])


def filled(folder):
    hive = ds.partitioning(pa.schema([("site", pa.string())]), flavor="hive")
    return ds.dataset(folder, partitioning=hive).to_table().to_pandas().sort_values(["site", "t"], ignore_index=True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("partitions", [None, ["site"], ["half", "site"]])
def test_each_site_is_fitted_and_filled_from_its_own_rows(fits, partitions):
    table().assign(half=lambda each: np.where(each.t < 4, "early", "late")).to_parquet(
        "data", partition_cols=partitions
    )
    done = fleet.fit("data", "models", by="site", model=lmos.LatentMoS(series=False), jobs=1)
    assert done.site.tolist() == SITES
    assert [len(call.series[0].times) for call in fits] == [5, 5, 5]
    fleet.impute("data", "models", "out", by="site", level=90, jobs=1)
    found = filled("out")
    np.testing.assert_allclose(found.load, np.add.outer([0, 10, 20], np.arange(9)).ravel())
    assert {"load-lo-90", "half"} <= set(found)


def test_sites_may_have_different_columns(fits):
    for site, column in (("1", "load"), ("2", "flow")):
        Path(f"data/site={site}").mkdir(parents=True)
        pd.DataFrame({"t": [0, 1, 2], column: [1.0, 2, 4]}, index=[5, 3, 9]).to_parquet(
            f"data/site={site}/part.parquet"
        )
    fleet.fit("data", "models", by="site", jobs=1)
    assert lmos.load("models/site=2.lmos").schema_.roles.channels == ("flow",)


def test_a_failed_site_loses_no_other_and_a_run_resumes(fits, capsys):
    table().assign(load=lambda each: each.load.mask(each.site == "7")).to_parquet("data", partition_cols=["site"])
    with pytest.raises(SystemExit, match="1"):
        main(["fleet", "fit", "data", "--by", "site", "--jobs", "1", "-o", "models"])
    assert "1 of the 3 parts failed" in capsys.readouterr().err
    assert len(list(Path("models").iterdir())) == 2
    assert fleet.fit("data", "models", by="site", resume=True, jobs=1).site.tolist() == ["7"]


@pytest.mark.parametrize(
    ("source", "by", "output", "message"),
    [
        ("nowhere", "site", "out", "no such file"),
        ("data", "meter", "out", "no column 'meter'"),
        ("data", "site", "data/out", "would be read as data"),
        ("data", "site", ".", "holds other data"),
    ],
)
def test_bad_places_are_refused_before_any_work(source, by, output, message):
    table().to_parquet("data", partition_cols=["site"])
    with pytest.raises(lmos.InputError, match=message):
        fleet.impute(source, "models", output, by=by)


def test_the_commands_run_on_a_dask_cluster(fits):
    distributed = pytest.importorskip("distributed")
    table().to_parquet("data", partition_cols=["site"])
    # The stand-in model lives in this process, so the workers do too.
    with distributed.LocalCluster(
        n_workers=2, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        for line in ("fit data -o models", "impute models data -o out"):
            with pytest.raises(SystemExit, match="0"):
                main(["fleet", *line.split(), "--by", "site", "--scheduler", cluster.scheduler_address])
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) >= 6
    np.testing.assert_allclose(filled("out").load, np.add.outer([0, 10, 20], np.arange(9)).ravel())
