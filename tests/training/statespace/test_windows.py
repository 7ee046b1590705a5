import numpy as np
import pytest

from lmos.model.statespace.clock import Clock
from lmos.series import Series
from lmos.training.statespace.sampling import count_readings
from lmos.training.statespace.trials import hold_out, set_trials
from lmos.training.statespace.windows import Cutter


def numbered(count, rows):
    """Each reading's value is its own number."""
    times = np.arange(float(rows))
    return [Series(times, times, (index * rows + times)[:, None], np.zeros((rows, 0))) for index in range(count)]


@pytest.mark.parametrize(("count", "rows"), [(1, 30), (3, 400), (40, 20), (1, 50_000)])
@pytest.mark.parametrize("spacing", [None, 2.0])
def test_windows_hold_true_readings_and_count_none_twice(count, rows, spacing):
    series = numbered(count, rows)
    windows, places = Cutter((), Clock(), spacing, np.random.default_rng(0)).cut(series, 128, 6000)
    assert 0 < windows.weight.sum() <= count * rows + 1e-6
    times = np.cumsum(windows.steps.elapsed, 1) + [[place.start + place.series.values[0, 0]] for place in places]
    np.testing.assert_allclose(windows.steps.values[..., 0][windows.weight > 0], times[windows.weight > 0])


@pytest.mark.parametrize(("count", "rows", "masked"), [(40, 100, False), (4, 100, True), (40, 1000, True)])
def test_readings_are_hidden_unless_the_window_is_all_that_is_seen_of_a_whole_series(count, rows, masked):
    windows, _ = Cutter((), Clock(), None, np.random.default_rng(0)).cut(numbered(count, rows), 128, 6000)
    assert ((windows.weight > 0) & (windows.steps.taken == 0)).any() == masked


@pytest.mark.parametrize(("count", "rows"), [(1, 90), (3, 4000), (40, 20)])
def test_trials_score_only_readings_that_neither_training_nor_the_question_holds(count, rows):
    rng = np.random.default_rng(0)
    training, held = hold_out(numbered(count, rows), rng)
    trained = np.concatenate([each.values for each in training])
    trials = set_trials(held, 24, rng)
    assert count_readings(training) > 0.8 * count * rows
    assert {trial.task for trial in trials} == {0, 1, 2, 3}
    for trial in trials:
        assert not np.isin(trial.truth, np.r_[trained, trial.given.values]).any()
