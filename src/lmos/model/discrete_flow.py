"""The paper's flow between two knots: a convex mixture of group elements, stepped on a grid."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from lmos.model.groups import AbstractAction, AbstractElement, norm

MIN_NORM, MAX_NORM = 0.5, 1.5


class Stage(eqx.Module):
    """Elements of one group, stacked: one factor of each of these experts."""

    elements: AbstractElement
    experts: tuple[int, ...] = eqx.field(static=True)


class Mixture(AbstractAction):
    """The sum of h[k] pi_k (Eq. 8 and 10). It is affine, but in general not a group element.

    Each pi_k is the product of the stages that name expert k, with the first stage acting first. A partial step takes
    that part of each factor.
    """

    weights: Float[Array, " expert"]
    stages: tuple[Stage, ...]

    def act(self, z: Float[Array, " latent"], fraction: ArrayLike = 1.0) -> Float[Array, " latent"]:
        moved = jnp.tile(z, (len(self.weights), 1))
        for stage in self.stages:
            experts = np.array(stage.experts)
            after = jax.vmap(lambda element, own: element.act(own, fraction))(stage.elements, moved[experts])
            moved = moved.at[experts].set(after, unique_indices=True)
        return z + jnp.sum(self.weights[:, None] * (moved - z[None, :]), axis=0)

    def expert_matrices(self, size: int) -> Float[Array, "expert latent+1 latent+1"]:
        return jax.vmap(lambda alone: Mixture(alone, self.stages).matrix(size))(jnp.eye(len(self.weights)))


def clamp_norm(z: Float[Array, " latent"]) -> Float[Array, " latent"]:
    """Rescale `z` into the shell of Appendix D. Inside it, nothing changes."""
    length = norm(z)
    return z * (jnp.clip(length, MIN_NORM, MAX_NORM) / length)


def march(
    matrix: Float[Array, "latent+1 latent+1"],
    z: Float[Array, " latent"],
    pushes: Float[Array, "time latent"],
    *,
    clamp: bool,
) -> Float[Array, "time+1 latent"]:
    """`z` and the states after it: each step applies the matrix, adds that step's push, and clamps."""
    linear, shift = matrix[:-1, :-1], matrix[:-1, -1]

    def step(z: Array, push: Array) -> tuple[Array, Array]:
        z = jnp.sum(linear * z[None, :], axis=1) + push
        z = clamp_norm(z) if clamp else z
        return z, z

    return jnp.concatenate([z[None], jax.lax.scan(step, z, pushes + shift[None, :])[1]])
