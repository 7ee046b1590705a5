"""Autoformer (Wu, Xu, Wang and Long, 2021): auto-correlation for attention, and a trend taken out after each step."""

import math
from dataclasses import dataclass
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from scipy.ndimage import uniform_filter1d

from lmos.baselines.base import Task
from lmos.baselines.neural.forecasting import Halves, halve
from lmos.baselines.neural.layers import Convolution, Dense, FeedForward, LayerNorm, Projections, Tokens, with_positions
from lmos.baselines.neural.method import AbstractNeuralMethod
from lmos.baselines.neural.network import AbstractNetwork, Question
from lmos.training.descent import Recipe

RECIPE = Recipe(learning_rate=0.01, growth=0)
FACTOR = 3
LONGEST_WINDOW = 25


def decompose(x: Tokens, window: int) -> tuple[Tokens, Tokens]:
    """The seasonal part and the trend, which is a moving average with the ends repeated."""
    trend = jnp.asarray(uniform_filter1d(np.eye(len(x)), window, axis=0, mode="nearest")) @ x
    return x - trend, trend


def correlate(x: Tokens, y: Tokens) -> Tokens:
    """For each lag, the sum over t of x[t + lag] y[t], where t wraps around."""
    return jnp.fft.irfft(jnp.fft.rfft(x, axis=0) * jnp.fft.rfft(y, axis=0).conj(), len(x), axis=0)


def lag_weights(queries: Tokens, keys: Tokens) -> Float[Array, " time"]:
    """A softmax over the few lags at which queries and keys agree most, and zero at the others."""
    length = len(queries)
    best, lags = jax.lax.top_k(correlate(queries, keys).mean(axis=1), min(length, int(FACTOR * math.log(length))))
    return jnp.zeros(length).at[lags].set(jax.nn.softmax(best))


def auto_correlation(queries: Tokens, keys: Tokens, values: Tokens) -> Tokens:
    """The weighted sum of the values, rolled by each lag. Keys and values are padded to the queries' length."""
    keys, values = (jnp.pad(x[: len(queries)], ((0, max(0, len(queries) - len(x))), (0, 0))) for x in (keys, values))
    return correlate(values, lag_weights(queries, keys)[:, None])


class Layer(eqx.Module):
    """Auto-correlation and a feed-forward block. A decoder's also correlates with the encoder in between."""

    own: Projections
    cross: Projections | None
    feed_forward: FeedForward

    def __init__(self, width: int, *, decodes: bool, key: PRNGKeyArray) -> None:
        keys = jax.random.split(key, 3)
        self.own = Projections(width, key=keys[0])
        self.cross = Projections(width, key=keys[1]) if decodes else None
        self.feed_forward = FeedForward(width, 3 * width // 2, width, key=keys[2])

    def __call__(self, tokens: Tokens, window: int, memory: Tokens | None = None) -> tuple[Tokens, Tokens]:
        """What is seasonal after the last sublayer, and the sum of the trends that came out after each."""
        tokens, trends = decompose(tokens + self.own.output(auto_correlation(*self.own(tokens, tokens))), window)
        if self.cross is not None and memory is not None:
            tokens, trend = decompose(tokens + self.cross.output(auto_correlation(*self.cross(tokens, memory))), window)
            trends += trend
        tokens, trend = decompose(tokens + self.feed_forward(tokens), window)
        return tokens, trends + trend


def centred(tokens: Tokens) -> Tokens:
    """A norm's bias would give the seasonal part a level."""
    return tokens - tokens.mean(axis=0)


class AutoformerNetwork(AbstractNetwork):
    embeddings: tuple[Convolution, Convolution]
    encoder: tuple[Layer, Layer]
    decoder: Layer
    norms: tuple[LayerNorm, LayerNorm]
    seasonal_readout: Dense
    trend_readout: Convolution

    def __init__(self, channels: int, width: int, *, key: PRNGKeyArray) -> None:
        keys = jax.random.split(key, 7)
        self.embeddings = Convolution(2 * channels, width, key=keys[0]), Convolution(channels, width, key=keys[1])
        self.encoder = Layer(width, decodes=False, key=keys[2]), Layer(width, decodes=False, key=keys[3])
        self.decoder = Layer(width, decodes=True, key=keys[4])
        self.norms = LayerNorm(width), LayerNorm(width)
        self.seasonal_readout = Dense(width, channels, key=keys[5])
        self.trend_readout = Convolution(width, channels, key=keys[6])

    def prepare(self, question: Question) -> Halves:
        return halve(question)

    def __call__(self, shown: Halves) -> Float[Array, "time channel"]:
        horizon, window = len(shown.blank), min(LONGEST_WINDOW, max(3, len(shown.past) // 4 | 1))
        memory = with_positions(self.embeddings[0](shown.past))
        for layer in self.encoder:
            memory, _ = layer(memory, window)
        seasonal, _ = decompose(shown.filled, window)
        prompt = with_positions(self.embeddings[1](jnp.pad(seasonal[shown.tail :], ((0, horizon), (0, 0)))), shown.tail)
        tokens, trends = self.decoder(prompt, window, centred(self.norms[0](memory)))
        change = self.seasonal_readout(centred(self.norms[1](tokens))) + self.trend_readout(trends)
        # The trend starts from the past's own and then its mean. Only the mean lies under the horizon.
        return jnp.vstack([shown.filled, shown.filled.mean(axis=0) + change[-horizon:]])


@dataclass(frozen=True)
class Autoformer(AbstractNeuralMethod):
    tasks: ClassVar[tuple[Task, ...]] = ("forecast",)
    recipe: Recipe = RECIPE
    width: int = 32

    def build(self, channels: int, *, key: PRNGKeyArray) -> AutoformerNetwork:
        return AutoformerNetwork(channels, self.width, key=key)
