"""Latent ODE (Rubanova, Chen and Duvenaud, 2019): a variational autoencoder whose decoder solves one ODE."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from scipy.interpolate import CubicSpline

from lmos.baselines.neural.flows import SPAN, slow_field, solve
from lmos.baselines.neural.method import AbstractNeuralMethod
from lmos.baselines.neural.network import AbstractNetwork, Example, Question
from lmos.model import encoders
from lmos.model.perceptron import Perceptron
from lmos.training.descent import Recipe

RECIPE = Recipe(learning_rate=0.005, growth=0.6)
NOISE = 0.01
"""The likelihood's standard deviation."""
MOST_STEPS = 64
"""Longer series are read off a spline through this many solver steps, as off an adaptive solver's dense output."""


class Shown(NamedTuple):
    readings: encoders.Readings
    noise: Float[ArrayLike, " latent"]
    """A standard normal draw, for training. Predictions start from the posterior's mean."""


class LatentOdeNetwork(AbstractNetwork):
    """The encoder and the output layers are those of the paper's own model, as its Appendix D asks."""

    can_copy: ClassVar[bool] = False
    encoder: encoders.OdeRnn
    field: Perceptron
    decoder: Perceptron

    def __init__(self, channels: int, size: int, width: int, *, key: PRNGKeyArray) -> None:
        keys = jax.random.split(key, 3)
        self.encoder = encoders.OdeRnn(channels, 0, size, key=keys[0])
        self.field = slow_field(size, width, size, key=keys[1])
        self.decoder = Perceptron(size, size, channels, key=keys[2])

    def prepare(self, question: Question) -> Shown:
        series, times, _ = question.observed.shape
        grid, inputs = np.tile(np.linspace(0, 1, times), (series, 1)), np.zeros((series, times, 0))
        readings = encoders.Readings(*map(jnp.asarray, (grid, np.nan_to_num(question.observed), question.mask, inputs)))
        return Shown(readings, question.rng.standard_normal((series, len(self.field.biases[-1]))))

    def __call__(self, shown: Shown) -> Float[Array, "time channel"]:
        return self.decoder(self.path(self.encoder(shown.readings).mean, len(shown.readings.times)))

    def path(self, start: Float[Array, " latent"], times: int) -> Float[Array, "time latent"]:
        steps = min(times - 1, MOST_STEPS)
        spline = CubicSpline(np.arange(steps + 1), np.eye(steps + 1))
        return jnp.asarray(spline(np.linspace(0, steps, times))) @ solve(self.field, start, SPAN / steps, steps)

    def loss(self, example: Example, epoch: ArrayLike) -> Float[Array, ""]:
        """The negative ELBO less its constant, from one sampled path. The prior's weight rises after ten epochs."""
        readings, noise = example.shown
        posterior = self.encoder(readings)
        path = self.path(posterior.sample(noise), len(readings.times))
        surprise = example.squared_error(self.decoder(path)) / (2 * NOISE**2)
        return surprise + (1 - 0.99 ** jnp.maximum(epoch - 10, 0)) * posterior.divergence()


@dataclass(frozen=True)
class LatentOde(AbstractNeuralMethod):
    recipe: Recipe = RECIPE
    latent_size: int = 30
    """Also the width of the encoder and of the output layers."""
    width: int = 64
    """Of the field."""

    def build(self, channels: int, *, key: PRNGKeyArray) -> LatentOdeNetwork:
        return LatentOdeNetwork(channels, self.latent_size, self.width, key=key)
