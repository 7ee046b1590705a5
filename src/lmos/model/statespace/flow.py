"""How the latent state moves from one knot to the next.

With plane j as a complex number, and the rates frozen between knots,

    dz_j = ((a_j + i w_j) z_j + v_j + B_j u) dt + noise,

which has a closed form at any time. The experts set (w, a, v) of the gated planes from the state that is expected
halfway to the next knot. The other planes keep their rates for good.
"""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Complex, Float

from lmos.model.statespace.mixture import Features, Mixture, context
from lmos.model.statespace.planes import Matrix, Planes, Spin, to_planes, to_real
from lmos.model.statespace.programs import Array
from lmos.model.statespace.spec import Shape


class Generator(NamedTuple):
    """An element of the planes' Lie algebra: dz/dt = rate * z + velocity."""

    rate: Complex[Array, " plane"]
    velocity: Complex[Array, " plane"]

    def move(self, state: Planes, elapsed: Float[Array, ""]) -> Planes:
        factor = jnp.exp(self.rate * elapsed)
        return factor * state + integral(self.rate, factor, elapsed) * self.velocity


class Leg(NamedTuple):
    """What is known of a stretch of time whatever the state: the linear limit's motion and noise."""

    elapsed: Float[Array, ""]
    knotted: Float[Array, ""]
    """0 on a jump over a gap too long for knots, which follows the linear limit. Else 1."""
    context: Float[Array, " context"]
    limit: Generator
    factor: Planes
    shift: Planes
    noise: Planes
    skewed_noise: Planes
    """The diagonals of the two parts of the noise's covariance, without the shocks."""
    volatility: Float[Array, ""]

    def covariance(self, stirred: Matrix | None, more: Planes | float = 0.0) -> Matrix:
        """That the state gains over the leg, with `more` on each axis."""
        own = Matrix.diagonal(self.noise + more, self.skewed_noise)
        if stirred is None:
            return own
        return own + jax.tree.map(lambda part: self.volatility * part, stirred - Spin(self.factor).around(stirred))

    def noise_on(self, planes: Planes, stirred: Matrix | None) -> Planes:
        """That covariance times some vectors."""
        if stirred is None:
            return self.noise * planes + self.skewed_noise * planes.conj()
        return self.covariance(stirred)(planes)


def integral(rate: Array, factor: Array, elapsed: Float[Array, ""]) -> Array:
    """Of exp(rate * s) over the elapsed time, given factor = exp(rate * elapsed). Smooth through a rate of zero."""
    exponent = rate * elapsed
    small = exponent.real**2 + exponent.imag**2 < 1e-8
    divisor = jnp.where(small, 1, rate)
    exact = (factor - 1) * divisor.conj() / (divisor.real**2 + divisor.imag**2)
    return jnp.where(small, elapsed * (1 + exponent * (1 / 2 + exponent / 6)), exact)


class Flow(eqx.Module):
    frequency: Float[Array, " plane"]
    """In radians per unit of time."""
    log_decay: Float[Array, " plane"]
    log_noise: Float[Array, " plane"]
    """Of the variance that a plane gains per unit of time."""
    skew: Float[Array, " plane"]
    """Puts the noise on one axis of the plane. The other axis then moves smoothly."""
    drive: Float[Array, "latent input"]
    shocks: Float[Array, "latent shock"] | None
    """As `drive`, for white noise."""
    features: Features
    mixture: Mixture

    def __init__(self, shape: Shape) -> None:
        self.frequency = self.log_decay = self.log_noise = self.skew = np.zeros(shape.planes)
        self.drive = np.zeros((2 * shape.planes, shape.inputs))
        self.shocks = np.zeros((2 * shape.planes, shape.shocks)) if shape.shocks else None
        self.features = Features(shape)
        self.mixture = Mixture(shape)

    @property
    def gated(self) -> int:
        return self.mixture.shape.gated

    @property
    def base(self) -> Complex[Array, " plane"]:
        """The rates of the linear limit."""
        return -jnp.exp(self.log_decay) + 1j * self.frequency

    def linear_limit(self, inputs: Float[Array, " input"]) -> Generator:
        return Generator(self.base, to_planes(self.drive @ inputs))

    def generator(self, state: Planes, inputs: Float[Array, " input"], waves: Float[Array, " wave"]) -> Generator:
        """The experts' mixture at one state."""
        limit = self.linear_limit(inputs)
        if not self.gated:
            return limit
        return self._joined(limit, self._departure(to_real(state[: self.gated]), context(inputs, waves)))

    def _departure(self, gated: Float[Array, " latent"], context: Float[Array, " context"]) -> Generator:
        """Of the gated planes, from their linear limit."""
        return Generator(*self.mixture(self.features(gated, context), self.base[: self.gated]))

    def _joined(self, limit: Generator, departure: Generator) -> Generator:
        return jax.tree.map(lambda whole, part: whole + jnp.pad(part, (0, len(whole) - len(part))), limit, departure)

    def leg(
        self,
        elapsed: Float[Array, ""],
        inputs: Float[Array, " input"],
        waves: Float[Array, " wave"],
        knotted: Float[Array, ""],
        volatility: Float[Array, ""],
    ) -> Leg:
        limit, power = self.linear_limit(inputs), volatility * jnp.exp(self.log_noise) / 2
        factor = jnp.exp(limit.rate * elapsed)
        area = integral(limit.rate, factor, elapsed)
        direct = power * jnp.expm1(2 * limit.rate.real * elapsed) / (2 * limit.rate.real)
        mirrored = power * jnp.tanh(self.skew) * area * (factor + 1) / 2
        shift = area * limit.velocity
        return Leg(elapsed, knotted, context(inputs, waves), limit, factor, shift, direct, mirrored, volatility)

    def stirred(self) -> Matrix | None:
        """The covariance at which the shocks alone would hold the linear limit."""
        if self.shocks is None:
            return None
        pushes, rate = to_planes(self.shocks.T), self.base[:, None]
        direct, mirrored = pushes.T @ pushes.conj() / (rate + rate.T.conj()), pushes.T @ pushes / (rate + rate.T)
        return Matrix(-direct / 2, -mirrored / 2)

    def advance(self, state: Planes, leg: Leg) -> tuple[Planes, Matrix | Spin]:
        """The state at the end of the leg, and how it responds to a change in `state`."""
        if not self.gated:
            return leg.factor * state + leg.shift, Spin(leg.factor)
        elapsed, knotted, seen, limit, *_ = leg
        count, gated_time = self.gated, knotted * elapsed

        # The halfway state only picks the rates, so the trapezoid rule is close enough for it.
        first = self._departure(to_real(state[:count]), seen)
        rate, velocity = limit.rate[:count] + first.rate, limit.velocity[:count] + first.velocity
        divisor = 2 - rate * gated_time / 2
        speed = (rate * state[:count] + velocity) * divisor.conj() / (divisor.real**2 + divisor.imag**2 + 1e-9)
        halfway = state[:count] + gated_time * speed

        def extra_speed(at: Float[Array, " latent"]) -> tuple[Float[Array, " latent"], Generator]:
            departure = self._departure(at, seen)
            return to_real(departure.rate * halfway + departure.velocity), departure

        feedback, departure = jax.jacfwd(extra_speed, has_aux=True)(to_real(halfway))
        rate, velocity = self._joined(limit, jax.tree.map(lambda part: knotted * part, departure))

        # The response is split in three: half the frozen motion, the feedback through the rates, the other half.
        feedback = gated_time * feedback
        feedback = feedback + (feedback[:, :, None] * feedback).sum(1) / 2
        padded = jax.tree.map(lambda part: jnp.pad(part, (0, len(state) - count)), Matrix.from_real(feedback))
        half = jnp.exp(rate * elapsed / 2)
        direct = padded.direct + jnp.eye(len(state))
        response = Matrix(half[:, None] * direct * half, half[:, None] * padded.mirrored * half.conj())
        return half**2 * state + integral(rate, half**2, elapsed) * velocity, response
