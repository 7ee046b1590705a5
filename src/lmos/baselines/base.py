"""The fit/predict interface that every method in a comparison has."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from jaxtyping import Float

from lmos.training.loop import Budget

Task = Literal["fill", "forecast"]
"""To fill, a method gets readings from anywhere in a series. To forecast, it gets them from the first half only."""
TASKS: tuple[Task, ...] = ("fill", "forecast")

Values = Float[np.ndarray, "series time channel"]
"""NaN where there is no reading."""

Predictor = Callable[[Values, Task], Values]
"""Every value of some series, from their readings. They lie on the training series' times."""


@dataclass(frozen=True)
class Readings:
    """Series on one even grid of times, with each channel at mean 0 and deviation 1 over the training series."""

    time: Float[np.ndarray, " time"]
    values: Values


class AbstractMethod(ABC):
    """A method's settings, as a frozen dataclass. It goes to other processes by pickle."""

    tasks: ClassVar[tuple[Task, ...]] = TASKS

    @abstractmethod
    def fit(self, train: Readings, budget: Budget, *, seed: int) -> Predictor:
        """One fit serves all tasks and densities. Any validation series are taken from `train`."""
