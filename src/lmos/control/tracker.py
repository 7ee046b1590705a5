"""What a stream keeps of its past: enough to forecast and to plan from, in constant memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from lmos.series import Prediction, Query, Series

Inputs = Float[np.ndarray, "time input"]


class Response(NamedTuple):
    """To a plan: the channels at the end of each of its steps, before the next step's inputs act."""

    values: Float[np.ndarray, "time channel"]
    slopes: Float[np.ndarray, "time channel time steered"]
    """In each step's steered inputs."""


class Jacobians(NamedTuple):
    """dx/dt = A x + B u and y = C x + D u, for departures from an operating point."""

    A: Float[np.ndarray, "latent latent"]
    B: Float[np.ndarray, "latent input"]
    C: Float[np.ndarray, "channel latent"]
    D: Float[np.ndarray, "channel input"]


Run = Callable[[Series], Float[np.ndarray, " channel"]]
"""A simulation. It takes the next step as two rows, its start and its end, and gives the readings at the end."""


class AbstractTracker(ABC):
    """Immutable. It stands at the time of its last row, where the rows of a forecast or a plan begin."""

    @abstractmethod
    def after(self, rows: Series, gap: float) -> Self:
        """With these rows taken in, which begin `gap` after the last."""

    @abstractmethod
    def now(self) -> Prediction: ...

    @abstractmethod
    def predict(self, rows: Series, query: Query) -> Prediction:
        """Under the inputs of these rows, which hold no readings."""

    @abstractmethod
    def responder(self, rows: Series, steered: np.ndarray) -> Callable[[Inputs], Response]:
        """The response to inputs for these evenly spaced rows, the last of which only ends the last step."""

    @abstractmethod
    def linearize(self) -> tuple[Float[np.ndarray, " latent"], Jacobians]:
        """The state, and the model about it and the inputs in force. An impulse counts as an input of that area."""

    @abstractmethod
    def run(self, rng: np.random.Generator | None) -> Run:
        """A simulation from here, with the model's own noise if there is an `rng`."""
