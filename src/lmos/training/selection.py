"""Choosing experts by validation: backward elimination, guided by the gates (Section 4.4)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from jaxtyping import Float

from lmos.training.loop import Budget, keep_best

Model = TypeVar("Model")
Attempt = Callable[[tuple[str, ...], Budget], tuple[Model, float, Float[np.ndarray, " expert"]]]
"""Fits with these experts, and returns the model, its validation error and each expert's mean gate weight."""

PATIENCE = 2
UNUSED = 0.01
"""Experts with less weight than this are dropped together, which saves a fit for each."""


@dataclass(frozen=True)
class Trial:
    """One fit of the search."""

    weights: dict[str, float]
    """The mean gate weight of each expert that it had."""
    score: float


@dataclass(frozen=True)
class Selection(Generic[Model]):
    model: Model
    trials: tuple[Trial, ...]


def eliminate(experts: tuple[str, ...], attempt: Attempt[Model], budget: Budget) -> Selection[Model]:
    """Drop the least used expert and refit, until one is left or two fits in a row bring no gain."""
    trials = []

    def candidates(experts: tuple[str, ...]) -> Iterator[tuple[Model, float]]:
        # Scores compare only if every fit has the same time, so each gets what the shortest search would allow.
        allowance = budget.remaining / min(len(experts), PATIENCE + 2)
        while experts:
            left = budget.remaining
            share = budget.share(allowance / left if allowance < left else 1.0)
            model, score, weights = attempt(experts, share)
            trials.append(Trial(dict(zip(experts, weights.tolist(), strict=True)), score))
            yield model, score
            weakest = experts[weights.argmin()]
            experts = tuple(name for name, weight in trials[-1].weights.items() if weight >= UNUSED and name != weakest)

    outcome = keep_best(candidates(experts), budget, label="choosing experts", expected=len(experts), patience=PATIENCE)
    return Selection(outcome.best, tuple(trials))
