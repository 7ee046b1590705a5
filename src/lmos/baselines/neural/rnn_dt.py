"""RNN-Δt: a GRU that is told the time since its last update."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from lmos.baselines.neural.flows import SPAN
from lmos.baselines.neural.method import AbstractNeuralMethod
from lmos.baselines.neural.network import AbstractNetwork, Question
from lmos.model.perceptron import Perceptron
from lmos.training.descent import Recipe

RECIPE = Recipe(learning_rate=0.01, growth=0)


class Rows(NamedTuple):
    values: Float[ArrayLike, "time channel"]
    mask: Bool[ArrayLike, "time channel"]
    updates: Bool[ArrayLike, " time"]
    """True at the readings, and all through a forecast, where the predictions stand in for them."""
    elapsed: Float[ArrayLike, " time"]
    """Since the last update before this row."""


class RnnDtNetwork(AbstractNetwork):
    """Each row is predicted from the rows before it."""

    can_copy: ClassVar[bool] = False
    cell: eqx.nn.GRUCell
    readout: Perceptron

    def __init__(self, channels: int, width: int, *, key: PRNGKeyArray) -> None:
        cell_key, readout_key = jax.random.split(key)
        self.cell = eqx.nn.GRUCell(2 * channels + 1, width, key=cell_key)
        self.readout = Perceptron(width + 1, width, channels, key=readout_key)

    def prepare(self, question: Question) -> Rows:
        rows = np.arange(question.observed.shape[1])
        updates = question.mask.any(axis=2) | (rows >= question.cut_off[:, None])
        latest = np.maximum.accumulate(updates * rows, axis=1)
        elapsed = rows - np.pad(latest[:, :-1], ((0, 0), (1, 0)))
        return Rows(np.nan_to_num(question.observed), question.mask, updates, elapsed * SPAN / len(rows))

    def __call__(self, shown: Rows) -> Float[Array, "time channel"]:
        def visit(state: Array, row: Rows) -> tuple[Array, Array]:
            predicted = self.readout(jnp.append(state, row.elapsed))
            features = jnp.hstack([jnp.where(row.mask, row.values, predicted), row.mask, row.elapsed])
            return jnp.where(row.updates, self.cell(features, state), state), predicted

        return jax.lax.scan(visit, jnp.zeros(self.cell.hidden_size), shown)[1]


@dataclass(frozen=True)
class RnnDt(AbstractNeuralMethod):
    recipe: Recipe = RECIPE
    width: int = 64

    def build(self, channels: int, *, key: PRNGKeyArray) -> RnnDtNetwork:
        return RnnDtNetwork(channels, self.width, key=key)
