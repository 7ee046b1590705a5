import numpy as np
import pytest
from numpy.testing import assert_allclose

from lmos.model.paper.intervals import DOF, Spread, clues


def test_the_clues_are_the_counts_and_the_distance_to_a_shown_row():
    times, shown = np.array([0.1, 0.4, 0.5]), np.array([[True, True], [False, False], [True, False]])
    found = clues(times, shown, np.array([0.0, 0.4, 0.9]))
    assert_allclose(found[0, :, :2], [[1 / 3, 1 / 3], [1 / 3, 1 / 2]])
    assert_allclose(found[:, 0, 2], [0.1, 0.1, 0.4])


def test_a_known_law_is_recovered_and_an_unseen_channel_keeps_the_datas_spread():
    rng = np.random.default_rng(0)
    given = rng.random((20_000, 3, 3))
    variance = np.exp(given @ [-1.0, 0.0, 2.0]) * [0.01, 4.0, np.nan]
    spread = Spread.fit(np.sqrt(variance) * rng.standard_t(DOF, variance.shape), given)
    above_noise = np.maximum(variance, np.asarray(spread.noise))
    assert_allclose(spread(given)[:, :2], above_noise[:, :2], rtol=0.15)
    assert_allclose(spread(given)[:, 2], 1)


def test_only_what_neighbours_do_not_share_is_noise():
    rng = np.random.default_rng(0)
    errors = np.sin(np.arange(5000) / 200) + 0.1 * rng.normal(size=5000)
    assert Spread.fit(errors[:, None], np.zeros((5000, 1, 3))).noise[0] == pytest.approx(0.01, rel=0.2)
