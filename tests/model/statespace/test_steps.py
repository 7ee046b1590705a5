import numpy as np
import pytest

from lmos.model.statespace.steps import GAP_KNOTS, Routes, lay_out, route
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


@pytest.mark.parametrize("spacing", [None, 0.2])
def test_series_laid_out_together_get_their_own_routes(spacing, record):
    series = [record(20), record(1, 1), record(9, 2).keeping(np.array(False)), record(14, 3)]
    starts, ends = np.array([0, -0.7, 0, -2]), np.array([9, -np.inf, 0.5, 0])
    together = lay_out(series, [1], spacing, starts, ends)
    apart = Routes.joining(
        [route(each, [1], spacing, start=start, end=end) for each, start, end in zip(series, starts, ends, strict=True)]
    )
    np.testing.assert_array_equal(together.sizes, apart.sizes)
    np.testing.assert_equal(vars(together.steps), vars(apart.steps))


def test_a_route_reaches_past_its_end_however_large_the_times():
    assert route(series_at([0, 2.0**60]), [], None, end=2.0**60).times[-1] > 2.0**60
