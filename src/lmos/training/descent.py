"""Stochastic gradient descent on the paper's network: one step, and a run of them as candidates for `keep_best`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from lmos.model.devices import in_full_precision, split_over_devices
from lmos.model.paper.network import Network
from lmos.model.paper.spec import PaperSpec
from lmos.model.paper.windows import Window, take
from lmos.training.loop import Budget
from lmos.training.losses import LOSSES, Example, Loss
from lmos.training.masks import hide

# Flattened, it is a handful of kernels to compile and run, and not a handful for every array.
OPTIMISER = optax.flatten(optax.chain(optax.zero_nans(), optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99)))


@dataclass(frozen=True)
class Recipe:
    """How long and how fast to train."""

    steps: int = 2000
    batch_size: int = 16
    learning_rate: float = 0.005
    """The peak of a cosine schedule."""
    warm_up_epochs: int = 10
    """Until then every expert is open."""
    growth: float = 0.25
    """The part of training over which the targets grow from the window's start to all of it."""
    stretch: int = 100
    """Steps between validations."""
    patience: int = 10
    """In stretches."""

    @property
    def stretches(self) -> int:
        return math.ceil(self.steps / self.stretch)

    def rate(self, done: float) -> float:
        """The learning rate when this fraction of training is behind us."""
        return self.learning_rate * (0.01 + 0.99 * (1 + math.cos(math.pi * done)) / 2)

    def horizon(self, done: float) -> float:
        """How much of each window is a target. Over many cycles every wrong frequency is a local minimum."""
        return 1.0 if done >= self.growth else 0.1 + 0.9 * done / self.growth

    def warming_up(self, done: float, epoch: float) -> bool:
        # A long record has so many windows that ten epochs could outlast the training.
        return epoch < self.warm_up_epochs and done < 0.2


@partial(jax.jit, static_argnames="loss")
@in_full_precision
def step(
    network: Network, state: optax.OptState, batch: Example, loss: Loss, rate: float, top_k: int
) -> tuple[Network, optax.OptState]:
    """One Adam step on the loss per target."""

    def objective(network: Network) -> Float[Array, ""]:
        total = jax.vmap(loss, (None, 0, None))(network, batch, top_k).sum()
        return total / jnp.maximum(jnp.sum(batch.window.readings.mask, dtype=total.dtype), 1.0)

    directions, state = OPTIMISER.update(jax.grad(objective)(network), state)
    return jax.tree.map(lambda old, direction: old - rate * direction, network, directions), state


def draw_batch(spec: PaperSpec, windows: Window, size: int, horizon: float, rng: np.random.Generator) -> Example:
    count = len(windows.below)
    batch = take(windows, rng.choice(count, size, replace=count < size))
    readings = batch.readings
    # One density for the whole batch, and mostly a low one, since the encoder pays for its fullest window.
    shown = hide(readings, rng.random() ** 2, rng)
    targets = readings._replace(mask=readings.mask & (readings.times <= horizon)[..., None])
    return Example(batch._replace(readings=targets), shown, rng.standard_normal((size, spec.latent_size), np.float32))


def descend(
    network: Network,
    spec: PaperSpec,
    windows: Window,
    score: Callable[[Network], float],
    recipe: Recipe,
    budget: Budget,
    rng: np.random.Generator,
) -> Iterator[tuple[Network, float]]:
    """Yield the network and its score after each stretch. Under a deadline the schedule keeps up with the clock."""
    state = OPTIMISER.init(network)
    for index in range(recipe.steps):
        done = max(index / recipe.steps, budget.fraction_spent)
        dense = recipe.warming_up(done, epoch=index * recipe.batch_size / len(windows.below))
        top_k = len(spec.experts) if dense else spec.top_k
        batch = split_over_devices(draw_batch(spec, windows, recipe.batch_size, recipe.horizon(done), rng))
        network, state = jax.block_until_ready(step(network, state, batch, LOSSES[spec.loss], recipe.rate(done), top_k))
        if (index + 1) % recipe.stretch == 0 or index + 1 == recipe.steps or budget.spent:
            yield network, score(network)
