"""Smooth curves through the training series, by a Gaussian process on each channel.

Unlike the one in `lmos.evaluation`, its kernel has an oscillating part. With two readings a cycle, a Matérn kernel
alone gives flat curves, whose derivatives say nothing.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.optimize import minimize

from lmos.baselines.base import Values

CHUNK, READINGS = 48, 768
"""The likelihood is that of runs of this many readings, and of about this many in all."""
LEAST_NOISE = 1e-7

Traces = Float[np.ndarray, "series time"]


class Curves(NamedTuple):
    mean: Values
    variance: Values
    noise: Float[np.ndarray, " channel"]
    """The variance of a reading about its curve."""


def smooth(values: Values, rng: np.random.Generator) -> Curves:
    channels = []
    for traces in np.moveaxis(values, -1, 0):
        kernel = Kernel.fit(traces, rng)
        channels.append((*np.stack([kernel.posterior(trace) for trace in traces], axis=1), kernel.noise))
    return Curves(*(np.stack(part, axis=-1) for part in zip(*channels, strict=True)))


class Kernel(NamedTuple):
    """A Matérn 5/2 drift, an oscillation with a Matérn 5/2 envelope, and white noise."""

    drift: float = 0.5
    length: float = 10.0
    swing: float = 0.5
    memory: float = 30.0
    frequency: float = 0.1
    noise: float = 0.01

    @classmethod
    def fit(cls, traces: Traces, rng: np.random.Generator) -> "Kernel":
        """By marginal likelihood, from the best of a scan over frequencies, which a gradient would not find."""
        times, values = _runs(traces, rng)
        real, steps = ~np.isnan(values), traces.shape[1]
        lags, pairs = np.abs(times[:, None] - times[..., None]), real[:, None] & real[..., None]
        values, identity = np.nan_to_num(values)[..., None], np.eye(real.shape[1])

        def loss(logs: np.ndarray) -> float:
            kernel = cls(*np.exp(logs))
            root = np.linalg.cholesky(
                np.where(pairs, kernel.covariance(steps)[lags] + kernel.noise * identity, identity)
            )
            return np.sum(np.linalg.solve(root, values) ** 2) + 2 * np.log(root.diagonal(0, 1, 2)).sum()

        scan = product(np.geomspace(2 / steps, 2, 24), (0.05, 0.5))
        starts = [cls(drift, 2 / frequency, 1 - drift, 8 / frequency, frequency) for frequency, drift in scan]
        lowest = cls(1e-4, 1.0, 1e-4, 1.0, 0.1 / steps, LEAST_NOISE)
        highest = cls(10.0, 10.0 * steps, 10.0, 10.0 * steps, np.pi, 10.0)
        start, bounds = min(np.log(starts), key=loss), np.log([lowest, highest]).T
        options = {"ftol": 1e-4, "eps": 1e-4, "maxiter": 30}
        return cls(*np.exp(minimize(loss, start, bounds=bounds, options=options).x))

    def covariance(self, steps: int) -> Float[np.ndarray, " lag"]:
        lag = np.arange(steps)
        envelope = self.swing * _matern(lag / self.memory)
        return self.drift * _matern(lag / self.length) + envelope * np.cos(self.frequency * lag)

    def posterior(self, trace: Float[np.ndarray, " time"]) -> Float[np.ndarray, "2 time"]:
        """The curve's mean and variance."""
        seen, covariance = np.flatnonzero(~np.isnan(trace)), self.covariance(len(trace))
        cross = covariance[np.abs(seen[:, None] - np.arange(len(trace)))]
        weights = np.linalg.solve(cross[:, seen] + self.noise * np.eye(len(seen)), cross)
        return np.stack([trace[seen] @ weights, covariance[0] - (weights * cross).sum(0)])


def _matern(distance: np.ndarray) -> np.ndarray:
    scaled = np.sqrt(5) * distance
    return (1 + scaled + scaled**2 / 3) * np.exp(-scaled)


def _runs(traces: Traces, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The times and values of random runs of consecutive readings, padded with NaN."""
    counts = (~np.isnan(traces)).sum(1)
    size = np.clip(counts.max(), 1, CHUNK)
    series = np.argsort(rng.random(len(traces)) + (counts < 2))[: READINGS // size, None]
    places = rng.integers(np.maximum(counts[series] - size, 0) + 1) + np.arange(size)
    times = np.argsort(np.isnan(traces), axis=1, kind="stable")[series, places]
    return times, traces[series, times]
