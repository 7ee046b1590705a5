import numpy as np

from lmos.baselines.symbolic.smoothing import smooth
from lmos.baselines.symbolic.states import Motion, delays


def rate_error(spiral, motion):
    exact = spiral.series(len(motion.paths), seed=0)[motion.series, motion.step] @ spiral.matrix.T / 3
    return np.sqrt(np.mean((motion.pace * motion.rates - exact) ** 2) / np.mean(exact**2))


def test_rates_of_clean_series_are_the_derivatives(spiral, clean):
    assert rate_error(spiral, clean) < 1e-3


def test_smoothing_finds_the_noise_and_keeps_it_out_of_the_rates(spiral, noisy):
    # Central differences would be about 20% off.
    assert rate_error(spiral, noisy) < 0.07
    np.testing.assert_allclose(noisy.noise, 0.01, rtol=0.25)


def test_two_readings_a_cycle_on_separate_clocks_still_give_rates(spiral):
    values = spiral.series(64, seed=0)
    values[np.random.default_rng(0).random(values.shape) < 0.9] = np.nan
    assert rate_error(spiral, spiral.motion(values)) < 0.3


def test_only_a_lone_channel_gets_a_delayed_copy(spiral):
    values, rng = spiral.series(4, seed=0), np.random.default_rng(0)
    assert delays(values) == [0]
    assert delays(np.cos(0.2 * np.arange(600))[None, :, None]) == [1, 4]  # cos(0.2 * 4) is the first under 0.8
    motion = Motion.of(smooth(values[..., :1], rng), 2, rng)
    np.testing.assert_allclose(motion.states[:, 1], values[motion.series, motion.step - 2, 0], atol=0.01)
