import numpy as np

from lmos.model.statespace.steps import GAP_KNOTS, route
from lmos.series import Series


def series_at(times):
    times = np.asarray(times, float)
    return Series(times, times, np.ones((len(times), 1)), np.zeros((len(times), 0)))


def test_knots_follow_each_row_at_the_spacing():
    steps = route(series_at([0, 1, 3.5]), [], 1.0, end=4.0)
    np.testing.assert_allclose(steps.times, [0, 0, 1, 2, 3, 3.5, 4.5, 5.5])
    np.testing.assert_array_equal(np.isnan(steps.values), [1, 0, 0, 1, 1, 0, 1, 1])


def test_cost_follows_the_rows_and_not_the_span():
    steps = route(series_at([0, 1e-9, 3e6]), [], 0.01)
    assert len(steps.times) < GAP_KNOTS + 10
    assert np.count_nonzero(steps.knotted == 0) == 1
