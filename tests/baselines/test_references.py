"""The methods that are not among the paper's nine."""

import sys
from dataclasses import replace

import equinox as eqx
import numpy as np
import pytest

from lmos import InputError
from lmos.baselines import latent_mos, registry
from lmos.baselines.base import Readings
from lmos.baselines.kriging import Gaussian, Kriging, Setting
from lmos.baselines.linear import Linear
from lmos.baselines.unconditioned import deterministic, free_run
from lmos.model.statespace.block import Block
from lmos.model.statespace.clock import Clock
from lmos.model.statespace.spec import BlockSpec, Shape
from lmos.training.loop import Budget

TIME = np.linspace(0, 6, 16)
WAVES = np.stack([np.cos(TIME), np.sin(TIME)])


def waves(count, seed):
    return (np.random.default_rng(seed).normal(size=(count, 2)) @ WAVES)[..., None]


def test_linear_joins_readings_and_holds_beyond_them():
    values = np.array([[np.nan, 1, np.nan, 3, np.nan], [np.nan] * 5]).T[None]
    answer = Linear().fit(Readings(np.arange(5.0), values), Budget(), seed=0)(values, "fill")
    assert answer[0].T.tolist() == [[1, 1, 2, 3, 3], [0] * 5]


def test_kriging_is_exact_on_series_of_low_rank():
    predict, truth = Kriging().fit(Readings(TIME, waves(20, 0)), Budget(), seed=0), waves(5, 1)
    given = np.where(np.isin(np.arange(16), [1, 4, 6])[:, None], truth, np.nan)
    np.testing.assert_allclose(predict(given, "forecast"), truth, atol=1e-4)


def test_em_finds_the_covariance_of_thinned_series():
    series = waves(150, 0)
    thinned = np.where(np.random.default_rng(1).random(series.shape) < 0.3, series, np.nan)
    found = Gaussian.estimate(thinned, Setting(0.01, 0.003, 0.12, True), Budget())
    np.testing.assert_allclose(found.covariance, np.cov(series[..., 0].T), atol=0.15)


def test_without_conditioning_the_answer_is_the_nearest_free_run():
    block = Block.blank(BlockSpec((0,), (), Clock(start=0.0, span=6.0), Shape(1, 0, planes=1)))
    parts = np.ones(1), np.full(1, -20.0), np.array([[1.0, 0.0]])
    turning = eqx.tree_at(lambda s: (s.flow.frequency, s.flow.log_decay, s.decoder.rows), block.linear, parts)
    values = waves(1, 0) + 0.3 * np.cos(3 * TIME)[:, None]
    answer = free_run(deterministic(replace(block, linear=turning), 1e-6), TIME, values)
    np.testing.assert_allclose(answer[0], WAVES.T @ np.linalg.lstsq(WAVES.T, values[0])[0], atol=1e-4)


def test_the_paper_preset_spends_its_whole_budget_on_a_schedule_that_starts_after_compiling(monkeypatch):
    now, calls = [0.0], []

    def train(spec, series, recipe, budget, *, seed):
        calls.append((recipe, budget.fraction_spent, budget.remaining))
        now[0] += 30
        return None, 0.0

    monkeypatch.setattr(latent_mos.paper, "train", train)
    latent_mos.Paper().fit(Readings(TIME, waves(9, 0)), Budget(120, clock=lambda: now[0]), seed=0)
    recipe, spent, remaining = calls[-1]
    assert (spent, remaining) == (0, 90)
    assert min(recipe.steps, recipe.patience) > 10**6


def test_series_keep_their_place_on_the_shared_clock():
    values = np.where(np.arange(16)[:, None] >= 3, waves(1, 0), np.nan)
    [series] = latent_mos.series_of(TIME + 5, values)
    [query] = latent_mos.queries_of(TIME + 5, [series])
    np.testing.assert_allclose(query.times[3:], series.times, atol=1e-12)
    np.testing.assert_allclose(query.clock[3:], series.clock)
    assert series.times[0] == 0


def test_a_missing_extra_is_named(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("lmos.baselines.symbolic")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr("lmos.baselines.symbolic", raising=False)
    monkeypatch.setitem(sys.modules, "deap", None)
    with pytest.raises(InputError, match=r"\[bench\]"):
        registry.method("eq-gp")
