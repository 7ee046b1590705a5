"""Neural CDE (Kidger, Morrill, Foster and Lyons, 2020): a state driven by a continuous path through the readings."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from lmos.baselines.neural.flows import SPAN, slow_field
from lmos.baselines.neural.layers import Dense
from lmos.baselines.neural.method import AbstractNeuralMethod
from lmos.baselines.neural.network import AbstractNetwork, Question
from lmos.baselines.neural.splines import fill_by_spline
from lmos.model.encoders import runge_kutta
from lmos.model.perceptron import Perceptron
from lmos.training.descent import Recipe

RECIPE = Recipe(learning_rate=0.005, growth=0)


class NeuralCdeNetwork(AbstractNetwork):
    """dz = f(z) dX. After the last reading only the time moves in X, and that is the forecast."""

    initial: Dense
    field: Perceptron
    readout: Dense

    def __init__(self, channels: int, size: int, width: int, *, key: PRNGKeyArray) -> None:
        keys, controls = jax.random.split(key, 3), 1 + 2 * channels
        self.initial = Dense(controls, size, key=keys[0])
        self.field = slow_field(size, width, size * controls, key=keys[1])
        self.readout = Dense(size, channels, key=keys[2])

    def prepare(self, question: Question) -> Float[np.ndarray, "series time control"]:
        """The path X: the time, each channel's spline, and each channel's count of readings."""
        series, times, _ = question.observed.shape
        clock = np.tile(np.arange(times), (series, 1)) * SPAN / times
        return np.dstack([clock, fill_by_spline(question.observed), question.mask.cumsum(axis=1) * SPAN / times])

    def __call__(self, shown: Float[Array, "time control"]) -> Float[Array, "time channel"]:
        return self.readout(self.states(shown))

    def matrix(self, state: Float[Array, " latent"]) -> Float[Array, "control latent"]:
        return jnp.tanh(self.field(state)).reshape(-1, len(state))

    def states(self, path: Float[Array, "time control"]) -> Float[Array, "time latent"]:
        """One RK4 step along each chord of the path, so that no step passes over a reading."""

        def advance(state: Array, chord: Array) -> tuple[Array, Array]:
            state = runge_kutta(lambda z: jnp.sum(chord[:, None] * self.matrix(z), axis=0), state, jnp.ones(()))
            return state, state

        start = self.initial(path[0])
        return jnp.vstack([start, jax.lax.scan(advance, start, jnp.diff(path, axis=0))[1]])


@dataclass(frozen=True)
class NeuralCde(AbstractNeuralMethod):
    recipe: Recipe = RECIPE
    latent_size: int = 24
    width: int = 64

    def build(self, channels: int, *, key: PRNGKeyArray) -> NeuralCdeNetwork:
        return NeuralCdeNetwork(channels, self.latent_size, self.width, key=key)
