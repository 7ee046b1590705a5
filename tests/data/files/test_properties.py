"""Random tables in random forms give their values back, and damaged files give nothing but `InputError`.

Set LMOS_TEST_SEEDS for a longer run.
"""

import csv
import gzip
import io
import os
import random

import numpy as np
import pandas as pd
import pytest

from lmos.data.files import read, write
from lmos.errors import InputError

SEEDS = range(int(os.environ.get("LMOS_TEST_SEEDS", 36)))
DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%y", "%b %d, %Y"]
CLOCKS = ["%H:%M:%S", "%I:%M:%S %p", "%H:%M:%S.%f"]
NAMES = ["flow", "Temp (°C)", "Zone 2 power", "pH", "O2, dissolved", "µ"]
IDS = ["007", "7", "NA", "Köln", "a b", "x,y", 'q"r', "=1+1"]
SPLICES = [
    *"\"',;\t \n\r\0#<-.:/9e",
    "\n\n",
    "NaN",
    "1e999",
    "9" * 30,
    "24:00",
    "+99:99",
    "0000",
    "time",
    "\u2028",
    "é",
]


def random_table(rng: random.Random) -> pd.DataFrame:
    """Unsorted, with gaps, and with one day past the 12th so that the date order is never in doubt."""
    rows = rng.randint(3, 40)
    seconds = [0, *(rng.randrange(-(10**7), 10**7) for _ in range(rows - 1))]
    table = {
        "time": (pd.Timestamp("2021-06-25 12:00") + pd.to_timedelta(seconds, "s")).as_unit("us"),
        "id": rng.choices(IDS, k=rows),
    }
    for name in rng.sample(NAMES, rng.randint(1, 4)):
        scale, gaps = 10 ** rng.randint(0, 6), rng.choice([0, 0.3, 0.8])
        values = [np.nan if rng.random() < gaps else round(rng.gauss(0, scale), 3) for _ in range(rows)]
        values[rng.randrange(rows)] = 0.25  # settles the decimal mark
        table[name] = values
    return pd.DataFrame(table)[rng.sample(list(table), len(table))]


def random_form(table: pd.DataFrame, rng: random.Random) -> bytes:
    marks = str.maketrans(",.", rng.choice([",.", ".,", " ,", "'."]))
    style, missing = rng.choice(["{}", "{:.3f}", "{:,.3f}", "{:.12e}"]), rng.choice(["", "", "NaN", "n/a", "-", "NULL"])
    day, clock = table["time"].dt.strftime(rng.choice(DAYS)), table["time"].dt.strftime(rng.choice(CLOCKS))
    cells = table.assign(time=day + " " + clock) if rng.random() < 0.6 else table.assign(time=day, clock=clock)
    for name in table.select_dtypes(float):
        cells[name] = [missing if np.isnan(value) else style.format(value).translate(marks) for value in table[name]]

    above = rng.choice(
        [[], [], [["Weekly report"], []], [["# exported by v2.1"]], [["Serial", "1234"], ["Site", "Ulm"]]]
    )
    header = [rng.choice(["{}", " {}", "{} "]).format(name) for name in cells]
    units = [[rng.choice(["V", "[-]", "kg/s"]) if name in NAMES else "" for name in cells]] * rng.randint(0, 1)
    body = cells.to_numpy().tolist()
    for _ in range(rng.randint(0, 2)):
        body.insert(rng.randint(0, len(body)), rng.choice([[], [""] * len(header)]))
    trailing = [""] * rng.choice([0, 0, 1, 2])

    text = io.StringIO()
    csv.writer(
        text,
        delimiter=rng.choice(",;\t|"),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=rng.choice(["\n", "\r\n", "\r"]),
    ).writerows(above + [row + trailing for row in [header, *units, *body]])
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return gzip.compress(content, mtime=0) if rng.random() < 0.1 else content


def damaged(content: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice([1, 1, 3, 10])):
        start = rng.randrange(len(content) + 1)
        end = start + rng.choice([0, 1, 1, 5, 50, len(content)])
        splice = rng.choice([b"", rng.randbytes(1), rng.choice(SPLICES).encode(), content[start:end] * 2])
        content = content[:start] + splice + content[end:]
    return content


@pytest.mark.parametrize("seed", SEEDS)
def test_any_form_gives_the_same_table(saved, seed):
    rng = random.Random(seed)
    table = random_table(rng)
    pd.testing.assert_frame_equal(read(saved(random_form(table, rng))), table, check_exact=True)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_what_is_written_is_read_back(tmp_path, seed):
    rng = random.Random(seed)
    table = random_table(rng)
    path = tmp_path / f"out{rng.choice(['.csv', '.tsv', '.csv.bz2', '.parquet', '.xlsx'])}"
    write(table, path)
    pd.testing.assert_frame_equal(read(path), table, check_exact=True)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_a_tag_log_gives_the_wide_table(saved, seed):
    rng = random.Random(seed)
    table = random_table(rng)
    log = table.melt(["time", "id"], var_name="tag").sample(frac=1, random_state=seed)
    found = read(saved(random_form(log, rng)))[table.columns]
    pd.testing.assert_frame_equal(*(t.sort_values("time", ignore_index=True) for t in (found, table)), check_exact=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", SEEDS)
def test_damage_gives_a_table_or_an_input_error(saved, tmp_path, seed):
    rng = random.Random(seed)
    table = random_table(rng).head(rng.choice([2, 40]))
    if rng.random() < 0.3:
        table = table.melt(["time", "id"], var_name="tag")
    if rng.random() < 0.3:
        table["time"] = table["time"].dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    if suffix := rng.choice(["", "", "", ".csv", ".csv", ".parquet", ".xlsx"]):
        write(table, tmp_path / f"whole{suffix}")
    whole = (tmp_path / f"whole{suffix}").read_bytes() if suffix else random_form(table, rng)
    for _ in range(3):
        options = rng.choice([{}, {}, {}, {"timezone": "Europe/Berlin"}, {"header": rng.randint(0, 3)}])
        try:
            found = read(saved(damaged(whole, rng)), **options)
        except InputError as error:
            assert str(error).startswith("Cannot read")
        else:
            assert len(found) and found.columns.is_unique
