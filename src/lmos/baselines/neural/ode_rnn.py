"""ODE-RNN (Rubanova, Chen and Duvenaud, 2019): a state that follows an ODE between readings and jumps at each."""

from dataclasses import dataclass
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from lmos.baselines.neural.flows import SPAN, slow_field
from lmos.baselines.neural.layers import Dense
from lmos.baselines.neural.method import AbstractNeuralMethod
from lmos.baselines.neural.network import AbstractNetwork, Question
from lmos.model.encoders import runge_kutta
from lmos.model.perceptron import Perceptron
from lmos.training.descent import Recipe

RECIPE = Recipe(learning_rate=0.01, growth=0)
State = Float[Array, "2 latent"]
"""The part that the ODE moves, and a spread that changes only at readings."""


class Jump(eqx.Module):
    """A GRU update whose gates and proposal each have a hidden layer."""

    gates: tuple[Dense, Dense]
    proposal: tuple[Dense, Dense]

    def __init__(self, features: int, size: int, width: int, *, key: PRNGKeyArray) -> None:
        self.gates, self.proposal = (
            (Dense(2 * size + features, width, key=first), Dense(width, 2 * size, key=second))
            for first, second in jax.random.split(key, (2, 2))
        )

    def __call__(self, state: State, features: Float[Array, " feature"]) -> State:
        def through(layers: tuple[Dense, Dense], state: State) -> State:
            return layers[1](jnp.tanh(layers[0](jnp.append(state, features)))).reshape(state.shape)

        keep, reset = jax.nn.sigmoid(through(self.gates, state))
        mean, spread = through(self.proposal, reset * state)
        return keep * state + (1 - keep) * jnp.stack([mean, jnp.abs(spread)])


class OdeRnnNetwork(AbstractNetwork):
    """Each row is predicted from the rows before it. A forecast is the ODE left to run."""

    can_copy: ClassVar[bool] = False
    field: Perceptron
    jump: Jump
    readout: Perceptron

    def __init__(self, channels: int, size: int, width: int, *, key: PRNGKeyArray) -> None:
        keys = jax.random.split(key, 3)
        self.field = slow_field(size, width, size, key=keys[0])
        self.jump = Jump(2 * channels, size, width, key=keys[1])
        self.readout = Perceptron(size, width, channels, key=keys[2])

    def prepare(self, question: Question) -> Float[np.ndarray, "series time 2*channel"]:
        return np.dstack([np.nan_to_num(question.observed), question.mask])

    def __call__(self, shown: Float[Array, "time 2*channel"]) -> Float[Array, "time channel"]:
        return self.readout(self.states(shown))

    def states(self, shown: Float[Array, "time 2*channel"]) -> Float[Array, "time latent"]:
        """The moving part on arrival at each row, before the row's own jump."""

        def visit(state: State, features: Array) -> tuple[State, Array]:
            mean, spread = jnp.where(features.any(), self.jump(state, features), state)
            return jnp.stack([runge_kutta(self.field, mean, jnp.asarray(SPAN / len(shown))), spread]), state[0]

        return jax.lax.scan(visit, jnp.zeros((2, len(self.readout.weights[0]))), shown)[1]


@dataclass(frozen=True)
class OdeRnn(AbstractNeuralMethod):
    recipe: Recipe = RECIPE
    latent_size: int = 24
    width: int = 48

    def build(self, channels: int, *, key: PRNGKeyArray) -> OdeRnnNetwork:
        return OdeRnnNetwork(channels, self.latent_size, self.width, key=key)
