"""Encoders: from a window's scattered readings to a distribution over its first latent state (Eq. 4)."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from equinox.internal import unvmap_any
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from lmos.model.perceptron import Perceptron

MESH = 8
"""The ODE-RNN's solver also stops at this many even points of the window, which bounds its step."""
BLOCK = 8
"""The ODE-RNN skips unmeasured rows this many at a time."""
HARMONICS = 16


class Readings(NamedTuple):
    """A window's rows, in time order. Whatever a cell outside the mask holds is ignored."""

    times: Float[Array, " time"]
    """From 0 at the window's start to 1 at its end."""
    values: Float[Array, "time channel"]
    mask: Bool[Array, "time channel"]
    inputs: Float[Array, "time input"]

    @property
    def measured(self) -> Bool[Array, " time"]:
        return self.mask.any(axis=1)

    @property
    def features(self) -> Float[Array, "time feature"]:
        inputs = jnp.where(self.measured[:, None], self.inputs, 0.0)
        return jnp.concatenate([jnp.where(self.mask, self.values, 0.0), self.mask.astype(inputs.dtype), inputs], axis=1)


class Posterior(NamedTuple):
    """A Gaussian with independent coordinates."""

    mean: Float[Array, " latent"]
    scale: Float[Array, " latent"]

    @classmethod
    def from_outputs(cls, outputs: Float[Array, " 2*latent"]) -> "Posterior":
        mean, raw_scale = jnp.split(outputs, 2)
        return cls(mean, jax.nn.softplus(raw_scale - 3) + 1e-4)

    def sample(self, noise: Float[Array, " latent"]) -> Float[Array, " latent"]:
        """The draw that corresponds to this standard normal one."""
        return self.mean + self.scale * noise

    def divergence(self) -> Float[Array, ""]:
        """The Kullback-Leibler divergence from the standard normal prior."""
        return jnp.sum((self.mean**2 + self.scale**2 - 1) / 2 - jnp.log(self.scale))


class AbstractEncoder(eqx.Module):
    """Constructed as `Encoder(channels, inputs, latent_size, key=key)`."""

    @abstractmethod
    def __call__(self, readings: Readings) -> Posterior: ...


def runge_kutta(field: Callable[[Array], Array], state: Array, duration: Array) -> Array:
    """One classical fourth-order step."""
    k1 = field(state)
    k2 = field(state + duration / 2 * k1)
    k3 = field(state + duration / 2 * k2)
    k4 = field(state + duration * k3)
    return state + duration / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


class OdeRnn(AbstractEncoder):
    """Runs backwards from the last reading to the window's start: an ODE between readings, a GRU update at each."""

    field: Perceptron
    update: Perceptron
    reset: Perceptron
    proposal: Perceptron
    head: Perceptron

    def __init__(self, channels: int, inputs: int, latent_size: int, *, key: PRNGKeyArray) -> None:
        keys, size, features = jax.random.split(key, 5), latent_size, 2 * channels + inputs
        self.field = Perceptron(size, size, size, key=keys[0])
        self.update, self.reset, self.proposal = (Perceptron(size + features, size, size, key=k) for k in keys[1:4])
        self.head = Perceptron(size, size, 2 * size, key=keys[4])

    def __call__(self, readings: Readings) -> Posterior:
        def visit(state: Array, row: tuple[Array, Array, Array]) -> tuple[Array, None]:
            gap, features, measured = row
            state = runge_kutta(self.field, state, MESH * gap)
            return jnp.where(measured, self.absorb(state, features), state), None

        @jax.checkpoint
        def visit_block(state: Array, rows: tuple[Array, Array, Array]) -> tuple[Array, None]:
            gaps, _, measured = rows
            # One answer for a whole batch keeps this a real branch under vmap, so the cost follows the readings.
            needed = unvmap_any(jnp.any(measured | (gaps > 0)))
            return jax.lax.cond(needed, lambda: jax.lax.scan(visit, state, rows)[0], lambda: state), None

        blocks = jax.tree.map(lambda rows: rows.reshape(-1, BLOCK, *rows.shape[1:]), _backwards(readings))
        state, _ = jax.lax.scan(visit_block, jnp.zeros_like(self.field.biases[-1]), blocks)
        return Posterior.from_outputs(self.head(state))

    def absorb(self, state: Float[Array, " latent"], features: Float[Array, " feature"]) -> Float[Array, " latent"]:
        both = jnp.concatenate([state, features])
        update, reset = jax.nn.sigmoid(self.update(both)), jax.nn.sigmoid(self.reset(both))
        return update * state + (1 - update) * self.proposal(jnp.concatenate([reset * state, features]))


def _backwards(readings: Readings) -> tuple[Array, Array, Array]:
    """The measured rows and the mesh, latest first, as (gap, features, measured). Rows that do nothing come last."""
    extra = MESH + -(len(readings.times) + MESH) % BLOCK
    last = jnp.max(jnp.where(readings.measured, readings.times, 0.0))
    mesh = jnp.arange(extra, dtype=last.dtype) / MESH
    times = jnp.concatenate([jnp.where(readings.measured, readings.times, -1.0), jnp.where(mesh < last, mesh, -1.0)])
    order = jnp.argsort(-times)
    times = jnp.maximum(times[order], 0.0)
    features = jnp.pad(readings.features, ((0, extra), (0, 0)))
    return -jnp.diff(times, prepend=times[:1]), features[order], jnp.pad(readings.measured, (0, extra))[order]


class ParallelEncoder(AbstractEncoder):
    """Embeds every row at once, and averages the embeddings against sinusoids of the time, of learned frequency."""

    embed: Perceptron
    cycles: Float[Array, " harmonic"]
    head: Perceptron

    def __init__(self, channels: int, inputs: int, latent_size: int, *, key: PRNGKeyArray) -> None:
        embed_key, head_key = jax.random.split(key)
        self.embed = Perceptron(2 * channels + inputs, latent_size, latent_size, key=embed_key)
        self.cycles = jnp.arange(HARMONICS) * 0.5
        self.head = Perceptron(2 * HARMONICS * latent_size, 4 * latent_size, 2 * latent_size, key=head_key)

    def __call__(self, readings: Readings) -> Posterior:
        phase = 2 * jnp.pi * jnp.outer(jnp.where(readings.measured, readings.times, 0.0), self.cycles)
        weights = readings.measured.astype(phase.dtype)
        waves = jnp.concatenate([jnp.cos(phase), jnp.sin(phase)], axis=1) * weights[:, None]
        pooled = waves.T @ jax.vmap(self.embed)(readings.features) / jnp.maximum(weights.sum(), 1.0)
        return Posterior.from_outputs(self.head(pooled.ravel()))


ENCODERS: dict[str, Callable[..., AbstractEncoder]] = {"ode-rnn": OdeRnn, "parallel": ParallelEncoder}
