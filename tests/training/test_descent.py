import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from lmos.model.paper.grid import Grid
from lmos.model.paper.network import Network
from lmos.model.paper.spec import PaperSpec
from lmos.series import Layout, Series
from lmos.training import descent
from lmos.training.descent import Recipe, descend, draw_batch
from lmos.training.holdout import Validation, split, training_windows
from lmos.training.loop import Budget
from lmos.training.losses import Example, encode, misses, negative_elbo, residuals
from lmos.training.masks import hide
from lmos.training.paper import specify
from lmos.training.settings import Settings

SPEC = PaperSpec(Layout(2), Grid(1.0, 99, pinned=True), 2, 1, (1,), ("scaling", "translation"), "parallel")


def noise_series(count, rows=100):
    times, rng = np.arange(float(rows)), np.random.default_rng(0)
    return [Series(times, times, rng.normal(size=(rows, 2)), np.zeros((rows, 0))) for _ in range(count)]


@pytest.fixture(scope="module")
def windows():
    return training_windows(SPEC, noise_series(32), np.random.default_rng(0))


@pytest.fixture(scope="module")
def network():
    shapes, rng = jax.eval_shape(lambda key: Network(SPEC, key=key), jax.random.key(0)), np.random.default_rng(0)
    return jax.tree.map(lambda leaf: 0.3 * rng.standard_normal(leaf.shape, np.float32), shapes)


def test_held_out_readings_are_never_trained_on():
    for series in (noise_series(20), noise_series(1)):
        parts = split(series, np.random.default_rng(0))
        trained, held = ({value for each in part for value in each.values[:, 0]} for part in parts)
        assert not trained & held
        assert (len(trained), len(held)) == (85 * len(series), 15 * len(series))


def test_masks_run_from_a_few_rows_to_all_and_include_forecasts(windows):
    rng = np.random.default_rng(0)
    sparse, full = (hide(windows.readings, density, rng) for density in (0.0, 1.0))
    assert not ((sparse | full) & ~windows.readings.mask).any()
    assert 3 < sparse[..., 0].sum(axis=1).mean() < 7
    assert 8 < full[:, :100].all(axis=(1, 2)).sum() < 24
    assert (np.diff(full.astype(int), axis=1) <= 0).all()


def test_the_gate_is_dense_for_ten_epochs_and_then_sparse(monkeypatch, windows, network):
    opened = []
    monkeypatch.setattr(descent, "step", lambda network, state, *rest: opened.append(rest[-1]) or (network, state))
    recipe, rng = Recipe(steps=200, batch_size=16), np.random.default_rng(0)
    assert len(list(descend(network, SPEC, windows, lambda _: 0.0, recipe, Budget(), rng))) == recipe.stretches
    assert opened == [2] * 20 + [1] * 180


def test_the_elbo_is_the_gaussian_likelihood_less_the_divergence_and_ignores_masked_cells(windows, network):
    window, shown, noise = jax.tree.map(
        lambda leaf: leaf[0], draw_batch(SPEC, windows, 1, 0.5, np.random.default_rng(0))
    )
    mask = window.readings.mask

    @jax.jit
    def parts(values):
        example = Example(window._replace(readings=window.readings._replace(values=values)), shown & mask, noise)
        posterior = encode(network, example)
        errors = residuals(network, example.window, posterior.sample(noise), 1)
        return jax.value_and_grad(negative_elbo)(network, example, 1), errors, posterior.divergence()

    (loss, gradient), errors, divergence = parts(window.readings.values)
    likelihood = stats.norm.logpdf(errors, scale=np.exp(network.log_noise))[mask].sum()
    assert_allclose(loss, divergence - likelihood, rtol=1e-5)
    (_, with_junk), *_ = parts(np.where(mask, window.readings.values, np.float32(np.nan)))
    jax.tree.map(lambda a, b: assert_allclose(a, b, equal_nan=False), with_junk, gradient)


def test_under_a_detection_limit_only_too_high_a_prediction_is_wrong(windows):
    censored = windows._replace(below=windows.readings.mask)
    assert not np.any(misses(windows.readings.values - 1, censored))
    assert_allclose(misses(windows.readings.values + 1, censored), windows.readings.mask, atol=1e-6)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.integers(1, 6), st.integers(1, 40), st.sampled_from(["none", "shared", "calendar"]))
def test_any_series_give_finite_windows_with_targets(seed, count, rows, clock):
    rng, series = np.random.default_rng(seed), []
    for _ in range(count):
        gaps = rng.choice([0.0, 1.0, rng.random(), 1e7], rows - 1, p=[0.2, 0.5, 0.28, 0.02])
        times, values = np.cumulative_sum(gaps, include_initial=True), rng.normal(size=(rows, 2))
        values.ravel()[rng.permutation(2 * rows)[:rows]] = np.nan
        series.append(Series(times, times + rng.integers(3), values, rng.normal(size=(rows, 2)), values < -1))
    spec = specify(series, Layout(2, 2, (1,), clock), Settings())
    training, held_out = split(series, rng)
    for cut in (training_windows(spec, training, rng), Validation(spec, held_out, rng).windows):
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(cut))
        assert cut.readings.mask.any(axis=(1, 2)).all()
        assert 0 <= cut.stops.step.min() <= cut.stops.step.max() <= spec.grid.steps
