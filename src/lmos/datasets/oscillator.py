"""A simulated nonlinear oscillator, whose period and shape change with its amplitude."""

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

from lmos.data.arrays import table_of


def predator_prey(count: int, *, seed: int = 0) -> pd.DataFrame:
    """`count` Lotka-Volterra cycles of random size and phase, free of noise: `id`, `t`, `prey` and `predators`."""
    rng = np.random.default_rng(seed)
    size, phase = rng.uniform(0.4, 0.9, count), rng.uniform(0, 2 * np.pi, count)
    start = np.exp(size * np.stack([np.cos(phase), np.sin(phase)]))

    def field(_: float, state: np.ndarray) -> np.ndarray:
        prey, predators = state.reshape(2, count)
        return np.concatenate([prey * (1 - predators), predators * (prey - 1)])

    times = np.arange(150) / 5
    paths = solve_ivp(field, times[[0, -1]], start.ravel(), t_eval=times, rtol=1e-8, atol=1e-8).y
    values = paths.reshape(2, count, -1).transpose(1, 2, 0)
    return table_of(values, times, None, time="t", series="id", channels=["prey", "predators"], inputs=None)[0]
