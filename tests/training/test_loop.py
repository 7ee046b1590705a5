import itertools
import math
from types import SimpleNamespace

import pytest

from lmos.errors import FitError
from lmos.training import loop
from lmos.training.loop import Budget, Outcome, keep_best


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def interrupted_after(scores):
    yield from enumerate(scores)
    raise KeyboardInterrupt


def test_keeps_the_lowest_finite_score():
    scores = [math.nan, 3.0, -math.inf, 1.0, math.inf, 2.0]
    assert keep_best(enumerate(scores), Budget()) == Outcome(3, 1.0)


def test_patience_counts_stretches_since_the_last_gain():
    scores = [3.0, 4.0, 2.0, math.nan, 2.5, 0.0]
    assert keep_best(enumerate(scores), Budget(), patience=2) == Outcome(2, 2.0)


def test_a_gain_within_the_tolerance_is_kept_but_does_not_renew_patience():
    scores = [1.0, 0.99, 0.98, 0.0]
    assert keep_best(enumerate(scores), Budget(), patience=2, tolerance=0.1) == Outcome(2, 0.98)


def test_stops_at_the_deadline_and_reports_progress_by_the_clock(clock):
    def endless():
        for stretch in itertools.count():
            clock.now += 1
            yield stretch, -stretch

    reports = []
    outcome = keep_best(endless(), Budget(4, lambda _, fraction: reports.append(fraction)), expected=100)
    assert outcome == Outcome(3, -3)
    assert reports == [0, 0.25, 0.5, 0.75, 1, 1]


def test_a_share_is_a_fraction_of_the_time_left(clock):
    budget = Budget(10)
    clock.now = 2
    assert budget.share(0.25).remaining == 2
    assert Budget().share(0.25).remaining == math.inf


def test_ctrl_c_keeps_the_best_and_ends_the_later_stages():
    budget = Budget()
    assert keep_best(interrupted_after([2.0, 1.0, 3.0]), budget.share(0.5)) == Outcome(1, 1.0)
    assert keep_best(enumerate([5.0, 0.0]), budget).score == 5.0


def test_ctrl_c_before_any_model_is_passed_on():
    with pytest.raises(KeyboardInterrupt):
        keep_best(interrupted_after([math.nan]), Budget())


def test_no_finite_score_is_an_error():
    with pytest.raises(FitError, match="No finite validation score"):
        keep_best(enumerate([math.nan] * 3), Budget())
