from dataclasses import replace

import numpy as np
import pytest

from lmos.bench.protocol import Cell, Problem
from lmos.datasets import dataset

SPIRAL = dataset("spiral")


@pytest.mark.parametrize(("drop", "kept"), [(0.3, 42), (0.9, 6), (0.99, 2)])
def test_a_fill_drops_whole_rows_and_scores_the_rest(drop, kept):
    given, truth, scored = Problem.of(SPIRAL, "complete").question(Cell("fill", drop))
    assert given.shape == (100, 60, 2)
    assert (np.isfinite(given).all(axis=2).sum(axis=1) == kept).all()
    np.testing.assert_array_equal(scored, np.isnan(given))
    np.testing.assert_array_equal(given[~scored], truth[~scored])


def test_a_forecast_shows_the_first_half_and_scores_the_second():
    given, _, scored = Problem.of(SPIRAL, "complete").question(Cell("forecast", 0.3))
    assert (np.isfinite(given[:, :30]).sum(axis=1) == 21).all()
    assert np.isnan(given[:, 30:]).all()
    assert scored[:, 30:].all()
    assert not scored[:, :30].any()


def test_the_thinned_track_thins_each_channel_and_adds_noise_to_simulations():
    problem = Problem.of(SPIRAL, "thinned")
    measured = np.isfinite(problem.train.values)
    assert (measured.sum(axis=1) == 6).all()
    assert (measured[..., 0] != measured[..., 1]).any()
    given, truth, _ = problem.question(Cell("fill", 0.9))
    assert np.nanstd(given - truth) == pytest.approx(0.05, rel=0.15)
    assert not Problem.of(replace(SPIRAL, noiseless=False), "thinned").noise.any()


@pytest.mark.parametrize("track", ["complete", "thinned"])
def test_the_error_is_in_units_of_the_training_range(track):
    problem = Problem.of(SPIRAL, track)
    question = problem.question(Cell("fill", 0.9))
    per_unit = problem.test.std(axis=(0, 1)) / SPIRAL.test.std(axis=(0, 1))
    off_by_a_tenth = question.truth + 0.1 * np.ptp(SPIRAL.train, axis=(0, 1)) * per_unit
    assert problem.error(question, np.where(question.scored, off_by_a_tenth, 1e9)) == pytest.approx(1)


def test_nothing_of_the_test_series_reaches_training():
    usual, other = Problem.of(SPIRAL, "thinned"), Problem.of(replace(SPIRAL, test=9 * SPIRAL.test), "thinned")
    np.testing.assert_array_equal(usual.train.values, other.train.values)
    np.testing.assert_allclose(np.nanstd(usual.train.values, axis=(0, 1)), 1)


def test_values_that_were_never_measured_are_not_scored():
    test = SPIRAL.test.copy()
    test[:, ::2], test[0, :30] = np.nan, np.nan
    given, truth, scored = Problem.of(replace(SPIRAL, test=test), "complete").question(Cell("forecast", 0.6))
    assert np.isfinite(truth[scored]).all()
    assert (np.isfinite(given).sum(axis=1) == 6).all()
