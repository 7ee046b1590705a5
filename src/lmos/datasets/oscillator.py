"""A simulated nonlinear oscillator, whose period and shape change with its amplitude."""

import numpy as np
import pandas as pd

from lmos.data.arrays import table_of
from lmos.datasets.systems import lotka_volterra, trajectories


def predator_prey(count: int, *, seed: int = 0) -> pd.DataFrame:
    """`count` Lotka-Volterra cycles of random size and phase, free of noise: `id`, `t`, `prey` and `predators`."""
    rng = np.random.default_rng(seed)
    size, phase = rng.uniform(0.4, 0.9, count), rng.uniform(0, 2 * np.pi, count)
    starts = np.exp(size[:, None] * np.column_stack([np.cos(phase), np.sin(phase)]))
    times = np.arange(150) / 5
    values = trajectories(lotka_volterra(1, 1, 1, 1), starts, times)
    return table_of(values, times, None, time="t", series="id", channels=["prey", "predators"], inputs=None)[0]
