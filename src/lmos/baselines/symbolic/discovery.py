"""The steps that EqSINDy and EqGP share: all but the search for the equation."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np

from lmos.baselines.base import Readings
from lmos.baselines.symbolic.evidence import Evidence, Field
from lmos.baselines.symbolic.integration import Integrator
from lmos.baselines.symbolic.states import Motion
from lmos.baselines.symbolic.symmetry import learn_symmetry
from lmos.baselines.symbolic.validation import Validation, split
from lmos.errors import InputError
from lmos.training.loop import Budget, keep_best

SLACKS = (0.25, 1.0, 16.0, 64.0)
"""Tried on the best equation, beside the default."""

Search = Callable[[Evidence, np.random.Generator], Iterable[Field]]


def discover(search: Search, train: Readings, budget: Budget, *, seed: int, patience: int | None = None) -> Integrator:
    """Smooth the series, learn their symmetry, and keep the equation of `search` that predicts held-out series best."""
    if len(train.time) < 3:
        raise InputError(f"Derivatives need series of at least 3 times, but these have {len(train.time)}.")
    rng = np.random.default_rng(seed)
    values, held_out = split(train.values, rng)
    motion, validation = Motion.of(values, rng), Validation(held_out, rng)
    symmetry = learn_symmetry(motion, budget.share(0.4), rng)
    evidence = Evidence.of(motion.points, motion.rates, *symmetry.linearise(motion.states))

    def scored(candidates: Iterable[Integrator]) -> Iterator[tuple[Integrator, float]]:
        return ((candidate, validation.score(candidate)) for candidate in candidates)

    equations = (Integrator(field, motion) for field in search(evidence, rng))
    found = keep_best(scored(equations), budget.share(0.9), label="equations", patience=patience, tolerance=0.01)
    variants = scored(replace(found.best, slack=slack) for slack in SLACKS)
    return keep_best(chain([(found.best, found.score)], variants), budget, label="process noise").best


@contextmanager
def needs_bench_extra(method: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f'{method} needs the package {error.name}. Install it with: pip install ".[bench]"') from error
