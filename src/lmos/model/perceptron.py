"""The one network shape of the paper's Appendix D: two hidden tanh layers."""

import math
from itertools import pairwise

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray


class Perceptron(eqx.Module):
    """Unlike `eqx.nn.MLP`, it has no leaves but arrays, so it can be stacked, scanned and saved by name."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]

    def __init__(self, inputs: int, width: int, outputs: int, *, key: PRNGKeyArray) -> None:
        shapes = list(pairwise((inputs, width, width, outputs)))
        # Glorot's uniform start, from one draw: each shape drawn costs a compilation.
        draws = jax.random.uniform(key, (3, max(inputs, width), max(width, outputs)), minval=-1.0)
        self.weights = tuple(draws[i, :a, :b] * math.sqrt(6 / (a + b)) for i, (a, b) in enumerate(shapes))
        self.biases = tuple(jnp.zeros(size) for _, size in shapes)

    def __call__(self, x: Float[Array, " inputs"]) -> Float[Array, " outputs"]:
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            x = jnp.tanh(x @ weight + bias)
        return x @ self.weights[-1] + self.biases[-1]
