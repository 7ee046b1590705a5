"""The gated candidates: which sizes are worth training, and where their knots lie."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lmos.model.statespace.block import STARTS
from lmos.model.statespace.spec import GatedSpec
from lmos.series import Series
from lmos.training.statespace.candidate import GATED, Candidate, Problem, freedom, short_and_driven
from lmos.training.statespace.curves import draw_curves
from lmos.training.statespace.likelihood import Likelihood
from lmos.training.statespace.sampling import count_readings
from lmos.training.statespace.scoring import Scoring
from lmos.training.statespace.sketch import Sketch, sketch
from lmos.training.statespace.spectrum import Survey
from lmos.training.statespace.starts import gated_prior, local_planes

logger = logging.getLogger("lmos")

KNOTS_PER_CYCLE = 18
CURVE_TIMES = 192
LARGER_READINGS = 500
"""Fewer cannot pin down the experts of two planes."""
CLOSED = 0.03
"""One plane is tried first if it leaves less than this share of the channels unread."""


def gated_candidates(
    problem: Problem, linear: Candidate, series: Sequence[Series], *, eager: bool, to_beat: float
) -> Iterator[Candidate]:
    """Untrained: one gated plane and then two, each only if a sketch finds a nonlinear law of that size.

    With `eager` a faint sign of one is enough. Under inputs none is needed, as fast inputs blur the sketch, if only a
    state of that size reads the channels to within the error `to_beat`.
    """
    layout, seen, rng = problem.layout, linear.seen, problem.rng
    spacing = problem.settings.knot_spacing or _knot_spacing(seen, problem.step)
    step = min(problem.step, spacing) * max(1, round(spacing / problem.step / 2))
    longer = short_and_driven(layout, series) and len(series) < 5
    windows, places = problem.windows(series, spacing, 2 * GATED.length if longer else None)
    curves = draw_curves(linear.block, places, step, CURVE_TIMES)

    def promising(dimensions: int) -> Sketch | None:
        if dimensions > (problem.settings.latent_size or dimensions):
            return None
        drawn = sketch(curves, dimensions, problem.shape(2, (dimensions + 1) // 2), rng)
        if drawn is None:
            return None
        logger.debug("A sketch in %d dimensions has ratio %.2f and lacks %.3f.", dimensions, drawn.ratio, drawn.lack)
        # Noise can keep the error from showing that a law is missing. A plane with much to explain is then trusted,
        # though not a larger sketch, which may be a linear system cut short.
        trusted = eager or (dimensions == 2 and drawn.lack > 0.02)
        # Coordinates made of derivatives show a law of sorts in any smooth curve, so they must show a clearer one.
        if drawn.ratio < (0.7 if trusted and dimensions <= layout.channels else 0.35):
            return drawn
        faint = dimensions == 2 and drawn.ratio < 0.9 and drawn.lack < 0.04
        return drawn if eager and (faint or (layout.inputs and np.mean(drawn.misread**2) < to_beat)) else None

    def candidate(drawn: Sketch) -> Candidate:
        gated = len(drawn.rates)
        shape = problem.shape(gated + local_planes(layout.channels) + (layout.inputs > 0 and gated == 1), gated)
        block = replace(linear.block, encoder=drawn.encoder, starts=_spread_out(drawn.guesses))
        likelihood = Likelihood.of(windows._replace(guess=block.encode(curves.values)))
        scoring = Scoring(gated_prior(shape, seen, drawn, spacing, freedom(layout, series), rng), likelihood, rng)
        spec = replace(block.spec, gated=GatedSpec(shape, spacing, step))
        return Candidate(problem, seen, scoring, replace(block, gated=scoring.system, spec=spec))

    def larger() -> Sketch | None:
        if count_readings(series) < LARGER_READINGS:
            return None
        return min(filter(None, map(promising, (3, 4))), key=lambda each: each.lack, default=None)

    small = promising(2)
    if small is not None and np.mean(small.misread**2) < CLOSED:
        yield candidate(small)
        if (large := larger()) is not None and large.lack < small.lack / 2:
            yield candidate(large)
    elif (drawn := larger() or small) is not None:
        yield candidate(drawn)


def _knot_spacing(seen: Survey, step: float) -> float:
    """A share of the main cycle, shortened by its harmonics, and in tune with the rows' grid."""
    speeds = np.abs(seen.rates)
    near = speeds < 6 * speeds[0]
    cycle = 2 * np.pi / np.sqrt(np.average(speeds[near] ** 2, weights=np.maximum(seen.shares[near], 1e-9)))
    wanted = min(cycle, 0.7 * seen.span) / KNOTS_PER_CYCLE
    return float(step * max(1, np.floor(wanted / step + 0.2)) if step < 2.5 * wanted else step / np.ceil(step / wanted))


def _spread_out(guesses: np.ndarray) -> np.ndarray:
    """Starts that cover the guesses: each is the one farthest from those before it."""
    chosen = guesses[:1]
    while len(chosen) < STARTS:
        distances = np.linalg.norm(guesses[:, None] - chosen, axis=-1).min(1)
        chosen = np.vstack([chosen, guesses[distances.argmax()]])
    return chosen
