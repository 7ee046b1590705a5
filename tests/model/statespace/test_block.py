"""The smoother against the dense formulas of a Gaussian process, and the laws that every answer obeys."""

from dataclasses import replace

import equinox as eqx
import jax
import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import truncnorm

from lmos import progress
from lmos.model.statespace import conditioning
from lmos.model.statespace.clock import Clock
from lmos.model.statespace.templates import Overlap, Templates
from lmos.series import Query, Series


def query(times):
    return Query(np.asarray(times, float), np.asarray(times, float))


def dense_prior(system, series, times):
    """The mean and covariance of every channel at each time, from real matrices and Van Loan's integrals."""
    flow, start, decoder = system.flow, system.start, system.decoder
    decay, turn = np.diag(-np.exp(flow.log_decay)), np.diag(flow.frequency)
    drift = np.block([[decay, -turn], [turn, decay]])
    noise = np.diag(np.tile(np.exp(flow.log_noise), 2) * (1 + np.r_[np.tanh(flow.skew), -np.tanh(flow.skew)]) / 2)
    noise = noise + (0 if flow.shocks is None else flow.shocks @ flow.shocks.T)
    grid = np.union1d(series.times, times)
    held = series.inputs[np.searchsorted(series.times, grid, "right") - 1] * [1, 0]
    mean = start.mean + start.by_input @ held[0]
    covariance = start.factors @ start.factors.T + np.diag(np.exp(2 * start.log_spread))
    means, joint = [], np.zeros((len(grid), 4, len(grid), 4))
    for i, elapsed in enumerate(np.diff(grid, prepend=0)):
        both = expm(np.block([[-drift, noise], [0 * drift, drift.T]]) * elapsed)
        move = both[4:, 4:].T
        mean = move @ mean + np.linalg.solve(drift, (move - np.eye(4)) @ flow.drive @ held[i - 1])
        mean = mean + flow.drive[:, 1] * series.inputs[series.times == grid[i], 1].sum()
        covariance = move @ covariance @ move.T + move @ both[:4, 4:]
        joint[i, :, :i] = np.einsum("ab,bjc->ajc", move, joint[i - 1, :, :i])
        joint[:i, :, i], joint[i, :, i] = joint[i, :, :i].transpose(1, 2, 0), covariance
        means.append(decoder.offset + decoder.rows @ mean + decoder.by_input @ held[i])
    at = np.searchsorted(grid, times)
    joint = np.einsum("ca,iajb,db->icjd", decoder.rows, joint[at][:, :, at], decoder.rows, optimize=True)
    return np.array(means)[at].ravel(), joint.reshape(2 * len(at), -1)


def dense_posterior(system, series, asked):
    mean, covariance = dense_prior(system, series, np.r_[series.times, asked])
    read, wanted = np.flatnonzero(~np.isnan(series.values)), np.arange(series.values.size, len(mean))
    noisy = covariance[np.ix_(read, read)] + np.diag(np.exp(system.decoder.log_noise)[read % 2])
    gain = np.linalg.solve(noisy, covariance[np.ix_(read, wanted)]).T
    variance = np.diag(covariance[np.ix_(wanted, wanted)] - gain @ covariance[np.ix_(read, wanted)])
    return (mean[wanted] + gain @ (series.values.ravel()[read] - mean[read])).reshape(-1, 2), variance.reshape(-1, 2)


@pytest.mark.parametrize("rows", [1, 7, 150])
def test_conditioning_equals_the_dense_formula(rows, linear, record, monkeypatch):
    monkeypatch.setattr(conditioning, "KEPT_CHUNKS", 1)
    series = record(rows)
    asked = np.r_[np.random.default_rng(1).uniform(0, series.times[-1] + 3, 20), series.times[:5]]
    [(_, posterior)] = linear.posteriors([series], [query(asked)])
    mean, variance = dense_posterior(linear.linear, series, asked)
    np.testing.assert_allclose(posterior.answer.mean[..., 0], mean, atol=1e-8)
    np.testing.assert_allclose(posterior.answer.variance, variance, atol=1e-8)


def test_shocks_equal_the_dense_formula(shocked, record):
    series, asked = record(12), np.array([0.1, 0.77, 2.0, 9.0])
    [(_, posterior)] = shocked.posteriors([series], [query(asked)])
    mean, variance = dense_posterior(shocked.linear, series, asked)
    np.testing.assert_allclose([posterior.answer.mean[..., 0], posterior.answer.variance], [mean, variance], atol=1e-8)


@pytest.mark.parametrize("kind", ["linear", "gated", "templates"])
def test_the_means_are_the_same_without_the_variances(kind, record, request):
    block, series, asked = request.getfixturevalue(kind), [record(30), record(5, 1)], query([-0.5, 0.0, 1.3, 15.0])
    for full, bare in zip(
        *(block.predict(series, [replace(asked, spread=each)] * 2) for each in (True, False)), strict=True
    ):
        np.testing.assert_allclose(bare.mean, full.mean, atol=1e-9)


def test_series_of_fifty_lengths_take_a_handful_of_compilations(shocked, record, caplog):
    with jax.log_compiles():
        for rows in range(3, 1200, 24):
            shocked.predict([record(rows)], [query(np.linspace(0, 50, rows))])
    assert 0 < sum("Finished XLA compilation" in line for line in caplog.messages) <= 8


def test_progress_through_a_long_series_rises_to_its_end(linear, record, caplog):
    with caplog.at_level("INFO", "lmos"), progress.following("answering"):
        linear.predict([record(400)], [query([1.0])])
    assert [int(line.split()[1][:-1]) // 25 for line in caplog.messages] == [0, 1, 2, 3, 4]


def test_a_crowd_of_short_series_gets_the_answers_of_each_alone(linear, record, monkeypatch):
    series, asked = [record(2 + seed % 9, seed) for seed in range(70)], [query([0.2, 1.0])] * 70
    usual = linear.predict(series, asked)
    monkeypatch.setattr(conditioning, "CROWDED", 1)
    np.testing.assert_allclose([each.mean for each in linear.predict(series, asked)], [each.mean for each in usual])


def test_templates_equal_the_dense_formula():
    rng = np.random.default_rng(0)
    own, templates = rng.normal(size=9), rng.normal(size=(9, 4))
    blend = Overlap.of(np.c_[own, own[:, None] - templates]).blend(weight=2.0, affinity=0.0)
    covariance = np.linalg.inv(templates.T @ templates + 4 / 2.0 * np.eye(4))
    np.testing.assert_allclose(blend.mean, covariance @ templates.T @ own)
    np.testing.assert_allclose(blend.factor @ blend.factor.T, blend.scale * covariance)


@pytest.fixture
def templates(linear):
    curves = Templates(np.random.default_rng(0).normal(size=(9, 2, 3)), np.zeros(2), np.array(1.0), np.array(0.5))
    return replace(linear, templates=curves, spec=replace(linear.spec, clock=Clock(start=0.0, span=5.0)))


def test_many_queries_under_templates_are_answered_in_slices(linear, templates, record, monkeypatch):
    series, asked = [record(12)], [query(np.linspace(0, 7, 10))]
    [whole] = templates.predict(series, asked)
    monkeypatch.setattr("lmos.model.statespace.block.TEMPLATE_QUERIES", 4)
    [sliced] = templates.predict(series, asked)
    np.testing.assert_allclose([sliced.mean, sliced.variance], [whole.mean, whole.variance])
    assert np.abs(whole.mean - linear.predict(series, asked)[0].mean).max() > 0.1


def test_a_series_borrows_from_the_template_that_it_resembles():
    templates = 3 * np.random.default_rng(0).normal(size=(30, 5))
    own = templates[:, 2]
    blend = Overlap.of(np.c_[own, own[:, None] - templates]).blend(weight=0.0, affinity=1.0)
    np.testing.assert_allclose(blend.mean, np.eye(5)[2], atol=1e-6)


@pytest.mark.parametrize("kind", ["linear", "gated"])
def test_an_answer_depends_on_no_other_series_query_or_empty_row(kind, record, request):
    block, series, asked = request.getfixturevalue(kind), record(30), [0.0, 1.3, 4.0, 15.0]
    [alone] = block.predict([series], [query(asked)])
    crowd = block.predict([record(200, 1), series, record(1, 2)], [query([1]), query([*asked, 2, 60]), query([])])
    rows = np.sort(np.r_[np.arange(30), 8, 20])
    extra = np.diff(rows, prepend=-1)[:, None] == 0
    times = series.times[rows] + 1e-3 * extra[:, 0]
    padded = Series(times, times, series.values[rows], series.inputs[rows] * np.where(extra, [1, 0], 1)).keeping(~extra)
    for other in (crowd[1], *block.predict([padded], [query(asked)])):
        np.testing.assert_allclose(other.mean[:4], alone.mean, atol=1e-9)
        np.testing.assert_allclose(other.variance[:4], alone.variance, atol=1e-9)


@pytest.mark.parametrize("kind", ["linear", "gated"])
def test_nothing_responds_before_an_input_changes(kind, request):
    block, times = request.getfixturevalue(kind), np.array([0.0, 1.0, 2.37])
    values = np.array([[0.3, -0.2], [0.1, np.nan], [np.nan, np.nan]])
    steady, stepped = (Series(times, times, values, np.array([[0, 0], [0, 0], [u, 0.0]])) for u in (0, 1))
    before, after = block.predict([steady, stepped], [query([2.0, 2.36, 2.38])] * 2)
    np.testing.assert_allclose(before.mean[:2], after.mean[:2], atol=1e-12)
    assert np.abs(before.mean[2] - after.mean[2]).max() > 0.01


def test_times_before_the_first_row_join_on_and_lose_certainty(linear, record):
    series = record(20)
    series = replace(series, values=np.nan_to_num(series.values), inputs=0 * series.inputs)
    [answer] = linear.predict([series], [query([0, -1e-7, -0.5, -50])])
    np.testing.assert_allclose(answer.mean[1], answer.mean[0], atol=1e-4)
    np.testing.assert_allclose(answer.variance[1], answer.variance[0], atol=1e-4)
    assert (np.diff(answer.variance[1:], axis=0) > 0).all()


def test_a_reading_under_a_limit_gives_the_truncated_normal(linear):
    nothing = Series(np.zeros(1), np.zeros(1), np.full((1, 2), np.nan), np.zeros((1, 2)))
    censored = replace(nothing, values=np.array([[-0.4, np.nan]]), below=np.array([[True, False]]))
    found = dict(linear.posteriors([nothing, censored], [query([0])] * 2))
    (mean, variance, noise), after = (part.ravel()[0] for part in found[0].answer), found[1].answer
    spread = np.sqrt(variance + noise)
    reading, share = truncnorm(-np.inf, (-0.4 - mean) / spread, mean, spread), variance / spread**2
    assert after.mean[0, 0, 0] == pytest.approx(mean + share * (reading.mean() - mean))
    assert after.variance[0, 0] == pytest.approx(variance * (1 - share) + share**2 * reading.var())


def test_a_shared_clock_starts_every_series_at_its_zero(linear):
    block = replace(linear, spec=replace(linear.spec, clock=Clock(start=0.1, span=10.0)))
    values, inputs = np.array([[np.nan, np.nan], [0.5, 0.2]]), np.zeros((2, 2))
    from_zero = Series(np.array([0, 0.7]), np.array([0.1, 0.8]), values, inputs)
    asked = np.array([0.1, 0.4, 2.0])
    first, late = block.predict(
        [from_zero, from_zero.rows(slice(1, 2))], [Query(asked - at, asked) for at in (0.1, 0.8)]
    )
    np.testing.assert_allclose(late.mean, first.mean)


def test_a_gated_system_that_loses_the_series_leaves_it_to_the_linear_limit(gated, record):
    broken = eqx.tree_at(lambda block: block.gated.decoder.offset, gated, np.full(2, 1e4))
    series, asked = [record(30)], [query([0.5, 3.0])]
    np.testing.assert_array_equal(
        broken.predict(series, asked)[0].mean, gated.linear_limit().predict(series, asked)[0].mean
    )


def test_a_lone_spike_is_ignored_and_a_lasting_jump_is_not(linear, record):
    block = replace(linear, tolerance=np.full(2, 5.0))
    series = replace(record(20), values=np.zeros((20, 2)))
    spike, jump = (
        replace(series, values=9.0 * np.isin(np.arange(20), rows)[:, None] + series.values) for rows in ([9], [9, 10])
    )
    hole = series.keeping(np.arange(20)[:, None] != 9)
    answers = block.predict([hole, spike, jump], [query(series.times[[9]])] * 3)
    np.testing.assert_allclose(answers[1].mean, answers[0].mean)
    assert (answers[2].mean > 4).all()


def test_many_series_can_be_asked_about_earlier_times_at_once(wide, record):
    """Their batches run side by side, each with enough small systems for XLA to share them out among its threads."""
    series = [record(4, seed) for seed in range(256)]
    earlier = [query(np.linspace(-3, -0.1, 100))] * len(series)
    answers = wide.predict(series, earlier)
    [alone] = wide.predict(series[-1:], earlier[-1:])
    np.testing.assert_allclose(answers[-1].mean, alone.mean, atol=1e-10)
