"""Gradient descent on any of the networks, as candidates for `keep_best`."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jaxtyping import Array, Float

from lmos.baselines.base import Task, Values
from lmos.baselines.neural.network import AbstractNetwork, Example
from lmos.baselines.neural.questions import pose
from lmos.training.descent import OPTIMISER, Recipe
from lmos.training.loop import Budget
from lmos.training.masks import PER_CHANNEL_SHARE

WARM_UP = 30
"""Steps over which the learning rate rises."""
MEMORY = 100
"""Steps over which the weights are averaged."""


class State(NamedTuple):
    network: AbstractNetwork
    average: AbstractNetwork
    """Free of the steps' jitter, so a checkpoint is good even while the learning rate is high."""
    moments: Any


@jax.jit
def step(state: State, batch: Example, rate: float, blend: float, epoch: float) -> State:
    def objective(network: AbstractNetwork) -> Float[Array, ""]:
        # The gradient of a sum is nearly always clipped, so dense batches, whose errors are small, count as much.
        return jax.vmap(lambda example: network.loss(example, epoch))(batch).sum()

    directions, moments = OPTIMISER.update(jax.grad(objective)(state.network), state.moments)
    network = jax.tree.map(lambda old, direction: old - rate * direction, state.network, directions)
    return State(network, optax.incremental_update(network, state.average, blend), moments)


def draw_batch(
    network: AbstractNetwork, values: Values, tasks: Sequence[Task], size: int, horizon: float, rng: np.random.Generator
) -> Example:
    batch = values[rng.choice(len(values), size, replace=len(values) < size)]
    # One density for the whole batch, since Latent ODE's encoder pays for the fullest series.
    question = pose(batch, tasks, rng.random(), rng, whole_rows=rng.random() > PER_CHANNEL_SHARE)
    targets = ~np.isnan(batch) & (np.linspace(0, 1, batch.shape[1]) <= horizon)[:, None]
    if network.can_copy:
        targets &= ~question.mask
    return Example(network.prepare(question), np.nan_to_num(batch), targets)


def progress(recipe: Recipe, budget: Budget) -> Iterator[float]:
    """The part of training that is behind each step: by the clock if there is a deadline, or else by the count."""
    if budget.max_time is None:
        yield from (index / recipe.steps for index in range(recipe.steps))
        return
    yield 0.0
    # The first step compiles, which should not use up the schedule.
    rest = budget.share(1.0)
    while True:
        yield rest.fraction_spent


def descend(
    network: AbstractNetwork,
    values: Values,
    tasks: Sequence[Task],
    recipe: Recipe,
    budget: Budget,
    rng: np.random.Generator,
) -> Iterator[AbstractNetwork]:
    """Yield the untrained network, and then the averaged one after each stretch and at the end."""
    yield network
    state = State(network, network, jax.jit(OPTIMISER.init)(network))
    for index, done in enumerate(progress(recipe, budget), start=1):
        horizon = recipe.horizon(max(done, index / recipe.steps))
        rate = recipe.rate(done) * min(1.0, index / WARM_UP)
        blend, epoch = max(1 / MEMORY, 10 / (9 + index)), index * recipe.batch_size / len(values)
        batch = draw_batch(network, values, tasks, recipe.batch_size, horizon, rng)
        state = jax.block_until_ready(step(state, batch, rate, blend, epoch))
        if budget.spent:
            break
        # Scores need not fall while the horizon grows, and must not use up the patience.
        if index % recipe.stretch == 0 and horizon == 1:
            yield state.average
    yield state.average
