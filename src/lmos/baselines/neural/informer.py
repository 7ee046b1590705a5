"""Informer (Zhou et al., 2021): sparse attention, an encoder that halves its length, and a forecast in one pass."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from lmos.baselines.base import Task
from lmos.baselines.neural.forecasting import Halves, halve
from lmos.baselines.neural.layers import (
    Convolution,
    Dense,
    FeedForward,
    LayerNorm,
    Projections,
    Tokens,
    join_heads,
    split_heads,
    with_positions,
)
from lmos.baselines.neural.method import AbstractNeuralMethod
from lmos.baselines.neural.network import AbstractNetwork, Example
from lmos.training.descent import Recipe

HEADS = 4
FACTOR = 5

Head = Float[Array, "time part"]


def full_attention(queries: Head, keys: Head, values: Head, allowed: Bool[Array, "query key"] | None = None) -> Head:
    return jax.nn.softmax(queries @ keys.T / queries.shape[1] ** 0.5, where=allowed) @ values


def sparse_attention(queries: Head, keys: Head, values: Head, *, causal: bool, key: PRNGKeyArray) -> Head:
    """ProbSparse: only the queries whose scores on a sample of keys are most peaked get attention."""
    length = len(queries)
    count = min(length, max(1, FACTOR * math.ceil(math.log(length))))
    sampled = jnp.einsum("tp,tsp->ts", queries, keys[jax.random.randint(key, (length, count), 0, length)])
    _, chosen = jax.lax.top_k(sampled.max(axis=1) - sampled.sum(axis=1) / length, count)
    allowed = jnp.arange(length) <= chosen[:, None] if causal else None
    lazy = jnp.cumsum(values, axis=0) if causal else jnp.broadcast_to(values.mean(axis=0), values.shape)
    return lazy.at[chosen].set(full_attention(queries[chosen], keys, values, allowed), unique_indices=True)


class Layer(eqx.Module):
    """Sparse self-attention and a feed-forward block. A decoder's is causal, and attends to the encoder in between."""

    own: Projections
    cross: Projections | None
    feed_forward: FeedForward
    norms: tuple[LayerNorm, ...]

    def __init__(self, width: int, *, decodes: bool, key: PRNGKeyArray) -> None:
        keys = jax.random.split(key, 3)
        self.own = Projections(width, key=keys[0])
        self.cross = Projections(width, key=keys[1]) if decodes else None
        self.feed_forward = FeedForward(width, 3 * width // 2, width, key=keys[2])
        self.norms = tuple(LayerNorm(width) for _ in range(2 + decodes))

    def __call__(self, tokens: Tokens, memory: Tokens | None = None, *, key: PRNGKeyArray) -> Tokens:
        def attend(mechanism: partial[Head], projections: Projections, tokens: Tokens, sources: Tokens) -> Tokens:
            heads = jax.vmap(mechanism)(*(split_heads(part, HEADS) for part in projections(tokens, sources)))
            return tokens + projections.output(join_heads(heads))

        sparse = partial(sparse_attention, causal=self.cross is not None, key=key)
        tokens = self.norms[0](attend(sparse, self.own, tokens, tokens))
        if self.cross is not None and memory is not None:
            tokens = self.norms[1](attend(partial(full_attention), self.cross, tokens, memory))
        return self.norms[-1](tokens + self.feed_forward(tokens))


class Distil(eqx.Module):
    """Halves the length between two encoder layers."""

    convolution: Convolution
    norm: LayerNorm

    def __init__(self, width: int, *, key: PRNGKeyArray) -> None:
        self.convolution, self.norm = Convolution(width, width, key=key), LayerNorm(width)

    def __call__(self, tokens: Tokens) -> Tokens:
        padded = jnp.pad(jax.nn.elu(self.norm(self.convolution(tokens))), ((1, 1), (0, 0)), constant_values=-jnp.inf)
        return jnp.maximum(jnp.maximum(padded[:-2:2], padded[1:-1:2]), padded[2::2])


class InformerNetwork(AbstractNetwork):
    embeddings: tuple[Convolution, Convolution]
    encoder: tuple[Layer, Layer]
    distil: Distil
    decoder: Layer
    readout: Dense

    prepare = staticmethod(halve)

    def __init__(self, channels: int, width: int, *, key: PRNGKeyArray) -> None:
        keys = jax.random.split(key, 7)
        self.embeddings = Convolution(2 * channels, width, key=keys[0]), Convolution(2 * channels, width, key=keys[1])
        self.encoder = Layer(width, decodes=False, key=keys[2]), Layer(width, decodes=False, key=keys[3])
        self.distil = Distil(width, key=keys[4])
        self.decoder = Layer(width, decodes=True, key=keys[5])
        self.readout = Dense(width, channels, key=keys[6])

    def __call__(self, shown: Halves) -> Float[Array, "time channel"]:
        """One fixed sample of keys, so that an answer can be repeated."""
        return self.forecast(shown, key=jax.random.key(0))

    def loss(self, example: Example, epoch: ArrayLike, *, key: PRNGKeyArray) -> Float[Array, ""]:
        return example.squared_error(self.forecast(example.shown, key=key))

    def forecast(self, shown: Halves, *, key: PRNGKeyArray) -> Float[Array, "time channel"]:
        keys = jax.random.split(key, 3)
        memory = self.encoder[0](with_positions(self.embeddings[0](shown.past)), key=keys[0])
        memory = self.encoder[1](self.distil(memory), key=keys[1])
        prompt = with_positions(self.embeddings[1](jnp.vstack([shown.past[shown.tail :], shown.blank])), shown.tail)
        future = self.decoder(prompt, memory, key=keys[2])[-len(shown.blank) :]
        return jnp.vstack([shown.filled, self.readout(future)])


@dataclass(frozen=True)
class Informer(AbstractNeuralMethod):
    tasks: ClassVar[tuple[Task, ...]] = ("forecast",)
    recipe: Recipe = Recipe(learning_rate=0.005, growth=0)
    width: int = 32

    def build(self, channels: int, *, key: PRNGKeyArray) -> InformerNetwork:
        return InformerNetwork(channels, self.width, key=key)
