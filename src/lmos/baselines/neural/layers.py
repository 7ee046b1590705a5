"""Layers that act on the last axis, and so on every row of a sequence at once."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

Tokens = Float[Array, "time width"]


class Dense(eqx.Module):
    weight: Float[Array, "inputs outputs"]
    bias: Float[Array, " outputs"]

    def __init__(self, inputs: int, outputs: int, *, key: PRNGKeyArray) -> None:
        self.weight = jax.random.uniform(key, (inputs, outputs), minval=-(inputs**-0.5), maxval=inputs**-0.5)
        self.bias = jnp.zeros(outputs)

    def __call__(self, x: Float[Array, "*time inputs"]) -> Float[Array, "*time outputs"]:
        return x @ self.weight + self.bias


class FeedForward(eqx.Module):
    widen: Dense
    narrow: Dense

    def __init__(self, inputs: int, hidden: int, outputs: int, *, key: PRNGKeyArray) -> None:
        first, second = jax.random.split(key)
        self.widen, self.narrow = Dense(inputs, hidden, key=first), Dense(hidden, outputs, key=second)

    def __call__(self, x: Float[Array, "*time inputs"]) -> Float[Array, "*time outputs"]:
        return self.narrow(jax.nn.gelu(self.widen(x)))


class Convolution(eqx.Module):
    """Three rows wide and circular, as Informer's and Autoformer's are."""

    taps: Dense

    def __init__(self, inputs: int, outputs: int, *, key: PRNGKeyArray) -> None:
        self.taps = Dense(3 * inputs, outputs, key=key)

    def __call__(self, x: Float[Array, "time inputs"]) -> Float[Array, "time outputs"]:
        return self.taps(jnp.hstack([jnp.roll(x, 1, axis=0), x, jnp.roll(x, -1, axis=0)]))


class LayerNorm(eqx.Module):
    gain: Float[Array, " width"]
    bias: Float[Array, " width"]

    def __init__(self, width: int) -> None:
        self.gain, self.bias = jnp.ones(width), jnp.zeros(width)

    def __call__(self, x: Tokens) -> Tokens:
        return jax.nn.standardize(x) * self.gain + self.bias


class Projections(eqx.Module):
    """The weights around an attention mechanism, whichever it is."""

    query: Dense
    key: Dense
    value: Dense
    output: Dense

    def __init__(self, width: int, *, key: PRNGKeyArray) -> None:
        self.query, self.key, self.value, self.output = (Dense(width, width, key=k) for k in jax.random.split(key, 4))

    def __call__(self, askers: Tokens, sources: Tokens) -> tuple[Tokens, Tokens, Tokens]:
        return self.query(askers), self.key(sources), self.value(sources)


def split_heads(x: Float[Array, "*time width"], heads: int) -> Float[Array, "head *time part"]:
    return jnp.moveaxis(x.reshape(*x.shape[:-1], heads, -1), -2, 0)


def join_heads(x: Float[Array, "head time part"]) -> Tokens:
    return jnp.moveaxis(x, 0, 1).reshape(x.shape[1], -1)


def with_positions(tokens: Tokens, start: int = 0) -> Tokens:
    """Adds the Transformer's sinusoids of the row number, which counts from `start`."""
    times, width = tokens.shape
    phases = np.outer(start + np.arange(times), 1e4 ** -(np.arange(0, width, 2) / width))
    return tokens + np.hstack([np.sin(phases), np.cos(phases)])
