"""One time scale of Algorithm 1: knots at which the gate and the experts are asked, and steps between them."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from lmos.model.discrete_flow import Mixture, clamp_norm, march
from lmos.model.experts import Experts
from lmos.model.gate import top_k_weights
from lmos.model.perceptron import Perceptron


class Course(NamedTuple):
    """What the outside world supplies at each step of a window."""

    context: Float[Array, "time context"]
    """The time and the inputs, as gates and experts see them if a knot falls on this step."""
    drive: Float[Array, "time input"]
    """The integral of the inputs over this step."""


class Stops(NamedTuple):
    """The moments at which a trajectory is wanted."""

    step: Int[Array, " query"]
    """The last grid point at or before each."""
    fraction: Float[Array, " query"] | None
    """How far past it. None promises that all are on the grid, which saves the partial steps."""
    drive: Float[Array, "query input"]
    """The integral of the inputs over that part of a step."""
    inputs: Float[Array, "query input"]


class Path(NamedTuple):
    """A level's trajectory over one window."""

    states: Float[Array, "time+1 latent"]
    mixtures: Mixture
    """Stacked over the subintervals."""


def share_out(latent_size: int, levels: int) -> list[int]:
    """Each level's part of the latent state: 15 over two levels is 8 and 7."""
    return [len(part) for part in np.array_split(np.arange(latent_size), levels)]


def knots(steps: int, subintervals: int) -> Int[np.ndarray, " knot+1"]:
    """The first step of each subinterval, and then the end (Eq. 9). Step i lies in floor(i L / steps)."""
    return -(-np.arange(subintervals + 1) * steps // subintervals)


class Level(eqx.Module):
    """A gated mixture of experts that moves its own part of the latent state, and is constant between its knots."""

    gate: Perceptron
    experts: Experts
    input_map: Float[Array, "input latent"]
    subintervals: int = eqx.field(static=True)
    clamp: bool = eqx.field(static=True)

    def __init__(
        self,
        experts: tuple[str, ...],
        subintervals: int,
        *,
        size: int,
        width: int,
        context: int,
        inputs: int,
        clamp: bool,
        key: PRNGKeyArray,
    ) -> None:
        gate_key, expert_key = jax.random.split(key)
        self.gate = Perceptron(size + context, width, len(experts), key=gate_key)
        self.experts = Experts(experts, size + context, width, size, key=expert_key)
        self.input_map = jnp.zeros((inputs, size))
        self.subintervals = subintervals
        self.clamp = clamp

    @property
    def size(self) -> int:
        return self.experts.size

    def mixture(self, z: Float[Array, " latent"], context: Float[Array, " context"], top_k: ArrayLike) -> Mixture:
        features = jnp.concatenate([z, context])
        return Mixture(top_k_weights(self.gate(features), top_k), self.experts(features))

    def roll(self, z: Float[Array, " latent"], course: Course, top_k: ArrayLike) -> Path:
        """Cross one window. The networks run once per subinterval, on the state reached at its knot."""
        steps = len(course.drive)
        edges = knots(steps, self.subintervals)
        lengths = np.diff(edges)
        # Subintervals may differ by a step. All march as far as the longest, and the surplus is dropped.
        offsets = np.arange(lengths.max())
        pushes = (course.drive @ self.input_map)[np.minimum(edges[:-1, None] + offsets, steps - 1)]

        @jax.checkpoint  # Recomputing these small arrays costs less than storing each for the gradient.
        def freeze(z: Array, context: Array) -> tuple[Mixture, Array]:
            mixture = self.mixture(z, context, top_k)
            return mixture, mixture.matrix(self.size)

        def cross(z: Array, subinterval: tuple[Array, Array, Array]) -> tuple[Array, Path]:
            context, own_pushes, length = subinterval
            mixture, matrix = freeze(z, context)
            states = march(matrix, z, own_pushes, clamp=self.clamp)
            return states[length], Path(states, mixture)

        subintervals = course.context[edges[:-1]], pushes, jnp.asarray(lengths)
        end, pieces = jax.lax.scan(cross, self._limit(z), subintervals)
        kept = [own[:length] for own, length in zip(pieces.states, lengths, strict=True)]
        return Path(jnp.concatenate([*kept, end[None]]), pieces.mixtures)

    def read(self, path: Path, stops: Stops) -> Float[Array, "query latent"]:
        """The state at each stop, by a partial step from the grid point before it."""
        z = path.states[stops.step]
        if stops.fraction is not None:
            subinterval = jnp.minimum(stops.step * self.subintervals // (len(path.states) - 1), self.subintervals - 1)
            mixtures = jax.tree.map(lambda leaf: leaf[subinterval], path.mixtures)
            z = jax.vmap(Mixture.act)(mixtures, z, stops.fraction)
        return jax.vmap(self._limit)(z + stops.drive @ self.input_map)

    def _limit(self, z: Float[Array, " latent"]) -> Float[Array, " latent"]:
        return clamp_norm(z) if self.clamp else z
