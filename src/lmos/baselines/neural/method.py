"""The fit and the predictor that all the neural baselines share."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from lmos.baselines.base import AbstractMethod, Predictor, Readings, Task, Values
from lmos.baselines.neural.network import AbstractNetwork, Question
from lmos.baselines.neural.questions import cut_offs, pose
from lmos.baselines.neural.training import descend
from lmos.errors import InputError
from lmos.training.descent import Recipe
from lmos.training.loop import Budget, keep_best

CHUNK = 32
"""Series are answered this many at a time, so that validation and prediction share one compiled program."""
VALIDATION_SHARE = 0.2
VALIDATION_DENSITIES = (0.15, 0.6, 0.85)
"""Of complete series, these show about 10%, 35% and 70%."""
FEWEST_TIMES = 4


@dataclass(frozen=True)
class AbstractNeuralMethod(AbstractMethod):
    recipe: Recipe
    """Under a deadline, training may go on past its `steps`."""

    @abstractmethod
    def build(self, channels: int, *, key: PRNGKeyArray) -> AbstractNetwork: ...

    def fit(self, train: Readings, budget: Budget, *, seed: int) -> Predictor:
        rng, name = np.random.default_rng(seed), type(self).__name__
        validation, training = split(train.values, rng)
        start = initialise(self, training.shape[2], jax.random.key(seed))
        score = examiner(start, validation, self.tasks, rng)
        networks = descend(start, training, self.tasks, self.recipe, budget, rng)
        candidates = ((network, score(network)) for network in networks)
        # The score is a logarithm, so the tolerance is a gain of half a percent.
        outcome = keep_best(candidates, budget, label=name, patience=self.recipe.patience, tolerance=0.005)
        return Fitted(outcome.best, self.tasks)


@dataclass(frozen=True)
class Fitted:
    """A trained network as a `Predictor`. The readings themselves come back as they are."""

    network: AbstractNetwork
    tasks: tuple[Task, ...]

    def __call__(self, observed: Values, task: Task) -> Values:
        if task not in self.tasks:
            raise InputError(f"This method cannot {task}. Ask it to {' or '.join(self.tasks)}.")
        answers = np.array(observed, dtype=float)
        cut_off = cut_offs([task], observed.shape[1], CHUNK)
        for start in range(0, len(observed), CHUNK):
            chunk = answers[start : start + CHUNK]
            question = Question(repeated(chunk), cut_off, np.random.default_rng(0))
            predicted = answer(self.network, self.network.prepare(question))
            np.copyto(chunk, np.asarray(predicted)[: len(chunk)], where=np.isnan(chunk))
        return answers


# Operation by operation, or with the optimiser on, compiling the random draws takes several times as long.
@partial(jax.jit, static_argnums=(0, 1), compiler_options={"xla_backend_optimization_level": 0})
def initialise(method: AbstractNeuralMethod, channels: int, key: PRNGKeyArray) -> AbstractNetwork:
    return method.build(channels, key=key)


@jax.jit
def answer(network: AbstractNetwork, shown: Any) -> Float[Array, "series time channel"]:
    return jax.vmap(lambda one: network(one))(shown)


def repeated(values: Values) -> Values:
    return np.resize(values, (CHUNK, *values.shape[1:]))


def split(values: Values, rng: np.random.Generator) -> list[Values]:
    """The validation series and the training series. Those with no readings serve as neither."""
    values = values[~np.isnan(values).all(axis=(1, 2))]
    if len(values) < 2 or values.shape[1] < FEWEST_TIMES:
        raise InputError(
            f"Got {len(values)} series with readings, on {values.shape[1]} times. A neural baseline needs at least 2 "
            f"series, to validate on one, and {FEWEST_TIMES} times. Add series, or cut a long record into several."
        )
    return np.split(rng.permutation(values), [np.clip(round(VALIDATION_SHARE * len(values)), 1, CHUNK)])


def examiner(
    start: AbstractNetwork, values: Values, tasks: Sequence[Task], rng: np.random.Generator
) -> Callable[[AbstractNetwork], float]:
    """Scores networks on fixed questions: the mean log error over tasks and densities, so that each counts alike."""
    values = repeated(values)

    def ask(task: Task, density: float) -> tuple[Any, np.ndarray]:
        question = pose(values, [task], density, rng)
        scored = ~np.isnan(values) & ~question.mask
        if task == "forecast":
            scored[:, : question.cut_off[0]] = False
        return start.prepare(question), scored

    def log_error(network: AbstractNetwork, shown: Any, scored: np.ndarray) -> float:
        misses = (np.asarray(answer(network, shown)) - values)[scored]
        return np.log(np.sum(misses**2) / max(misses.size, 1) + 1e-12)

    asked = [ask(task, density) for task in tasks for density in VALIDATION_DENSITIES]
    return lambda network: float(np.mean([log_error(network, *each) for each in asked]))
