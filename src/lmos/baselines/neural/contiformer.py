"""ContiFormer (Chen et al., 2023): attention whose keys and values follow ODEs from their own times to the query's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from scipy.interpolate import CubicSpline

from lmos.baselines.neural.flows import slow_field, solve
from lmos.baselines.neural.layers import (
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
from lmos.baselines.neural.splines import fill_by_spline
from lmos.model.perceptron import Perceptron
from lmos.training.descent import Recipe

RECIPE = Recipe(learning_rate=0.01, growth=0, batch_size=8, stretch=200, patience=8)
HEADS = 4
MOST_KEYS = 32
"""Of more measured rows than this, an even selection serve as keys. All of them shape the tokens and the query."""
STEPS = 3
"""RK4 steps of unit length take a key or value as far as the series is long, both forwards and backwards."""

Paths = Float[Array, "key node part"]
"""Each key or value at the solver's nodes, which are centred on its own row."""
Lags = Int[Array, "time key"]
"""Each time less each key's row."""
Pairs = Float[Array, "time key"]


class Shown(NamedTuple):
    features: Float[Array, "time 2*channel"]
    rows: Int[Array, " key"]
    real: Bool[Array, " key"]
    """False for the rows that only pad the keys to a fixed number."""


def follow(field: Callable[[Array], Array], starts: Float[Array, "key width"]) -> Paths:
    """The field is autonomous, so one solve for each key serves every query time."""
    back, forth = (solve(field, starts, step, STEPS) for step in (-1.0, 1.0))
    return jnp.concatenate([back[:0:-1], forth]).swapaxes(0, 1)


def node_weights(lags: Lags) -> Float[Array, "time key node"]:
    """How to combine a path's nodes to get it at each time: a spline through them."""
    reach, nodes = len(lags) - 1, 2 * STEPS + 1
    spline = CubicSpline(np.linspace(-reach, reach, nodes), np.eye(nodes))
    return jnp.asarray(spline(np.arange(-reach, reach + 1)))[lags + reach]


def average(integrand: Pairs, lags: Lags) -> Pairs:
    """The average from each key's row to each time, as the mean of the two ends, like the authors' example."""
    return (integrand + jnp.sum(integrand, axis=0, where=lags == 0)) / 2


def scores(query: Float[Array, "time part"], keys: Paths, lags: Lags) -> Pairs:
    """The average of q(s)·k(s) / √d."""
    products = jnp.sum(jnp.einsum("tp,knp->tkn", query, keys) * node_weights(lags), axis=2)
    return average(products, lags) / query.shape[1] ** 0.5


def blend(weights: Pairs, values: Paths, lags: Lags) -> Float[Array, "time part"]:
    """The weighted sum of the values' averages."""
    averaged = jax.vmap(average, (2, None), 2)(node_weights(lags), lags)
    return jnp.einsum("tkn,knp->tp", weights[..., None] * averaged, values)


class ContiFormerNetwork(AbstractNetwork):
    """One layer, on tokens that are interpolated onto the whole grid."""

    embed: Dense
    projections: Projections
    key_field: Perceptron
    value_field: Perceptron
    feed_forward: FeedForward
    norms: tuple[LayerNorm, LayerNorm]
    readout: Dense

    def __init__(self, channels: int, width: int, *, key: PRNGKeyArray) -> None:
        keys = jax.random.split(key, 6)
        self.embed = Dense(2 * channels, width, key=keys[0])
        self.projections = Projections(width, key=keys[1])
        self.key_field, self.value_field = (slow_field(width, width, width, key=k) for k in keys[2:4])
        self.feed_forward = FeedForward(width, 4 * width, width, key=keys[4])
        self.norms = LayerNorm(width), LayerNorm(width)
        self.readout = Dense(width, channels, key=keys[5])

    def prepare(self, question: Question) -> Shown:
        measured = question.mask.any(axis=2)
        count, slots = measured.sum(axis=1, keepdims=True), np.arange(min(MOST_KEYS, measured.shape[1]))
        picks = slots * np.maximum(count - 1, slots[-1]) // slots[-1]
        rows = np.take_along_axis(np.argsort(~measured, axis=1, kind="stable"), picks, axis=1)
        features = np.dstack([fill_by_spline(question.observed), question.mask])
        return Shown(*map(jnp.asarray, (features, rows, slots < np.maximum(count, 1))))

    def __call__(self, shown: Shown) -> Float[Array, "time channel"]:
        tokens = with_positions(self.embed(shown.features))
        tokens += self.attend(self.norms[0](tokens), shown.rows, shown.real)
        return self.readout(tokens + self.feed_forward(self.norms[1](tokens)))

    def attend(self, tokens: Tokens, rows: Int[Array, " key"], real: Bool[Array, " key"]) -> Tokens:
        lags = jnp.arange(len(tokens))[:, None] - rows

        def head(query: Array, keys: Paths, values: Paths) -> Array:
            weights = jax.nn.softmax(scores(query, keys, lags), where=real)
            return blend(weights, values, lags)

        query, keys, values = self.projections(tokens, tokens[rows])
        parts = query, follow(self.key_field, keys), follow(self.value_field, values)
        return self.projections.output(join_heads(jax.vmap(head)(*(split_heads(part, HEADS) for part in parts))))


@dataclass(frozen=True)
class ContiFormer(AbstractNeuralMethod):
    recipe: Recipe = RECIPE
    width: int = 32

    def build(self, channels: int, *, key: PRNGKeyArray) -> ContiFormerNetwork:
        return ContiFormerNetwork(channels, self.width, key=key)
