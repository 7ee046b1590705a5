import gzip
import subprocess
import sys

import pandas as pd
import pytest

from lmos.data.files import read
from lmos.errors import InputError


def test_each_file_is_a_series(saved):
    paths = [saved("t,Flow\n0,1.5\n", "007.csv"), saved(gzip.compress(b"T ;flow;level\n0;2,5;3\n"), "7.csv.gz")]
    expected = pd.DataFrame({"series": ["007", "7"], "t": [0, 0], "Flow": [1.5, 2.5], "level": [None, 3.0]})
    pd.testing.assert_frame_equal(read(paths), expected)


def test_folders_tell_files_of_one_name_apart(saved):
    paths = [saved("t,T\n0,1\n", f"{folder}/log.csv") for folder in "ab"]
    assert read(paths).to_dict("list") == {"series": ["a/log", "b/log"], "t": [0, 0], "T": [1, 1]}


def test_one_file_settles_the_date_order_of_another(saved):
    paths = [saved("time,y\n03/04/2025,1\n", "a.csv"), saved("time,y\n03/14/2025,2\n", "b.csv")]
    assert read(paths)["time"].dt.day.tolist() == [4, 14]


def test_files_in_different_zones_share_the_first(saved):
    paths = [saved("time,y\n2025-01-01 12:00+01:00,1\n", "a.csv"), saved("time,y\n2025-07-01 12:00Z,2\n", "b.csv")]
    assert read(paths)["time"].astype(str).tolist() == ["2025-01-01 12:00:00+01:00", "2025-07-01 13:00:00+01:00"]


def test_files_that_do_not_go_together(saved):
    dated, counted = saved("t,y\n2025-01-01,1\n", "a.csv"), saved("t,y\n0,2\n", "b.csv")
    with pytest.raises(InputError, match="'t' holds dates without a zone in a and numbers in b"):
        read([dated, counted])
    with pytest.raises(InputError, match="given twice"):
        read([dated, dated])


def test_sources_that_are_no_file(tmp_path):
    for source, message in [(tmp_path / "gone.csv", "gone.csv: No such file"), (tmp_path, "directory"), ([], "empty")]:
        with pytest.raises(InputError, match=message):
            read(source)
    with pytest.raises(InputError, match="Expected a path"):
        read(None)


@pytest.mark.parametrize(
    "options", [{"decimal": ";"}, {"date_order": "day"}, {"timezone": "Mars"}, {"separator": "::"}, {"header": 9}]
)
def test_a_wrong_option_is_named(parsed, options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        parsed("t,y\n0,1\n", **options)


def test_importing_loads_no_slow_library():
    heavy = "{'jax', 'clevercsv', 'xlsxwriter'}"
    code = f"import sys, lmos.data.files; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
