"""What the trainer asks of a network."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from lmos.baselines.base import Values


class Question(NamedTuple):
    """What a network is told of some series."""

    observed: Values
    cut_off: Int[np.ndarray, " series"]
    """The row at which a forecast starts. To fill, the number of rows."""
    rng: np.random.Generator
    """For the networks that sample. On the host it costs no compilation."""

    @property
    def mask(self) -> Bool[np.ndarray, "series time channel"]:
        return ~np.isnan(self.observed)


class Example(NamedTuple):
    """One series: what `prepare` made of its question, and the answers."""

    shown: Any
    values: Float[ArrayLike, "time channel"]
    targets: Bool[ArrayLike, "time channel"]

    def squared_error(self, predicted: Float[Array, "time channel"]) -> Float[Array, ""]:
        return jnp.sum(jnp.where(self.targets, predicted - self.values, 0.0) ** 2)


class AbstractNetwork(eqx.Module):
    """Everything that gradient descent trains. Apart from `prepare`, it handles one series."""

    can_copy: ClassVar[bool] = True
    """Whether a reading has a direct path to its own prediction. If so, only hidden readings are worth training on."""

    @abstractmethod
    def prepare(self, question: Question) -> Any:
        """The work that needs no gradient, done on the host: finite arrays of fixed shapes, one row a series."""

    @abstractmethod
    def __call__(self, shown: Any) -> Float[Array, "time channel"]: ...

    def loss(self, example: Example, epoch: ArrayLike) -> Float[Array, ""]:
        return example.squared_error(self(example.shown))
