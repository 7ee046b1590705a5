import pandas as pd
import polars as pl
import pytest

from lmos import InputError
from lmos.data.files.partitions import parts


def table(sites):
    return pd.DataFrame({"site": sites * 2, "year": [2024, 2024, 2025, 2025], "load": [1.5, 2.5, 3.5, 4.5]})


def by_pandas(rows, path, columns):
    rows.to_parquet(path, partition_cols=columns)


def by_polars(rows, path, columns):
    """It keeps the folders' columns in the files too."""
    pl.from_pandas(rows).write_parquet(path, partition_by=columns)


@pytest.mark.parametrize("write", [by_pandas, by_polars])
@pytest.mark.parametrize("columns", [["site"], ["year"], ["year", "site"]])
@pytest.mark.parametrize("sites", [[1, 2], ["a b", "c/d"]])
def test_each_part_has_its_own_rows_however_the_folders_were_written(tmp_path, write, columns, sites):
    write(table(sites), tmp_path / "data", columns)
    found = {str(part.key): part.read().to_dict("list") for part in parts(tmp_path / "data", "site")}
    assert found == {
        str(sites[0]): {"year": [2024, 2025], "load": [1.5, 3.5]},
        str(sites[1]): {"year": [2024, 2025], "load": [2.5, 4.5]},
    }


@pytest.mark.parametrize("columns", [["site"], ["year"]])
def test_rows_without_a_key_are_refused(tmp_path, columns):
    by_polars(table(["a", None]), tmp_path / "data", columns)
    with pytest.raises(InputError, match="belong to no part"):
        parts(tmp_path / "data", "site")
