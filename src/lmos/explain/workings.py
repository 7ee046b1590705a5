"""One view of either preset's inner workings along some series."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import singledispatch
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lmos.model.base import AbstractModel
from lmos.model.devices import one_by_one
from lmos.model.levels import Course, knots
from lmos.model.paper import rollout
from lmos.model.paper.model import PaperModel
from lmos.model.paper.network import Network
from lmos.model.paper.windows import Track, stack
from lmos.model.statespace.model import StateSpaceModel
from lmos.model.statespace.paths import paths
from lmos.series import Query, Series

POINTS = 400
WINDOWS = 8
TINY = 1e-30


class Passage(NamedTuple):
    """One series' way through a model."""

    times: Float[np.ndarray, " time"]
    states: Float[np.ndarray, "time latent"]
    weights: Float[np.ndarray, "time level expert"]
    growth: Float[np.ndarray, " time"]
    """The rate at which a small displacement of the state grows, averaged over directions."""


@dataclass(frozen=True)
class Workings:
    passages: list[Passage] = field(default_factory=list)
    experts: tuple[str, ...] = ()
    defects: Sequence[float] = ()
    """Of equivariance, for each level."""
    gated: bool = False


def resting_rates(model: AbstractModel) -> list[complex]:
    """Those of the linear limit's planes, if the model has one. They need not show in the signal."""
    blocks = model.blocks if isinstance(model, StateSpaceModel) else ()
    return [complex(rate.real, abs(rate.imag)) for block in blocks for rate in np.asarray(block.linear.flow.base)]


@singledispatch
def workings(model: AbstractModel, series: Sequence[Series]) -> Workings:
    """Of a model that shows none."""
    return Workings()


@workings.register
def _(model: StateSpaceModel, series: Sequence[Series]) -> Workings:
    """Each block of channels counts as a level. Planes are scaled by how much the decoder reads of them."""
    grids = [np.linspace(0, each.times[-1], POINTS) for each in series]
    queries = [Query(times, each.clock[0] + times) for times, each in zip(grids, series, strict=True)]
    states, weights, growth, sizes, defects = [], [], [], [], []
    for block in model.blocks:
        found = paths(block, [each.channels(block.spec.channels) for each in series], queries)
        own, gates, jacobians, frozen = map(np.stack, zip(*found, strict=True))
        seen = np.tile(np.sqrt((np.asarray(block.system.decoder.rows) ** 2).sum(0).reshape(2, -1).mean(0)), 2)
        size = np.tile((own * seen).var(1).mean(0).reshape(2, -1).mean(0), 2)
        states.append(own * seen)
        weights.append(gates)
        growth.append(np.diagonal(jacobians, axis1=-2, axis2=-1) @ size)
        sizes.append(size.sum())
        used = (..., *np.ix_(*[size >= 0.01 * size.max()] * 2))
        defects.append(_defect(jacobians[used], frozen[used]))
    parts = np.concatenate(states, -1), np.stack(weights, -2), np.sum(growth, 0) / (sum(sizes) + TINY)
    return Workings(
        [Passage(*each) for each in zip(grids, *parts, strict=True)],
        model.blocks[0].system.shape.experts,
        defects,
        any(block.gated is not None for block in model.blocks),
    )


def _defect(a: Float[np.ndarray, "*time n n"], b: Float[np.ndarray, "*time n n"]) -> float:
    """The mean of |AB - BA| / (|A| |B|)."""
    sizes = np.linalg.norm([a @ b - b @ a, a, b], axis=(-2, -1))
    return float(np.mean(sizes[0] / (sizes[1] * sizes[2] + TINY)))


@workings.register
def _(model: PaperModel, series: Sequence[Series]) -> Workings:
    """Each of a series' first windows is followed until the next one starts."""
    spec, grid, passages = model.spec, model.spec.grid, []
    for each in series:
        track, starts = Track(spec, each), grid.starts(each)[:WINDOWS]
        windows = stack([track.window(start) for start in starts])
        z = rollout.encode(model.network, spec.top_k, windows.readings).mean
        states, weights, growth = _rolled(model.network, spec.top_k, z, windows.course)
        positions = starts[:, None] + np.arange(grid.steps)
        times = (positions - grid.locate(each, np.zeros(1))) * grid.step
        kept = (positions < np.append(starts[1:], np.inf)[:, None]) & (times > -grid.step) & (times <= each.times[-1])
        passages.append(Passage(times[kept], states[kept], weights[kept], growth[kept] / grid.step))
    return Workings(passages, spec.experts, model.equivariance_defect(series).tolist(), gated=True)


@rollout.in_batches
def _rolled(network: Network, top_k: Array, z: Array, course: Course) -> tuple[Array, Array, Array]:
    """At each step: the state, each level's gate weights, and the log of the step's mean stretch."""
    steps, states, weights, volumes = len(course.drive), [], [], []
    for level, path in zip(network.levels, network.roll(z, course, top_k), strict=True):
        subinterval = np.repeat(np.arange(level.subintervals), np.diff(knots(steps, level.subintervals)))
        matrices = jax.vmap(type(path.mixtures).matrix, (0, None))(path.mixtures, level.size)
        states.append(path.states[:-1])
        weights.append(path.mixtures.weights[subinterval])
        volumes.append(jax.vmap(one_by_one(jnp.linalg.slogdet))(matrices)[1][subinterval])
    return jnp.concatenate(states, 1), jnp.stack(weights, 1), sum(volumes) / jnp.asarray(len(z))
