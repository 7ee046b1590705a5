import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from lmos.model.paper.grid import MAX_STEPS, MIN_STEPS, Grid
from lmos.series import Series


def series_at(clock):
    clock = np.asarray(clock, float)
    return Series(clock - clock[0], clock, np.ones((len(clock), 1)), np.zeros((len(clock), 0)))


def covering(series, shared=True, length=None):
    return Grid.covering(series, shared=shared, length=length, least_steps=5)


def test_thinned_series_on_a_shared_clock_get_the_grid_they_came_from():
    rng, clock = np.random.default_rng(0), 1.7e9 + 0.75 * np.arange(200)
    grid = covering([series_at(clock[rng.random(200) < 0.3]) for _ in range(30)])
    assert grid == Grid(0.75, 199, pinned=True, origin=1.7e9)


@pytest.mark.parametrize("clock", [[3.0], [0, 0, 0], [0, 1], np.arange(100_000), [0, 1, 2, 1e12]])
def test_any_record_gets_a_window_of_moderate_size(clock):
    grid = covering([series_at(clock)])
    assert not grid.pinned
    assert grid.step > 0
    assert MIN_STEPS <= grid.steps <= MAX_STEPS


@pytest.mark.parametrize("length", [0.01, 50, 1e6])
def test_a_given_length_is_kept(length):
    grid = covering([series_at(np.arange(1000))], length=length)
    assert grid.step * grid.steps == pytest.approx(length)


def test_a_pinned_grid_adds_windows_only_for_readings_outside_its_span():
    grid = Grid(1.0, 20, pinned=True)
    assert grid.starts(series_at([0, 20])).tolist() == [0]
    assert grid.starts(series_at([-3, 5, 61])).tolist() == [-20, 0, 60]


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.lists(st.floats(0, 5) | st.floats(0, 100), min_size=1, max_size=40), st.integers(20, 27), st.booleans())
def test_windows_hold_every_reading_and_hand_over_without_a_seam(gaps, steps, pinned):
    grid, series = Grid(1.0, steps, pinned), series_at(np.cumsum(gaps))
    starts, readings = grid.starts(series), grid.locate(series, series.times)
    offsets = readings[:, None] - starts
    assert (np.diff(starts) > 0).all()
    assert ((offsets >= 0) & (offsets <= steps)).any(axis=1).all()

    positions = np.arange(starts[0] - 30, starts[-1] + 60, 0.25)[::-1]
    weights = np.zeros((len(starts), len(positions)))
    for row, (_, indices, own) in zip(weights, grid.hand_over(starts, positions), strict=True):
        row[indices] = own
    assert_allclose(weights.sum(axis=0), 1)
    assert weights.min() >= 0
    assert np.abs(np.diff(weights)).max() <= 0.25 + 1e-9
