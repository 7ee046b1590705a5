"""Grows one block: the linear limit first, and then as much more as held-out readings reward."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lmos.model.statespace.block import Block
from lmos.model.statespace.spikes import spike_tolerance, without_spikes
from lmos.series import Layout, Series
from lmos.training.loop import Budget, keep_best
from lmos.training.settings import Settings
from lmos.training.statespace import borrowing
from lmos.training.statespace.candidate import Candidate, Problem
from lmos.training.statespace.gated import gated_candidates
from lmos.training.statespace.linear import linear_limit, realised
from lmos.training.statespace.sampling import choose_clock, count_readings, finest_step
from lmos.training.statespace.trials import EXACT, hold_out, score, set_trials, widening

logger = logging.getLogger("lmos")

TRIALS = 48
MARGIN = 0.9
"""A gated model must cut the held-out error to this share."""
DECISIVE = 0.5
"""One that cuts it to this share has found the law, and nothing more is tried."""


class _Result(NamedTuple):
    candidate: Candidate
    block: Block
    error: float
    noise: float
    """The part of the error that the block puts down to the readings' noise."""
    widening: Float[np.ndarray, " channel"]

    def within(self, times: float) -> bool:
        return self.error < times * self.noise + 2 * EXACT


def grow_block(
    series: Sequence[Series],
    layout: Layout,
    effort: float,
    budget: Budget,
    rng: np.random.Generator,
    *,
    settings: Settings,
    spectral_start: bool,
) -> Block:
    tolerance = spike_tolerance(series)
    series = [without_spikes(each, tolerance) for each in series]
    problem = Problem(layout, settings, *choose_clock(series, layout), finest_step(series), effort, rng, spectral_start)
    stages = ((block, -number) for number, block in enumerate(_stages(problem, series, budget)))
    block = keep_best(stages, replace(budget, progress=None)).best
    logger.info("Model: %s.", _describe(block))
    return replace(block, tolerance=tolerance)


def regrow_block(
    block: Block, series: Sequence[Series], layout: Layout, effort: float, budget: Budget, rng: np.random.Generator
) -> Block:
    """With the same sizes, from the same weights. The intervals keep their calibration."""
    tolerance, templates, step = spike_tolerance(series), block.templates, finest_step(series)
    series = [without_spikes(each, tolerance) for each in series]
    bare = replace(block.without_templates(), tolerance=tolerance)
    problem = Problem(layout, Settings(), block.spec.clock, block.linear.shape.slow_waves, step, effort, rng)
    candidate = Candidate.resuming(problem, bare, series)
    candidate.train(budget, "refitting", 0.5)
    if not templates.curves.size:
        return candidate.block
    return borrowing.with_templates(candidate.block, series, step, float(templates.weight), float(templates.affinity))


def _stages(problem: Problem, series: Sequence[Series], budget: Budget) -> Iterator[Block]:
    """Ever better blocks, so that a deadline or a Ctrl-C can take the latest."""
    training, held = hold_out(series, problem.rng)
    trials = set_trials(held, TRIALS, problem.rng)
    readings = count_readings([stretch.series.rows(slice(stretch.held, None)) for stretch in held])

    def examine(candidate: Candidate, block: Block) -> _Result:
        predictions = block.predict([trial.given for trial in trials], [trial.query for trial in trials], retry=False)
        error, noise = (
            score(trials, [each.mean for each in predictions]),
            np.mean([p.noise.mean() for p in predictions]),
        )
        logger.debug("Held-out error %.3g, with noise %.3g: %s.", error, noise, _describe(block))
        factors = widening(trials, predictions, readings)
        return _Result(candidate, replace(block, widening=factors), error, float(noise), factors)

    linear = linear_limit(problem, training, budget.share(0.3))
    yield linear.block
    if not trials:
        if held:
            linear.refine(series, budget.share(0.9))
            yield linear.block
        return
    best = plain = examine(linear, linear.block)
    yield best.block

    if not plain.within(1.3) and (rival := realised(problem, linear, training)) is not None:
        rival.train(budget.share(0.3), "learning the response to the inputs")
        if (result := examine(rival, rival.block)).error < MARGIN * plain.error:
            linear, best, plain = rival, result, result
        yield best.block

    nonlinear = gated_candidates(problem, linear, training, eager=not plain.within(3), to_beat=plain.error)
    for gated in () if plain.within(0) else nonlinear:
        gated.train(budget.share(0.6), "learning the experts")
        if (result := examine(gated, gated.block)).error < MARGIN * best.error:
            best = result
        yield best.block
        if best.error < DECISIVE * plain.error or best.within(1.3):
            break

    blend = None
    if best.error > DECISIVE * plain.error and not best.within(1.3) and borrowing.can_borrow(linear.block, training):
        *tuned, gain = borrowing.tune(linear.block, training, problem.step, problem.rng)
        if gain < 1 and gain * plain.error < best.error:
            blend = tuned
            best = examine(linear, borrowing.with_templates(linear.block, training, problem.step, *blend))
        yield best.block

    best.candidate.refine(series, budget.share(0.9))
    block = best.candidate.block
    yield replace(
        borrowing.with_templates(block, series, problem.step, *blend) if blend else block, widening=best.widening
    )


def _describe(block: Block) -> str:
    shape, gated = block.system.shape, block.spec.gated
    parts = [
        f"{shape.gated} of {shape.planes} planes gated, with a knot every {gated.spacing:.3g}" if gated else "linear"
    ]
    if shape.waves:
        parts.append("it sees the time of day and week" if block.clock.start is None else "it sees the shared clock")
    if block.templates.curves.size:
        parts.append(f"it borrows from {block.spec.templates[0]} training series")
    return "; ".join(parts)
