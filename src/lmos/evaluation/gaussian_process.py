"""Gaussian process regression on time, with a Matérn 5/2 kernel fitted to each channel by marginal likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy
from jaxtyping import Float

from lmos.evaluation.methods import Trace
from lmos.series import Prediction, Query, Series

NEIGHBOURS = 32
"""A query is answered from this many readings around it, which keeps the cost linear."""
CHUNK, CHUNKS = 48, 12
"""The likelihood is that of this many readings in a row, at this many places."""


def gaussian_process(series: Sequence[Series], queries: Sequence[Query]) -> list[Prediction]:
    """The series share each channel's kernel."""
    channels = []
    for channel in range(series[0].values.shape[1]):
        traces = [Trace.of(each, channel) for each in series]
        kernel = Kernel.fit(traces)
        channels.append([kernel.answer(trace, query.times) for trace, query in zip(traces, queries, strict=True)])
    return [Prediction(*np.stack(answers, axis=-1)) for answers in zip(*channels, strict=True)]


@dataclass(frozen=True)
class Kernel:
    length: float
    noise: float
    """As a share of `variance`."""
    variance: float = 1.0

    @classmethod
    def fit(cls, traces: Sequence[Trace]) -> "Kernel":
        chunks = [
            Trace(times[start : start + CHUNK], values[start : start + CHUNK] - values.mean())
            for times, values in traces
            for start in range(0, len(times) - 1, CHUNK)
        ]
        if not chunks:
            return cls(1.0, 1.0)
        chunks = chunks[:: -(-len(chunks) // CHUNKS)]
        gap = float(np.median(np.concatenate([np.diff(chunk.times) for chunk in chunks])))
        sizes = np.array([len(chunk.times) for chunk in chunks])
        real = np.arange(sizes.max()) < sizes[:, None]
        times, values = np.zeros((2, *real.shape))
        times[real], values[real] = map(np.concatenate, zip(*chunks, strict=True))

        def profiled(logs: np.ndarray) -> tuple[float, "Kernel"]:
            length, noise = np.exp(logs) * [gap, 1]
            gram = np.where(real[:, None] & real[..., None], cls(length, noise).gram(times), np.eye(real.shape[1]))
            variance = np.vdot(values, np.linalg.solve(gram, values[..., None])) / real.sum() + 1e-12
            return real.sum() * np.log(variance) + np.linalg.slogdet(gram)[1].sum(), cls(length, noise, variance)

        def loss(logs: np.ndarray) -> float:
            return profiled(logs)[0]

        start = min(np.log(list(product([1, 4, 16, 64], [1e-4, 0.03, 3]))), key=loss)
        return profiled(scipy.optimize.minimize(loss, start, bounds=[(-1, 7), (-16, 7)], options={"ftol": 1e-4}).x)[1]

    def correlation(self, lag: np.ndarray) -> np.ndarray:
        scaled = np.sqrt(5) * np.abs(lag) / self.length
        return (1 + scaled + scaled**2 / 3) * np.exp(-scaled)

    def gram(self, times: Float[np.ndarray, "batch time"]) -> Float[np.ndarray, "batch time time"]:
        return self.correlation(times[:, None] - times[..., None]) + self.noise * np.eye(times.shape[1])

    def answer(self, trace: Trace, at: Float[np.ndarray, " query"]) -> Float[np.ndarray, "3 query"]:
        """The mean, the curve's variance and the noise."""
        count, level = min(NEIGHBOURS, len(trace.times)), trace.values.mean() if len(trace.times) else 0.0
        first = np.clip(np.searchsorted(trace.times, at) - count // 2, 0, len(trace.times) - count)
        near = first[:, None] + np.arange(count)
        cross = self.correlation(trace.times[near] - at[:, None])
        weights = np.linalg.solve(self.gram(trace.times[near]), cross[..., None])[..., 0]
        mean = level + (weights * (trace.values[near] - level)).sum(1)
        variance = self.variance * np.maximum(1 - (weights * cross).sum(1), 0)
        return np.stack([mean, variance, np.full(len(at), self.variance * self.noise)])
