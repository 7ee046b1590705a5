"""The paper's two objectives (Section 2.3). Each is summed over one window's targets."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from lmos.model.encoders import Posterior
from lmos.model.paper.network import Network
from lmos.model.paper.windows import Window


class Example(NamedTuple):
    """The encoder sees only the `shown` readings. The targets are all those under the window's own mask."""

    window: Window
    shown: Bool[ArrayLike, "time channel"]
    noise: Float[ArrayLike, " latent"]
    """A standard normal draw, for a loss that samples the posterior."""


Loss = Callable[[Network, Example, ArrayLike], Float[Array, ""]]


def encode(network: Network, example: Example) -> Posterior:
    return network.encoder(example.window.readings._replace(mask=jnp.asarray(example.shown)))


def misses(predicted: Float[Array, "... time channel"], window: Window) -> Float[Array, "... time channel"]:
    """Prediction less reading. Zero where nothing was measured, and where both lie under a detection limit."""
    errors = jnp.where(window.readings.mask, predicted - window.readings.values, 0.0)
    return jnp.where(window.below, jnp.maximum(errors, 0.0), errors)


def residuals(
    network: Network, window: Window, z: Float[Array, " latent"], top_k: ArrayLike
) -> Float[Array, "time channel"]:
    return misses(network.decode(network.roll(z, window.course, top_k), window.stops), window)


def squared_error(network: Network, example: Example, top_k: ArrayLike) -> Float[Array, ""]:
    return jnp.sum(residuals(network, example.window, encode(network, example).mean, top_k) ** 2)


def negative_elbo(network: Network, example: Example, top_k: ArrayLike) -> Float[Array, ""]:
    """Estimated from one sampled trajectory, with a Gaussian likelihood whose scale is learned for each channel."""
    posterior = encode(network, example)
    errors = residuals(network, example.window, posterior.sample(jnp.asarray(example.noise)), top_k)
    log_noise = network.log_noise[None, :]
    surprise = (errors * jnp.exp(-log_noise)) ** 2 / 2 + log_noise + jnp.log(2 * jnp.pi) / 2
    return jnp.sum(jnp.where(example.window.readings.mask, surprise, 0.0)) + posterior.divergence()


LOSSES: dict[str, Loss] = {"mse": squared_error, "elbo": negative_elbo}
