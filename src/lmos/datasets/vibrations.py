"""Simulated linear vibrations whose modes are known exactly."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from lmos.data.arrays import table_of

Modes = Sequence[tuple[float, float]]
"""Each one's damped frequency in Hz and its damping ratio."""
STEP = 0.1
CHANNELS = ["a", "b", "c"]


def ringdowns(
    modes: Modes, count: int = 12, *, missing: float = 0.85, noise: float = 0.05, seed: int = 0
) -> pd.DataFrame:
    """`count` free decays of 20 s at 10 Hz from random starts near amplitude 1: `id`, `t`, `a`, `b` and `c`."""
    rng = np.random.default_rng(seed)
    starts = rng.uniform(0.5, 1.5, (count, 1, len(modes))) * np.exp(2j * np.pi * rng.random((count, 1, len(modes))))
    return _measured(starts * np.exp(STEP * np.arange(200)[:, None] * rates_of(modes)), missing, noise, rng)


def ambient(
    modes: Modes, seconds: float = 1200, *, missing: float = 0.0, noise: float = 0.3, seed: int = 0
) -> pd.DataFrame:
    """One record at 10 Hz, in which white noise keeps each mode near amplitude 1. The columns are as above."""
    rng = np.random.default_rng(seed)
    kicks = rng.normal(size=(len(modes), round(seconds / STEP), 2)) @ [1, 1j]
    factors = np.exp(STEP * rates_of(modes))
    states = [lfilter([np.sqrt((1 - abs(z) ** 2) / 2)], [1, -z], own) for z, own in zip(factors, kicks, strict=True)]
    return _measured(np.transpose(states)[None], missing, noise, rng)


def rates_of(modes: Modes) -> np.ndarray:
    frequency, damping = np.transpose(modes)
    return 2 * np.pi * frequency * (1j - damping / np.sqrt(1 - damping**2))


def _measured(states: np.ndarray, missing: float, noise: float, rng: np.random.Generator) -> pd.DataFrame:
    size = states.shape[-1], len(CHANNELS)
    values = (states @ (rng.uniform(0.5, 1, size) * np.exp(2j * np.pi * rng.random(size)))).real
    values = np.where(rng.random(values.shape) < missing, np.nan, values + noise * rng.normal(size=values.shape))
    times = np.round(STEP * np.arange(values.shape[1]), 6)
    return table_of(values, times, None, time="t", series="id", channels=CHANNELS, inputs=None)[0]
