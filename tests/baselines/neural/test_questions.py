import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lmos.baselines.base import TASKS
from lmos.baselines.neural.questions import pose

VALUES = np.random.default_rng(0).standard_normal((200, 101, 3))


def test_forecasts_alternate_with_fills_and_show_only_the_first_half():
    question = pose(VALUES, TASKS, 1.0, np.random.default_rng(0))
    assert_array_equal(question.observed[::2], VALUES[::2])
    assert_array_equal(question.observed[1::2, :50], VALUES[1::2, :50])
    assert not question.mask[1::2, 50:].any()
    assert_array_equal(question.cut_off[:2], [101, 50])


@pytest.mark.parametrize("whole_rows", [True, False])
def test_the_sparsest_question_shows_under_a_tenth(whole_rows):
    mask = pose(VALUES, ["fill"], 0.0, np.random.default_rng(0), whole_rows=whole_rows).mask
    assert mask.mean() == pytest.approx(0.07, abs=0.002)
    assert (mask == mask[..., :1]).all() == whole_rows


def test_thinned_series_show_most_of_their_readings_and_nothing_else():
    rng = np.random.default_rng(0)
    thinned = np.where(rng.random(VALUES.shape) < 0.02, VALUES, np.nan)
    question = pose(thinned, ["fill"], 0.0, rng)
    assert_array_equal(question.observed[question.mask], thinned[question.mask])
    assert question.mask.sum() / np.sum(~np.isnan(thinned)) == pytest.approx(0.6, abs=0.03)
