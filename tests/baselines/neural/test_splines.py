import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline

from lmos.baselines.neural.splines import fill_by_spline


def test_each_channel_gets_its_own_natural_spline_held_at_the_ends():
    rng, grid = np.random.default_rng(0), np.arange(15)
    values = rng.standard_normal((40, 15, 3))
    observed = np.where(rng.random(values.shape) < rng.random((40, 1, 3)), values, np.nan)
    filled, counts = fill_by_spline(observed), set()
    for series, channel in np.ndindex(40, 3):
        rows = np.flatnonzero(~np.isnan(observed[series, :, channel]))
        heights = values[series, rows, channel]
        counts.add(len(rows))
        if len(rows) < 2:
            expected = heights.sum()
        else:
            expected = CubicSpline(rows, heights, bc_type="natural")(grid.clip(rows[0], rows[-1]))
        assert_allclose(filled[series, :, channel], expected, atol=1e-10)
    assert counts >= {0, 1, 2, 3, 15}


def test_a_lone_empty_channel_is_zero():
    assert_array_equal(fill_by_spline(np.full((1, 5, 1), np.nan)), 0)
