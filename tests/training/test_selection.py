import numpy as np
import pytest

from lmos.training.loop import Budget
from lmos.training.selection import eliminate


def search(usage, score_by_count, budget=None):
    def attempt(experts, share):
        weights = np.array([usage[name] for name in experts], float)
        return (experts, share), score_by_count[len(experts)], weights / weights.sum()

    return eliminate(tuple(usage), attempt, budget or Budget())


def test_the_least_used_expert_goes_first_and_the_best_fit_wins():
    selection = search({"a": 3, "b": 1, "c": 4, "d": 2}, {4: 0.5, 3: 0.6, 2: 0.2, 1: 0.9})
    assert ["".join(trial.weights) for trial in selection.trials] == ["abcd", "acd", "ac", "c"]
    assert [trial.score for trial in selection.trials] == [0.5, 0.6, 0.2, 0.9]
    assert selection.model[0] == ("a", "c")


def test_unused_experts_go_together_and_two_misses_end_the_search():
    selection = search({"a": 0, "b": 0, "c": 1, "d": 2, "e": 3, "f": 4}, {6: 0.1, 4: 0.2, 3: 0.3})
    assert ["".join(trial.weights) for trial in selection.trials] == ["abcdef", "cdef", "def"]


def test_a_time_limit_is_shared_out_evenly():
    selection = search({"a": 1, "b": 2}, {2: 0.5, 1: 0.2}, Budget(max_time=1e6))
    assert selection.model[1].max_time == pytest.approx(5e5, rel=1e-3)
