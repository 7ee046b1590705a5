"""The simple methods that a model has to beat. Each answers queries as a model does, one channel at a time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float

from lmos.data.panel import Predict
from lmos.series import DAY, Prediction, Query, Series

Values = Float[np.ndarray, " query"]


class Trace(NamedTuple):
    """One channel's readings in one series, with replicates averaged."""

    times: Float[np.ndarray, " time"]
    values: Float[np.ndarray, " time"]

    @staticmethod
    def of(series: Series, channel: int) -> "Trace":
        measured = ~np.isnan(series.values[:, channel])
        times, which = np.unique(series.times[measured], return_inverse=True)
        return Trace(times, np.bincount(which, series.values[measured, channel]) / np.bincount(which))


def by_channel(method: Callable[[Trace, Values], Values]) -> Predict:
    """The answers have no intervals. A channel with no readings gets its training mean, which is zero."""

    def answer(series: Series, query: Query) -> Prediction:
        traces = (Trace.of(series, channel) for channel in range(series.values.shape[1]))
        means = np.column_stack([method(own, query.times) if len(own.times) else 0 * query.times for own in traces])
        return Prediction(means, *np.full((2, *means.shape), np.nan))

    def predict(series: Sequence[Series], queries: Sequence[Query]) -> list[Prediction]:
        return [answer(*pair) for pair in zip(series, queries, strict=True)]

    return predict


@by_channel
def mean(trace: Trace, at: Values) -> Values:
    return np.full(len(at), trace.values.mean())


@by_channel
def last_value(trace: Trace, at: Values) -> Values:
    return trace.values[np.maximum(np.searchsorted(trace.times, at, "right") - 1, 0)]


@by_channel
def linear(trace: Trace, at: Values) -> Values:
    return np.interp(at, *trace)


@by_channel
def spline(trace: Trace, at: Values) -> Values:
    """A natural cubic spline. Past either end it holds, since a cubic would run away."""
    if len(trace.times) < 3:
        return np.interp(at, *trace)
    return scipy.interpolate.CubicSpline(*trace, bc_type="natural")(np.clip(at, *trace.times[[0, -1]]))


@by_channel
def seasonal_naive(trace: Trace, at: Values) -> Values:
    """The same time on the latest earlier day that has a reading then. Failing that, linear interpolation."""
    answer = np.interp(at, *trace)
    if len(trace.times) < 2:
        return answer
    reach = np.median(np.diff(trace.times))
    for days in range(28, 0, -1):
        then = at - days * DAY
        near = np.searchsorted(trace.times, then + reach, "right") > np.searchsorted(trace.times, then - reach, "right")
        answer = np.where(near, np.interp(then, *trace), answer)
    return answer
