"""The steps that EqSINDy and EqGP share: all but the search for the equation."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from lmos.baselines.base import Readings
from lmos.baselines.symbolic.evidence import Evidence, Field
from lmos.baselines.symbolic.integration import Integrator
from lmos.baselines.symbolic.smoothing import smooth
from lmos.baselines.symbolic.states import Motion, delays
from lmos.baselines.symbolic.symmetry import learn_symmetry
from lmos.baselines.symbolic.validation import Validation, split
from lmos.errors import InputError
from lmos.training.loop import Budget, keep_best

SLACKS = (0.5, 8.0, 0.125, 32.0)
"""Tried on the best equation, beside the default."""

Search = Callable[[Evidence, np.random.Generator], Iterable[Field]]


def discover(search: Search, train: Readings, budget: Budget, *, seed: int, patience: int | None = None) -> Integrator:
    """Smooth the series, learn their symmetry, and keep the equation of `search` that predicts held-out series best."""
    if len(train.time) < 3:
        raise InputError(f"Derivatives need series of at least 3 times, but these have {len(train.time)}.")
    rng = np.random.default_rng(seed)
    values, held_out = split(train.values, rng)
    curves, validation = smooth(values, rng), Validation(held_out, rng)
    motions = [Motion.of(curves, delay, rng) for delay in delays(curves.mean)]

    def scored(candidates: Iterable[Integrator]) -> Iterator[tuple[Integrator, float]]:
        return ((candidate, validation.score(candidate)) for candidate in candidates)

    def best_in(motion: Motion, stage: Budget) -> tuple[Integrator, float]:
        symmetry = learn_symmetry(motion, stage.share(0.4), rng)
        evidence = Evidence.of(motion.points, motion.rates, *symmetry.linearise(motion.states))
        equations = scored(Integrator(field, motion) for field in search(evidence, rng))
        found = keep_best(equations, stage.share(0.9), label="equations", patience=patience, tolerance=0.01)
        variants = scored(replace(found.best, slack=slack) for slack in SLACKS)
        tuned = keep_best(chain([(found.best, found.score)], variants), stage, label="process noise")
        return tuned.best, tuned.score

    bests = (best_in(motion, budget.share(1 / (len(motions) - done))) for done, motion in enumerate(motions))
    return keep_best(bests, budget, label="coordinates").best
