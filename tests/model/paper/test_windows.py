import numpy as np
from numpy.testing import assert_allclose

from lmos.model.paper.grid import Grid
from lmos.model.paper.spec import PaperSpec
from lmos.model.paper.windows import Track
from lmos.series import DAY, Layout, Series

GRID = Grid(1.0, 20)


def dosed():
    """A held input, and an impulse at times 0 and 2."""
    times, inputs = np.array([0.0, 1.5, 2.0]), np.array([[1.0, 10.0], [3.0, 0.0], [3.0, 5.0]])
    return Track(PaperSpec(Layout(1, 2, impulses=(1,)), GRID), Series(times, times, np.ones((3, 1)), inputs))


def test_each_step_is_driven_by_the_integral_of_the_inputs():
    assert_allclose(dosed().course(-1).drive[:5], [[1, 0], [1, 10], [2, 0], [3, 5], [3, 0]])


def test_a_row_acts_from_its_own_time_and_never_before():
    stops = dosed().stops(0, np.array([0.0, 1.25, 1.75, 2.0]))
    assert_allclose(stops.drive[:4], [[0, 10], [0.25, 0], [1.25, 0], [0, 5]])
    assert_allclose(stops.inputs[:4, 0], [1, 1, 3, 3])


def test_past_the_window_the_time_stays_at_its_end():
    assert_allclose(dosed().course(0).context[[0, 10], -1], [-1, 0])
    assert_allclose(dosed().course(20, lap=1).context[:, -1], 1)


def test_dated_series_show_the_time_of_day():
    spec = PaperSpec(Layout(1, clock="calendar"), Grid(DAY / 4, 20))
    series = Series(np.zeros(1), np.array([20_000.25 * DAY]), np.ones((1, 1)), np.zeros((1, 0)))
    assert_allclose(Track(spec, series).course(0).context[:4, 1], [0, -1, 0, 1], atol=1e-6)


def test_a_burst_that_overfills_a_window_is_averaged_channel_by_channel():
    times = np.repeat([0.0, 4.0], 30)
    values = np.stack([np.arange(60.0), np.where(times > 0, 2.0, np.nan)], axis=1)
    readings = Track(PaperSpec(Layout(2), GRID), Series(times, times, values, np.zeros((60, 0)))).window(0).readings
    assert_allclose(readings.times[:2], [0, 0.2])
    assert_allclose(readings.values[readings.mask], [14.5, 44.5, 2.0])
