"""Figure 1 of the paper: an encoder, the levels of Algorithm 1 side by side, and output layers."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from lmos.model.encoders import ENCODERS, AbstractEncoder
from lmos.model.levels import Course, Level, Path, Stops, share_out
from lmos.model.paper.spec import PaperSpec
from lmos.model.perceptron import Perceptron


class Network(eqx.Module):
    """Everything that gradient descent trains. It handles one window."""

    encoder: AbstractEncoder
    levels: tuple[Level, ...]
    decoder: Perceptron
    log_noise: Float[Array, " channel"]
    """The likelihood's standard deviation, which only the ELBO uses."""

    def __init__(self, spec: PaperSpec, *, key: PRNGKeyArray) -> None:
        channels, inputs, width = spec.layout.channels, spec.layout.inputs, spec.latent_size
        encoder_key, decoder_key, *keys = jax.random.split(key, 2 + len(spec.levels))
        self.encoder = ENCODERS[spec.encoder](channels, inputs, width, key=encoder_key)
        self.levels = tuple(
            Level(
                spec.experts,
                subintervals,
                size=size,
                width=width,
                context=spec.context,
                inputs=inputs,
                clamp=spec.clamp,
                key=level_key,
            )
            for subintervals, size, level_key in zip(spec.levels, share_out(width, len(keys)), keys, strict=True)
        )
        self.decoder = Perceptron(width + inputs, width, channels, key=decoder_key)
        self.log_noise = jnp.full(channels, -1.0, dtype=float)

    def roll(self, z: Float[Array, " latent"], course: Course, top_k: ArrayLike) -> tuple[Path, ...]:
        parts = jnp.split(z, np.cumsum([level.size for level in self.levels[:-1]], dtype=int))
        return tuple(level.roll(part, course, top_k) for level, part in zip(self.levels, parts, strict=True))

    def decode(self, paths: tuple[Path, ...], stops: Stops) -> Float[Array, "query channel"]:
        states = [level.read(path, stops) for level, path in zip(self.levels, paths, strict=True)]
        return jax.vmap(self.decoder)(jnp.concatenate([*states, stops.inputs], axis=1))
