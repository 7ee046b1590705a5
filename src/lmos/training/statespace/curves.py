"""The smooth curves that the linear limit draws through the readings of each window."""

from collections.abc import Sequence
from typing import NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Float

from lmos.model.statespace.block import STENCIL, Block
from lmos.model.statespace.planes import to_planes
from lmos.series import Query, Series
from lmos.training.statespace.windows import Place

MARGIN, MOST_ROWS = 48, 1000
JITTER = 0.005
"""The variance, in standard units, from which noise in the curves hides their law."""


class Curves(NamedTuple):
    """On an even grid from each window's start. They are NaN past its end."""

    values: Float[np.ndarray, "window time channel"]
    inputs: Float[np.ndarray, "window time input"]
    """Halfway to the next time, and NaN next to an impulse."""
    waves: Float[np.ndarray, "window time wave"]
    position: Float[np.ndarray, "window time"]
    """From 0 to 1 along all the series laid end to end. Where windows overlap, it is the same."""
    step: float


def draw_curves(linear: Block, places: Sequence[Place], step: float, count: int) -> Curves:
    pieces, queries, inputs, lengths, positions = [], [], [], [], []
    ranks: dict[int, int] = {}
    for series, start, end, clock in places:
        times = start + step * np.arange(count)
        first, last = np.searchsorted(series.times, times[[0, -1]])
        first = max(0, first - MARGIN)
        pieces.append(series.rows(slice(first, min(last + MARGIN, first + MOST_ROWS))))
        queries.append(Query(times - series.times[first], clock + times - start))
        share = np.clip(times / (series.times[-1] + step), 0, 0.999)
        positions.append(ranks.setdefault(id(series), len(ranks)) + share)
        inputs.append(_held(series, times + step / 2, linear.spec.impulses))
        lengths.append(np.searchsorted(times, min(end, series.times[first] + pieces[-1].times[-1]), "right"))
    values = np.array([each.mean for each in _without_jitter(linear, step).predict(pieces, queries)])
    values[np.arange(count) >= np.maximum(lengths, STENCIL)[:, None]] = np.nan
    waves = linear.spec.clock.waves(np.array([query.clock for query in queries]))
    return Curves(values, np.array(inputs), waves, np.array(positions) / len(ranks), step)


def _without_jitter(linear: Block, step: float) -> Block:
    """With the noise of the planes that forget within a step put down to the sensors.

    The likelihood can hardly tell the two apart, but such planes draw the curves through every noisy reading. A lone
    channel keeps them: its coordinates are derivatives, which would show a false law in the smoother curve.
    """
    flow, decoder = linear.linear.flow, linear.linear.decoder
    decay = np.exp(flow.log_decay)
    variances = np.abs(to_planes(decoder.rows)) ** 2 * np.exp(flow.log_noise) / (4 * decay)
    fleeting = (decay * step > 1) & (variances.max(0) > JITTER) & (len(variances) > 1)
    jitter = variances @ fleeting
    return eqx.tree_at(
        lambda block: (block.linear.flow.log_noise, block.linear.decoder.log_noise),
        linear,
        (flow.log_noise - 20 * fleeting, decoder.log_noise + np.log1p(jitter / np.exp(decoder.log_noise))),
    )


def _held(series: Series, times: Float[np.ndarray, " time"], impulses: Sequence[int]) -> np.ndarray:
    rows = np.maximum(np.searchsorted(series.times, times, "right") - 1, 0)
    held = series.inputs[rows]
    held[:, impulses] = 0
    kicks = np.cumsum(series.inputs[:, impulses].any(1))[rows]
    held[np.convolve(np.diff(kicks, prepend=0), np.ones(3), "same") > 0] = np.nan
    return held
