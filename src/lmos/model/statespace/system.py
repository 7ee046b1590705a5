"""A Latent MoS as a stochastic system: where it starts, how it flows, and what is read from it."""

from types import ModuleType
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Complex, Float

from lmos.model.statespace.flow import Flow, Leg
from lmos.model.statespace.planes import Matrix, Planes, Spin, dot, to_planes
from lmos.model.statespace.programs import Array
from lmos.model.statespace.spec import Shape

START_RANK = 6
UNITS = 6


class Guess(NamedTuple):
    """An encoder's, of where the gated planes start."""

    state: Complex[np.ndarray, "*series gated"]
    variance: Float[np.ndarray, "*series"]
    """Along each axis."""


class Belief(NamedTuple):
    """A Gaussian over the state. Each column of `mean` follows its own data, under the one covariance."""

    mean: Planes
    covariance: Matrix

    def near(self, guess: Guess) -> "Belief":
        """With the first planes placed about an encoder's guess. From a wide prior, a filter can lock on wrongly."""
        guessed = jnp.arange(self.mean.shape[-1]) < len(guess.state)
        mean = jnp.where(guessed, jnp.pad(guess.state, (0, len(guessed) - len(guess.state))), self.mean)
        kept = Spin((~guessed).astype(complex)).around(self.covariance)
        return Belief(mean, kept + Matrix.diagonal(guess.variance * guessed))


class Start(eqx.Module):
    """The prior over a series' first state."""

    mean: Float[Array, " latent"]
    by_input: Float[Array, "latent input"]
    log_spread: Float[Array, " latent"]
    factors: Float[Array, "latent rank"]

    def __init__(self, shape: Shape) -> None:
        latent = 2 * shape.planes
        self.mean = self.log_spread = np.zeros(latent)
        self.by_input = np.zeros((latent, shape.inputs))
        self.factors = np.zeros((latent, min(latent, START_RANK)))

    def __call__(self, inputs: Float[Array, " input"], doubt: Float[Array, ""]) -> Belief:
        return Belief(to_planes(self.mean + self.by_input @ inputs)[None], Matrix.from_real(self.covariance(doubt)))

    def covariance(self, doubt: Float[Array, ""], xp: ModuleType = jnp) -> Float[Array, "latent latent"]:
        """`doubt` widens it, for a state that is not where the training series began."""
        return self.factors @ self.factors.T + xp.diag(xp.exp(2 * self.log_spread) + doubt)


class Sensor(NamedTuple):
    """How a channel reads the state at one time: offset + dot(row, state) + a bend, and noise."""

    offset: Float[Array, ""]
    row: Planes
    unit_rows: Complex[Array, "unit plane"]
    unit_offsets: Float[Array, " unit"]
    unit_weights: Float[Array, " unit"]
    noise: Float[Array, ""]
    curvature: Float[Array, ""]

    def bend(self, state: Planes) -> tuple[Float[Array, ""], Planes]:
        """What the saturating units add to the reading, and its gradient."""
        drive = dot(self.unit_rows, state) + self.unit_offsets
        damper = jax.lax.rsqrt(1 + drive**2)
        slopes = self.unit_weights * damper**3
        return (self.unit_weights * drive * damper).sum(), (slopes[:, None] * self.unit_rows).sum(0)


class Decoder(eqx.Module):
    offset: Float[Array, " channel"]
    rows: Float[Array, "channel latent"]
    unit_rows: Float[Array, "unit latent"]
    unit_offsets: Float[Array, " unit"]
    unit_weights: Float[Array, "channel unit"]
    by_input: Float[Array, "channel input"]
    log_noise: Float[Array, " channel"]
    least_noise: Float[Array, " channel"]
    log_curvature: Float[Array, " channel"]
    """Of the variance that linearising the decoder leaves out, per squared variance of the gated state."""
    mean_curve: Float[Array, "channel wave"]
    gain_curve: Float[Array, "channel slow_wave"]

    def __init__(self, shape: Shape) -> None:
        self.offset = self.log_noise = self.least_noise = self.log_curvature = np.zeros(shape.channels)
        self.rows = np.zeros((shape.channels, 2 * shape.planes))
        units = UNITS if shape.gated else 0
        self.unit_rows = np.zeros((units, 2 * shape.planes))
        self.unit_offsets = np.zeros(units)
        self.unit_weights = np.zeros((shape.channels, units))
        self.by_input = np.zeros((shape.channels, shape.inputs))
        self.mean_curve = np.zeros((shape.channels, shape.waves))
        self.gain_curve = np.zeros((shape.channels, shape.slow_waves))

    def __call__(
        self, channel: Float[Array, " channel"], inputs: Float[Array, " input"], waves: Float[Array, " wave"]
    ) -> Sensor:
        """The sensor of one channel, given one-hot."""
        slow = waves[: self.gain_curve.shape[1]]
        gain = jnp.exp(channel @ (self.gain_curve @ slow))
        noise = channel @ jnp.exp(self.log_noise) * gain**2
        return Sensor(
            offset=channel @ (self.offset + self.mean_curve @ waves + gain * (self.by_input @ inputs)),
            row=gain * to_planes(channel @ self.rows),
            unit_rows=to_planes(self.unit_rows),
            unit_offsets=self.unit_offsets,
            unit_weights=gain * (channel @ self.unit_weights),
            noise=noise + channel @ self.least_noise,
            curvature=channel @ jnp.exp(self.log_curvature),
        )


class System(eqx.Module):
    """All weights are zero until training sets them."""

    start: Start
    flow: Flow
    decoder: Decoder
    volatility_curve: Float[Array, " slow_wave"]
    log_curvature: Float[Array, " plane"]
    """As the decoder's, for the flow and per unit of time."""
    shape: Shape = eqx.field(static=True)

    def __init__(self, shape: Shape) -> None:
        self.start, self.flow, self.decoder = Start(shape), Flow(shape), Decoder(shape)
        self.volatility_curve = np.zeros(shape.slow_waves)
        self.log_curvature = np.zeros(shape.gated)
        self.shape = shape

    def leg(self, step: Any) -> Leg:
        """Of a step with `elapsed`, `knotted`, `held` and `waves`."""
        volatility = jnp.exp(2 * self.volatility_curve @ step.waves[: self.shape.slow_waves])
        return self.flow.leg(step.elapsed, step.held, step.waves, step.knotted, volatility)
