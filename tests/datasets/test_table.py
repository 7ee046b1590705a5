import numpy as np
import pandas as pd
import pytest

from lmos import InputError
from lmos.datasets import from_table, predator_prey


def test_many_short_series_keep_their_places_on_the_shared_clock():
    table = predator_prey(15)
    kept = table[np.random.default_rng(0).random(len(table)) < 0.5]
    data = from_table(kept.sample(frac=1, random_state=0))
    assert (data.train.shape, data.test.shape) == ((12, 150, 2), (3, 150, 2))
    series = np.concatenate([data.train, data.test])[..., 0]
    whole = ((table["prey"] - kept["prey"].mean()) / kept["prey"].std(ddof=0)).to_numpy().reshape(15, 150)
    misses = np.nanmax(np.abs(series[:, None] - whole), axis=2)
    assert sorted(misses.argmin(axis=1)) == list(range(15))
    assert misses.min(axis=1).max() < 1e-9
    assert np.isfinite(series).sum() == len(kept)


def test_a_dated_record_is_cut_at_midnight_and_tested_on_its_end():
    times = pd.date_range("2025-03-01 05:00", "2025-03-20 23:00", freq="h")
    data = from_table(pd.DataFrame({"when": times, "count": np.arange(len(times), dtype=float)}))
    assert (data.train.shape, data.test.shape) == ((16, 24, 1), (4, 24, 1))
    assert np.isnan(data.train).ravel().nonzero()[0].tolist() == [0, 1, 2, 3, 4]
    assert (np.diff(np.concatenate([data.train, data.test]).ravel()[5:]) > 0).all()


def test_windows_of_one_series_stay_on_one_side_of_the_split():
    table = pd.DataFrame({"id": np.repeat(range(5), 400), "t": np.tile(range(400), 5)})
    data = from_table(table.assign(level=table["id"] + 1e-4 * table["t"]), window=50)
    assert (len(data.train), len(data.test)) == (32, 8)
    assert np.ptp(data.test) < 0.1


def test_readings_that_meet_on_a_step_are_averaged():
    times = np.arange(400) + np.tile([0.0, -0.8], 200)
    data = from_table(pd.DataFrame({"t": times, "y": np.tile([1.0, -1.0], 200)}), step=2, window=20)
    np.testing.assert_allclose(np.concatenate([data.train, data.test]), np.zeros((10, 20, 1)), atol=1e-12)


@pytest.mark.parametrize(("options", "message"), [({"inputs": "prey"}, "no inputs"), ({"window": 90}, "gives 4 of 90")])
def test_tables_that_cannot_be_compared_on(options, message):
    with pytest.raises(InputError, match=message):
        from_table(predator_prey(2), **options)
