"""Informer (Zhou et al., 2021): sparse attention, an encoder that halves its length, and a forecast in one pass."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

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
from lmos.baselines.neural.network import AbstractNetwork, Question
from lmos.training.descent import Recipe

RECIPE = Recipe(learning_rate=0.005, growth=0)
HEADS = 4
FACTOR = 5

Heads = Float[Array, "head time part"]
Sample = Int[ArrayLike, "time sample"]
"""For each query, the rows of the keys that it is tried on."""


class Shown(NamedTuple):
    halves: Halves
    samples: list[Sample]
    """One for each layer."""


def draw_sample(length: int, rng: np.random.Generator) -> Int[np.ndarray, "time sample"]:
    return rng.integers(length, size=(length, np.clip(FACTOR * math.ceil(math.log(length)), 1, length)))


def full_attention(queries: Heads, keys: Heads, values: Heads, allowed: Bool[Array, "..."] | None = None) -> Heads:
    return jax.nn.softmax(queries @ keys.mT / queries.shape[2] ** 0.5, where=allowed) @ values


def sparse_attention(queries: Heads, keys: Heads, values: Heads, sample: Sample, *, causal: bool) -> Heads:
    """ProbSparse: only the queries with the most peaked sampled scores attend, as many as the sample is wide."""
    (length, count), heads = np.shape(sample), jnp.arange(len(queries))[:, None]
    sampled = jnp.sum(queries[:, :, None] * keys[:, sample], axis=3)
    _, chosen = jax.lax.top_k(sampled.max(axis=2) - sampled.sum(axis=2) / length, count)
    allowed = jnp.arange(length) <= chosen[..., None] if causal else None
    # The others get the running sum of the values if causal, or else their mean.
    lazy = (jnp.tri(length) if causal else jnp.full((length, length), 1 / length)) @ values
    return lazy.at[heads, chosen].set(full_attention(queries[heads, chosen], keys, values, allowed))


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

    def __call__(self, tokens: Tokens, sample: Sample, memory: Tokens | None = None) -> Tokens:
        def attend(mechanism: Callable[..., Heads], projections: Projections, sources: Tokens) -> Tokens:
            heads = mechanism(*(split_heads(part, HEADS) for part in projections(tokens, sources)))
            return tokens + projections.output(join_heads(heads))

        sparse = partial(sparse_attention, sample=sample, causal=self.cross is not None)
        tokens = self.norms[0](attend(sparse, self.own, tokens))
        if self.cross is not None and memory is not None:
            tokens = self.norms[1](attend(full_attention, self.cross, memory))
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

    def __init__(self, channels: int, width: int, *, key: PRNGKeyArray) -> None:
        keys = jax.random.split(key, 7)
        self.embeddings = Convolution(2 * channels, width, key=keys[0]), Convolution(2 * channels, width, key=keys[1])
        self.encoder = Layer(width, decodes=False, key=keys[2]), Layer(width, decodes=False, key=keys[3])
        self.distil = Distil(width, key=keys[4])
        self.decoder = Layer(width, decodes=True, key=keys[5])
        self.readout = Dense(width, channels, key=keys[6])

    def prepare(self, question: Question) -> Shown:
        """All the series get the same samples, so an answer does not depend on the series' place among them."""
        halves, times = halve(question), question.observed.shape[1]
        series, past, _ = halves.past.shape
        samples = (draw_sample(length, question.rng) for length in (past, (past + 1) // 2, times - past // 2))
        return Shown(halves, [np.tile(sample, (series, 1, 1)) for sample in samples])

    def __call__(self, shown: Shown) -> Float[Array, "time channel"]:
        halves, samples = shown
        memory = self.encoder[0](with_positions(self.embeddings[0](halves.past)), samples[0])
        memory = self.encoder[1](self.distil(memory), samples[1])
        prompt = self.embeddings[1](jnp.vstack([halves.past[halves.tail :], halves.blank]))
        future = self.decoder(with_positions(prompt, halves.tail), samples[2], memory)[-len(halves.blank) :]
        return jnp.vstack([halves.filled, self.readout(future)])


@dataclass(frozen=True)
class Informer(AbstractNeuralMethod):
    tasks: ClassVar[tuple[Task, ...]] = ("forecast",)
    recipe: Recipe = RECIPE
    width: int = 32

    def build(self, channels: int, *, key: PRNGKeyArray) -> InformerNetwork:
        return InformerNetwork(channels, self.width, key=key)
