"""The Lie groups that experts draw from (Section 3.2), with the per-step bounds of Appendix D."""

import math
from abc import abstractmethod
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

MAX_ANGLE = 0.6
MAX_RATIO = 1.5
MAX_SPEED = 0.001
TINY = 1e-12
"""Added under square roots, so that gradients are finite at zero."""


class AbstractAction(eqx.Module):
    """An affine map of the latent space, which can also be applied in part."""

    @abstractmethod
    def act(self, z: Float[Array, " latent"], fraction: ArrayLike = 1.0) -> Float[Array, " latent"]:
        """Move `z` by a fraction of one step. A fraction of 0 leaves it where it is."""

    def matrix(self, size: int, fraction: ArrayLike = 1.0) -> Float[Array, "latent+1 latent+1"]:
        """The same map in homogeneous coordinates (Eq. 7)."""
        images = jax.vmap(lambda z: self.act(z, fraction))(jnp.eye(size + 1, size))
        columns = jnp.concatenate([images[:size] - images[size:], images[size:]]).T
        return jnp.concatenate([columns, jnp.eye(1, size + 1, size)])


class AbstractElement(AbstractAction):
    """An element of a group that an expert can learn. `act` follows its one-parameter subgroup."""

    @staticmethod
    @abstractmethod
    def freedom(size: int) -> int:
        """How many numbers pick an element, in a latent space of this size."""

    @classmethod
    @abstractmethod
    def bounded(cls, raw: Float[Array, " freedom"]) -> Self:
        """The element that a network's unconstrained outputs stand for."""

    @classmethod
    def start(cls, size: int, *, key: PRNGKeyArray) -> Float[Array, " freedom"]:
        """The outputs that training starts from."""
        return jnp.zeros(cls.freedom(size))


class Rotation(AbstractElement):
    """I + P (R_theta - I) P^T: a turn in one plane that leaves the other directions alone (Corollary 1)."""

    plane: Float[Array, "2 latent"]
    """Orthonormal rows."""
    angle: Float[Array, ""]

    @staticmethod
    def freedom(size: int) -> int:
        return 2 * size + 1

    @classmethod
    def bounded(cls, raw: Float[Array, " freedom"]) -> Self:
        # Gram-Schmidt, because QR picks signs discontinuously and a flipped column reverses the turn.
        first, second = raw[1:].reshape(2, -1)
        first = first / norm(first)
        second = second - jnp.sum(first * second) * first
        return cls(jnp.stack([first, second / norm(second)]), MAX_ANGLE * jnp.tanh(raw[0]))

    @classmethod
    def start(cls, size: int, *, key: PRNGKeyArray) -> Float[Array, " freedom"]:
        # At a zero angle the plane gets no gradient.
        return jnp.concatenate([jnp.full(1, 0.3), jax.random.normal(key, (2 * size,)) / math.sqrt(size)])

    def act(self, z: Float[Array, " latent"], fraction: ArrayLike = 1.0) -> Float[Array, " latent"]:
        first, second = self.plane
        x, y = jnp.sum(first * z), jnp.sum(second * z)
        cos, sin = jnp.cos(fraction * self.angle), jnp.sin(fraction * self.angle)
        return z + ((cos - 1) * x - sin * y) * first + (sin * x + (cos - 1) * y) * second


class Scaling(AbstractElement):
    """diag(gamma) (Corollary 2). Each ratio is positive, so the map is invertible and has a real logarithm."""

    log_ratio: Float[Array, " latent"]

    @staticmethod
    def freedom(size: int) -> int:
        return size

    @classmethod
    def bounded(cls, raw: Float[Array, " freedom"]) -> Self:
        return cls(math.log(MAX_RATIO) * jnp.tanh(raw))

    def act(self, z: Float[Array, " latent"], fraction: ArrayLike = 1.0) -> Float[Array, " latent"]:
        return jnp.exp(fraction * self.log_ratio) * z


class Translation(AbstractElement):
    """z + v (Corollary 2)."""

    velocity: Float[Array, " latent"]

    @staticmethod
    def freedom(size: int) -> int:
        return size

    @classmethod
    def bounded(cls, raw: Float[Array, " freedom"]) -> Self:
        # The bound is on the norm, which a tanh on each coordinate would exceed.
        length = norm(raw)
        return cls(MAX_SPEED * jnp.tanh(length) / length * raw)

    def act(self, z: Float[Array, " latent"], fraction: ArrayLike = 1.0) -> Float[Array, " latent"]:
        return z + fraction * self.velocity


def norm(vector: Float[Array, " latent"]) -> Float[Array, ""]:
    return jnp.sqrt(jnp.sum(vector**2) + TINY)
