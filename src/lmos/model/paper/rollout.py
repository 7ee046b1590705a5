"""Running a trained network: a few compiled programs of fixed shape, and a loop that carries on past a window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lmos.model.devices import in_full_precision, split_over_devices
from lmos.model.encoders import Posterior, Readings
from lmos.model.equivariance import mixture_defect
from lmos.model.levels import Course, Stops
from lmos.model.paper.network import Network
from lmos.model.paper.spec import PaperSpec
from lmos.model.paper.windows import Track, Window, stack, take

BATCH = 8


@dataclass(frozen=True)
class Leg:
    """One window of a series, and the offsets from its start, in steps, at which it is to answer."""

    track: Track
    start: float
    offsets: Float[np.ndarray, " query"]

    @cached_property
    def window(self) -> Window:
        return self.track.window(self.start)


def in_batches(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lift `function(network, top_k, *one)` to stacked host arrays of any length, with one compilation."""
    exact = in_full_precision(function)
    compiled = jax.jit(lambda network, top_k, many: jax.vmap(lambda one: exact(network, top_k, *one))(many))

    def run(network: Network, top_k: int, *many: Any) -> Any:
        count = len(jax.tree.leaves(many)[0])
        indices = np.minimum(np.arange(count + -count % BATCH), count - 1).reshape(-1, BATCH)
        parts = [compiled(network, top_k, split_over_devices(take(many, own))) for own in indices]
        return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)

    return run


@in_batches
def encode(network: Network, top_k: Array, readings: Readings) -> Posterior:
    return network.encoder(readings)


@in_batches
def cross(network: Network, top_k: Array, z: Array, course: Course, stops: Stops) -> tuple[Array, Array, list[Array]]:
    """The values at the stops, the state at the window's end, and each level's gate weights at its knots."""
    paths = network.roll(z, course, top_k)
    end = jnp.concatenate([path.states[-1] for path in paths])
    return network.decode(paths, stops), end, [path.mixtures.weights for path in paths]


@in_batches
def defects(network: Network, top_k: Array, z: Array, course: Course) -> list[Array]:
    """Each level's equivariance defect at its knots."""
    pairs = zip(network.levels, network.roll(z, course, top_k), strict=True)
    return [jax.vmap(mixture_defect, (0, None))(path.mixtures, level.size) for level, path in pairs]


def follow(
    network: Network, spec: PaperSpec, legs: Sequence[Leg], z: Float[np.ndarray, "leg latent"]
) -> list[Float[np.ndarray, "query channel"]]:
    """Each leg's values from its first state. Before its window the first state holds; after it, knots keep coming."""
    steps = spec.grid.steps
    offsets = [np.maximum(leg.offsets, 0.0) for leg in legs]
    laps = [np.maximum(np.ceil(own / steps) - 1, 0) for own in offsets]
    values = [np.empty((len(own), spec.layout.channels)) for own in offsets]
    for lap in range(int(np.concatenate(laps).max()) + 1):
        course = stack([leg.track.course(leg.start + lap * steps, lap) for leg in legs])
        due = [np.flatnonzero(own == lap) for own in laps]
        for first in range(0, max(1, *map(len, due)), spec.grid.rows):
            chosen = [own[first : first + spec.grid.rows] for own in due]
            stops = [
                leg.track.stops(leg.start + lap * steps, own[indices] - lap * steps)
                for leg, own, indices in zip(legs, offsets, chosen, strict=True)
            ]
            answers, end, _ = cross(network, spec.top_k, z, course, stack(stops))
            for own, indices, answer in zip(values, chosen, answers, strict=True):
                own[indices] = answer[: len(indices)]
        z = end
    return values
