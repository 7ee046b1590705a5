"""The linear candidates: one that starts from the spectrum, and one from subspace identification."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lmos.model.statespace.block import Block
from lmos.model.statespace.spec import BlockSpec
from lmos.series import DAY, Series
from lmos.training.loop import Budget
from lmos.training.statespace.candidate import FEW_READINGS, Candidate, Problem
from lmos.training.statespace.likelihood import Likelihood
from lmos.training.statespace.realisation import on_grid, realise
from lmos.training.statespace.sampling import count_readings, gaps
from lmos.training.statespace.scoring import Scoring
from lmos.training.statespace.spectrum import survey, with_daily_harmonics
from lmos.training.statespace.starts import linear_prior, local_planes
from lmos.training.statespace.trials import LEAST_HELD_FROM

FEWEST_TO_FIT = 7
"""Readings of each channel."""


def linear_limit(problem: Problem, series: Sequence[Series], budget: Budget) -> Candidate:
    """Trained. Peaks found in few readings are often chance, so there each further one must pay for itself."""
    layout, readings, (windows, _) = problem.layout, count_readings(series), problem.windows(series)
    most = 6 if layout.channels > 2 or layout.clock == "calendar" else 4
    modes = (problem.settings.latent_size or 0) // 2 or int(np.clip(readings // 20, 1, most))
    # A mean curve that starts with the usual response leaves the inputs nothing to explain, and they never recover.
    flat = layout.inputs > 0 and layout.clock == "shared"
    seen = survey(windows, layout.channels, max(modes, 3), problem.step, flat=flat)
    if not problem.spectral_start:
        slowest, fastest = np.log([2 / seen.span, np.pi / problem.step])
        frequencies = np.exp(problem.rng.uniform(slowest, fastest, len(seen.rates)))
        seen = seen._replace(rates=(1j - 0.1) * frequencies)
    if (
        layout.clock == "calendar"
        and seen.span > 7 * DAY
        and readings >= FEW_READINGS
        and not problem.settings.latent_size
    ):
        seen = with_daily_harmonics(seen, 3, min(12 // local_planes(layout.channels), int(DAY / problem.step / 3)))
        modes = len(seen.rates)
    shape = problem.shape(modes + 2 * local_planes(layout.channels))
    block = Block.blank(BlockSpec(tuple(range(layout.channels)), layout.impulses, problem.clock, shape))
    if readings < min(FEWEST_TO_FIT * layout.channels, LEAST_HELD_FROM):
        # Any model can pass through a handful of readings, and would be sure of it. The prior answers for them.
        scoring = Scoring(linear_prior(shape, problem.clock, seen, 0, problem.rng), Likelihood.of(windows), problem.rng)
        return Candidate(problem, seen, scoring, replace(block, linear=scoring.system))

    def trained(peaks: int, share: float = 1.0) -> Candidate:
        prior = linear_prior(shape, problem.clock, seen, peaks, problem.rng)
        candidate = Candidate(problem, seen, Scoring(prior, Likelihood.of(windows), problem.rng), block)
        candidate.train(budget, "learning the linear limit", share)
        return candidate

    if readings >= FEW_READINGS:
        return trained(modes)
    ladder = sorted({0, 1, min(2, modes), modes})
    tried: list[tuple[float, Candidate]] = []
    for peaks in ladder:
        candidate = trained(peaks, 1 / np.sqrt(len(ladder)))
        # The evidence does not know that each peak was picked from many.
        tried.append((candidate.scoring.surprise() + 2 * peaks, candidate))
        if budget.spent or (len(tried) > 2 and tried[-1][0] > tried[-2][0]):
            break
    return min(tried, key=lambda each: each[0])[1]


def realised(problem: Problem, linear: Candidate, series: Sequence[Series]) -> Candidate | None:
    """Untrained: the linear limit once more, started by subspace identification. For held inputs that vary."""
    if problem.layout.impulses or not any(np.ptp(each.inputs, axis=0).any() for each in series):
        return None
    step, shape = float(np.quantile(gaps(series), 0.5, method="lower")), linear.block.linear.shape
    if problem.settings.latent_size or not (shape.has("rotation") and shape.has("scaling")):
        return None  # It finds its own size and rates, which would overrule the user's.
    system = realise(on_grid(linear.block, series, step), step, replace(shape, waves=0, slow_waves=0))
    if system is None:
        return None
    spec = replace(linear.block.spec, linear=system.shape)
    return replace(Candidate.resuming(problem, replace(Block.blank(spec), linear=system), series), seen=linear.seen)
