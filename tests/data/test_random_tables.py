"""Whatever a table holds, lmos gives finite answers that keep its readings, or an `InputError`."""

import numpy as np
import pandas as pd
import pytest

from lmos import InputError, LatentMoS

CELLS = [0, 1, 2.5, -3, 1e-9, 4e7, -200, -9999, np.nan, np.nan, np.nan]
ODD = [np.inf, "oops", "<1", "", None, True, 1e300]


def random_case(rng):
    def pick(items, size=None):
        return np.array(items, object)[rng.integers(len(items), size=size)]

    rows = rng.integers(1, 14)
    ticks = rng.permutation(20)[:rows] if rng.random() < 0.7 else rng.integers(4, size=rows)
    dates = pd.Timestamp("2025-10-26", tz=pick([None, "Europe/Berlin"])) + pd.to_timedelta(ticks, "h")
    times = [ticks, ticks / 7, ticks + 17 * 10**17, dates, dates.astype(str), dates - dates[0]][rng.integers(6)]
    table = pd.DataFrame({"t": times, "id": pick(["a", "b", 7], rows)} | {name: pick(CELLS, rows) for name in "xyu"})
    if rng.random() < 0.3:
        table = table.astype(object)
        table.iloc[rng.integers(rows), rng.integers(5)] = pick(ODD)
    choices = {"inputs": "u", "impulses": "u", "angles": "x", "positive": "y", "missing": [], "series": False}
    return table.infer_objects(), {name: value for name, value in choices.items() if rng.random() < 0.2}


@pytest.mark.filterwarnings("error")
def test_random_tables_are_answered_or_refused(fits):
    rng = np.random.default_rng(0)
    answered = 0
    for _ in range(150):
        table, settings = random_case(rng)
        try:
            model = LatentMoS(**settings).fit(table)
        except InputError:
            continue
        answered += 1
        channels = list(model.schema_.roles.channels)
        filled = model.impute(table, mark=True)
        assert np.isfinite(model.predict(table, level=90).filter(regex="^[xyu]")).all(axis=None)
        for name in channels:
            kept = ~filled[f"{name}-filled"]
            np.testing.assert_array_equal(pd.to_numeric(filled[name][kept]), pd.to_numeric(table[name][kept]))
    assert answered > 50
