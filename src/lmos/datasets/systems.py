"""The paper's three ODE systems (Appendix B.2). It gives their equations and sizes, but not their starts or steps."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float
from scipy.integrate import solve_ivp

from lmos.datasets.base import Dataset

Field = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""The velocities of two coordinates."""


def trajectories(
    field: Field, starts: Float[np.ndarray, "series 2"], times: Float[np.ndarray, " time"]
) -> Float[np.ndarray, "series time 2"]:
    def stacked(_: float, state: np.ndarray) -> np.ndarray:
        return np.concatenate(field(*state.reshape(2, -1)))

    paths = solve_ivp(stacked, times[[0, -1]], starts.T.ravel(), t_eval=times, rtol=1e-8, atol=1e-8).y
    return paths.reshape(2, len(starts), -1).transpose(1, 2, 0)


def lotka_volterra(birth: float, predation: float, conversion: float, death: float) -> Field:
    return lambda prey, predators: (prey * (birth - predation * predators), predators * (conversion * prey - death))


def spiral() -> Dataset:
    """Eq. 17, over three turns."""
    rng, time = np.random.default_rng(0), np.arange(60) / 3
    starts = rng.uniform(0.5, 2, 80) * np.exp(2j * np.pi * rng.random(80))
    paths = starts[:, None] * np.exp((-0.1 + 1j) * time)
    return Dataset.split(time, np.stack([paths.real, paths.imag], axis=-1), noiseless=True)


def glycolytic() -> Dataset:
    """Eq. 18, over five cycles."""
    rng, steps, cycle = np.random.default_rng(0), 200, 39

    def field(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        flux = 0.1 * x + x * y**2
        return 0.75 - flux, flux - y

    time = np.arange(steps + cycle) / 5
    paths = trajectories(field, rng.uniform(0.5, 1, (100, 2)), time)
    # These starts are nearly in phase. Skipping part of a cycle keeps the mean curve from being a good answer.
    kept = rng.integers(cycle, size=(len(paths), 1)) + np.arange(steps)
    return Dataset.split(time[:steps], np.take_along_axis(paths, kept[..., None], axis=1), noiseless=True)


def lotka() -> Dataset:
    """Eq. 19, over four cycles, on orbits that are neither at rest nor spikes."""
    birth, predation, conversion, death = 0.1, 0.02, 0.01, 0.3

    def energy(state: np.ndarray) -> np.ndarray:
        return state @ [conversion, predation] - np.log(state) @ [death, birth]

    starts, time = np.random.default_rng(0).uniform([10, 1], [60, 15], (200, 2)), 0.75 * np.arange(200)
    excess = energy(starts) - energy(np.array([death / conversion, birth / predation]))
    starts = starts[(excess > 0.01) & (excess < 0.1)][:100]
    paths = trajectories(lotka_volterra(birth, predation, conversion, death), starts, time)
    return Dataset.split(time, paths, noiseless=True)
