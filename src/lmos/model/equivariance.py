"""How far a frozen mixture is from the equivariance of Lemma 1."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lmos.model.discrete_flow import Mixture
from lmos.model.groups import TINY


def commutator(a: Float[Array, "n n"], b: Float[Array, "n n"]) -> Float[Array, ""]:
    """The Frobenius norm of AB - BA."""
    return jnp.linalg.norm(a @ b - b @ a)


def mixture_defect(mixture: Mixture, size: int) -> Float[Array, ""]:
    """|Mg - gM| / (|M - I| |g - I|) for the mixture M, averaged over its experts' elements g with the gate's weights.

    It is 0 when M commutes with every open expert, and at most sqrt(2). The division keeps small steps, which nearly
    commute whatever they are, from passing for equivariant.
    """
    identity = jnp.eye(size + 1)
    motion, moves = mixture.matrix(size) - identity, mixture.expert_matrices(size) - identity[None]
    scales = jnp.linalg.norm(motion) * jnp.linalg.norm(moves, axis=(1, 2)) + TINY
    return mixture.weights @ (jax.vmap(commutator, (None, 0))(motion, moves) / scales)
