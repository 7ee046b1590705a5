"""Learned vector fields, and their solutions on an even mesh."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from lmos.model.encoders import runge_kutta
from lmos.model.perceptron import Perceptron

SPAN = 16.0
"""A series lasts this long to a network. Were it 1, five cycles would take rates of 32, and weights to match."""


def slow_field(inputs: int, width: int, outputs: int, *, key: PRNGKeyArray) -> Perceptron:
    """A field that starts near rest, since a random one of full strength is chaotic over a whole series."""
    field = Perceptron(inputs, width, outputs, key=key)
    return eqx.tree_at(lambda field: field.weights[-1], field, replace_fn=lambda weight: 0.1 * weight)


def solve(
    field: Callable[[Array], Array], start: Float[Array, "*state"], step: ArrayLike, steps: int
) -> Float[Array, "steps+1 *state"]:
    """The start and the state after each RK4 step."""

    def advance(state: Array, _: None) -> tuple[Array, Array]:
        state = runge_kutta(field, state, jnp.asarray(step))
        return state, state

    return jnp.concatenate([start[None], jax.lax.scan(advance, start, length=steps)[1]])
