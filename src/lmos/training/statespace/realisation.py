"""A start for a driven linear system, by subspace identification.

Under inputs the spectrum shows the inputs more than the plant, and descent finds a many-channel plant only slowly.
Regression finds it at once. The state is what the past says of the future, by way of a long autoregression (the
predictor-based method, PBSID), so data that was logged under feedback serves as well.
"""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Complex, Float
from numpy.lib.stride_tricks import sliding_window_view

from lmos.model.statespace.block import Block
from lmos.model.statespace.spec import Shape
from lmos.model.statespace.system import START_RANK, System
from lmos.series import Query, Series
from lmos.training.statespace.regression import regress, with_one

MOST_SAMPLES, LONGEST = 12_000, 2_000
MOST_LAGS, MOST_REGRESSORS = 24, 160
MOST_STATES = 16
FAINTEST = 1e-3
"""Of a direction of the state that is kept, beside the strongest."""


class Record(NamedTuple):
    """Part of a series on an even grid. Each row has the inputs that led up to it."""

    values: Float[np.ndarray, "time channel"]
    inputs: Float[np.ndarray, "time input"]


def on_grid(linear: Block, series: Sequence[Series], step: float) -> list[Record]:
    """The readings where they lie on the grid, and the linear limit's curves elsewhere."""
    pieces, total = [], 0.0
    for each in series:
        start = 0
        while start < len(each.times) and total < MOST_SAMPLES:
            end = int(np.searchsorted(each.times, each.times[start] + LONGEST * step, "right"))
            pieces.append(each.rows(slice(start, end)))
            start, total = end, total + 1 + pieces[-1].times[-1] / step
    grids = [step * np.arange(int(each.times[-1] / step + 1.01)) for each in pieces]
    curves = linear.predict(
        pieces, [Query(grid, each.clock[0] + grid) for each, grid in zip(pieces, grids, strict=True)]
    )
    records = []
    for each, grid, curve in zip(pieces, grids, curves, strict=True):
        place = np.round(each.times / step).astype(int)
        on_time = (np.abs(each.times / step - place) < 0.02) & (place < len(grid))
        row, channel = np.nonzero(~np.isnan(each.exact) & on_time[:, None])
        curve.mean[place[row], channel] = each.values[row, channel]
        records.append(Record(curve.mean, each.inputs[np.maximum(np.searchsorted(each.times, grid - step / 2) - 1, 0)]))
    return records


def realise(records: Sequence[Record], step: float, shape: Shape) -> System | None:
    """Of this shape, but with as many planes as it takes. None if the records are too few."""
    width, sizes = shape.channels + shape.inputs, np.array([len(each.values) for each in records])
    lags = int(min(MOST_LAGS, MOST_REGRESSORS // width, np.median(sizes) // 4, sizes.sum() // (8 * width)))
    if lags < 3:
        return None
    pasts = [sliding_window_view(np.hstack(each), lags + 1, 0).mT for each in records if len(each.values) > lags]
    rows = np.concatenate(pasts)
    past, after, (values, inputs) = rows[:, :-1], rows[:, 1:], np.split(rows[:, -1], [shape.channels], 1)
    to_state = _state_map(past, inputs, values)
    states, following = ((each - past.mean(0)).reshape(len(rows), -1) @ to_state for each in (past, after))

    law = regress(with_one(np.c_[states, inputs]), following)
    factors, frame = np.linalg.eig(law[: states.shape[1]].T)
    kept = factors.imag >= 0
    to_planes = np.linalg.inv(frame)[kept].T
    to_planes = to_planes / np.sqrt(np.mean(np.abs(states @ to_planes) ** 2, 0) / 2)
    rates = _stable(factors[kept], step, step * np.quantile(sizes, 0.9))
    return _system(shape, rates, step, states @ to_planes, following @ to_planes, inputs, values)


def _state_map(
    past: Float[np.ndarray, "row lag column"], inputs: Float[np.ndarray, "row input"], values: np.ndarray
) -> Float[np.ndarray, "lag*column latent"]:
    """The directions of the past that say most of the present channels and of the coming ones."""
    count, lags, width = past.shape
    flat, channels = (past - past.mean(0)).reshape(count, -1), values.shape[1]
    weights = regress(with_one(np.c_[flat, inputs]), values, 1e-8)[: lags * width]
    # Further ahead the same weights fall on the past shifted along, and the rest on rows that are yet to come.
    ahead = [np.pad(weights, ((lead * width, 0), (0, 0)))[: lags * width] for lead in range(lags // 2)]
    effects = np.hstack([np.eye(lags * width, channels, -(lags - 1) * width), *ahead])
    _, strengths, directions = np.linalg.svd(np.linalg.qr(flat, "r") @ effects, full_matrices=False)
    order = min(MOST_STATES, 2 * channels + 4, int((strengths > FAINTEST * strengths[0]).sum()))
    return effects @ directions[:order].T / strengths[:order] * np.sqrt(count)


def _stable(factors: Complex[np.ndarray, " plane"], step: float, span: float) -> Complex[np.ndarray, " plane"]:
    rates = np.log(factors + 1e-12 + 0j) / step
    return np.clip(rates.real, -3 / step, -0.01 / span) + 1j * np.abs(rates.imag)


def _system(
    shape: Shape,
    rates: Complex[np.ndarray, " plane"],
    step: float,
    states: Complex[np.ndarray, "row plane"],
    following: Complex[np.ndarray, "row plane"],
    inputs: Float[np.ndarray, "row input"],
    values: Float[np.ndarray, "row channel"],
) -> System:
    """The rest by regression, given each plane's rate and its path."""
    factor = np.exp(rates * step)
    area, pushes = (factor - 1) / rates, following - factor * states
    law = regress(with_one(inputs), pushes)
    # A plane has no constant push, so the one found moves its centre.
    centred = following - law[-1] / (1 - factor)
    real, drive = np.c_[centred.real, centred.imag], law[:-1] / area
    readout = regress(with_one(real - real.mean(0)), values, 1e-6)
    misread = values - with_one(real - real.mean(0)) @ readout

    noise = (pushes - with_one(inputs) @ law) / area * np.sqrt(step)
    variances, directions = np.linalg.eigh(
        np.cov(np.c_[noise.real, noise.imag].T, ddof=0) + 1e-15 * np.eye(real.shape[1])
    )
    shocks = min(shape.channels, len(variances))
    spreads, axes = np.linalg.eigh(np.cov(real.T))
    rank = min(real.shape[1], START_RANK)
    found = {
        "flow.frequency": rates.imag,
        "flow.log_decay": np.log(-rates.real),
        "flow.log_noise": np.log(1e-3 * np.mean(np.abs(noise) ** 2, 0) + 1e-12 / step),
        "flow.drive": np.c_[drive.real, drive.imag].T,
        "flow.shocks": (directions * np.sqrt(np.abs(variances)))[:, -shocks:],
        "start.mean": real.mean(0),
        "start.log_spread": np.full(real.shape[1], -1.0),
        "start.factors": (axes * np.sqrt(np.abs(spreads)))[:, -rank:],
        "decoder.offset": readout[-1] - real.mean(0) @ readout[:-1],
        "decoder.rows": readout[:-1].T,
        "decoder.log_noise": np.log(misread.var(0) + 1e-6),
        "decoder.least_noise": np.full(shape.channels, 1e-6),
    }
    blank = System(replace(shape, planes=len(rates), shocks=shocks))
    return eqx.tree_at(attrgetter(*found), blank, tuple(found.values()))
