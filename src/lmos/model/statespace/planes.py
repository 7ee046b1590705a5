"""Linear algebra on planes, each held as one complex number.

A vector of n complex numbers stands for 2n real ones. Turning and scaling a plane is then one multiplication, which
makes a covariance several times cheaper to advance than its real matrix is.
"""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Complex, Float

from lmos.model.statespace.programs import Array

Planes = Complex[Array, "*column plane"]


def dot(left: Planes, right: Planes) -> Float[Array, "*column"]:
    """The real inner product."""
    return (left.real * right.real + left.imag * right.imag).sum(-1)


def to_real(planes: Planes) -> Float[Array, "*column latent"]:
    return jnp.concatenate([planes.real, planes.imag], -1)


def to_planes(real: Any) -> Any:
    """The inverse of `to_real`, on the device or on the host."""
    half = real.shape[-1] // 2
    return real[..., :half] + 1j * real[..., half:]


class Matrix(eqx.Module):
    """A real matrix, as the map z -> direct z + mirrored conj(z)."""

    direct: Complex[Array, "plane plane"]
    mirrored: Complex[Array, "plane plane"]

    @staticmethod
    def from_real(real: Float[Array, "latent latent"]) -> "Matrix":
        of_real, of_imaginary = jnp.split(to_planes(real.T).T, 2, 1)
        return Matrix((of_real - 1j * of_imaginary) / 2, (of_real + 1j * of_imaginary) / 2)

    @staticmethod
    def diagonal(direct: Planes, mirrored: Planes | float = 0.0) -> "Matrix":
        eye = jnp.eye(len(direct), dtype=complex)
        return Matrix(eye * direct, eye * mirrored)

    @staticmethod
    def outer(left: Planes, right: Planes) -> "Matrix":
        """The map z -> left * dot(right, z)."""
        return Matrix(left[:, None] * (right.conj() / 2), left[:, None] * (right / 2))

    def to_real(self) -> Float[Array, "latent latent"]:
        return to_real(self(to_planes(jnp.eye(2 * len(self.direct))))).T

    def __call__(self, planes: Planes) -> Planes:
        if planes.ndim == 2 and len(planes) > 1:  # A fused loop would work the matrix out again for each vector.
            return planes @ self.direct.T + planes.conj() @ self.mirrored.T
        row = planes[..., None, :]
        return (self.direct * row + self.mirrored * row.conj()).sum(-1)

    def __add__(self, other: "Matrix") -> "Matrix":
        return Matrix(self.direct + other.direct, self.mirrored + other.mirrored)

    def __sub__(self, other: "Matrix") -> "Matrix":
        return Matrix(self.direct - other.direct, self.mirrored - other.mirrored)

    def __matmul__(self, other: "Matrix") -> "Matrix":
        # Sums of products fuse into one loop, where a batch of tiny matrix products is a library call each.
        direct, mirrored = self.direct[:, :, None], self.mirrored[:, :, None]
        return Matrix(
            (direct * other.direct + mirrored * other.mirrored.conj()).sum(1),
            (direct * other.mirrored + mirrored * other.direct.conj()).sum(1),
        )

    @property
    def T(self) -> "Matrix":
        return Matrix(self.direct.conj().T, self.mirrored.T)

    def around(self, inner: "Matrix") -> "Matrix":
        """self @ inner @ self.T"""
        return self @ inner @ self.T

    def variances(self) -> Float[Array, " plane"]:
        """Of a covariance: each plane's, summed over its two axes."""
        return 2 * (self.direct.real * jnp.eye(len(self.direct))).sum(-1)


class Spin(eqx.Module):
    """A `Matrix` that only turns and scales each plane."""

    factor: Planes

    def __call__(self, planes: Planes) -> Planes:
        return self.factor * planes

    @property
    def T(self) -> "Spin":
        return Spin(self.factor.conj())

    def around(self, inner: Matrix) -> Matrix:
        column = self.factor[:, None]
        return Matrix(column * self.factor.conj() * inner.direct, column * self.factor * inner.mirrored)
