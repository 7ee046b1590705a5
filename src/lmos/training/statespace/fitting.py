"""The default preset's fit: the linear limit first, and then as much more as held-out readings reward."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from threadpoolctl import threadpool_limits

from lmos.errors import InputError
from lmos.model.statespace.block import Block
from lmos.model.statespace.model import StateSpaceModel
from lmos.model.statespace.spec import EXPERTS, StateSpaceSpec
from lmos.model.statespace.spikes import spike_tolerance, without_spikes
from lmos.series import Layout, Series
from lmos.training.loop import Budget
from lmos.training.settings import Settings
from lmos.training.statespace import borrowing
from lmos.training.statespace.candidates import Candidate, Problem, gated_candidates, linear_candidate
from lmos.training.statespace.sampling import choose_clock, count_readings, finest_step
from lmos.training.statespace.trials import EXACT, Trial, hold_out, score, set_trials, widening

logger = logging.getLogger("lmos")

BLOCK_CHANNELS = 12
USUAL_SECONDS = 45.0
"""A `max_time` beyond this buys more windows and more passes over them."""
TRIALS = 48
MARGIN = 0.95
"""A richer model must cut the held-out error to this share."""


def fit(series: Sequence[Series], layout: Layout, settings: Settings, budget: Budget, *, seed: int) -> StateSpaceModel:
    settings = _checked(settings)
    if settings.use_clock is False:
        layout = replace(layout, clock="none")
    groups = _group_channels(series, layout.channels)
    effort = max(1.0, (budget.max_time or 0) / USUAL_SECONDS) / np.sqrt(len(groups))
    blocks = []
    # The matrices are too small for threads, which would only take cores from the likelihood.
    with threadpool_limits(1):
        for number, channels in enumerate(groups):
            own = [each.channels(channels) for each in series]
            share, rng = budget.share(1 / (len(groups) - number)), np.random.default_rng([seed, number])
            block = _fit_block(own, replace(layout, channels=len(channels)), settings, effort, share, rng)
            blocks.append(replace(block, spec=replace(block.spec, channels=channels)))
    return StateSpaceModel(StateSpaceSpec(tuple(block.spec for block in blocks)), blocks=blocks)


@dataclass(frozen=True)
class _Tried:
    candidate: Candidate
    error: float
    noise: float
    """The part of the error that the candidate puts down to the readings' noise."""
    widening: np.ndarray


def _fit_block(
    series: Sequence[Series],
    layout: Layout,
    settings: Settings,
    effort: float,
    budget: Budget,
    rng: np.random.Generator,
) -> Block:
    tolerance = spike_tolerance(series)
    series = [without_spikes(each, tolerance) for each in series]
    training, held = hold_out(series, rng)
    trials = set_trials(held, TRIALS, rng)
    problem = Problem(layout, settings, *choose_clock(series, layout), finest_step(series), effort, rng)

    def tried(candidate: Candidate, block: Block) -> _Tried:
        predictions = block.predict([trial.given for trial in trials], [trial.query for trial in trials])
        readings = count_readings([stretch.series.rows(slice(stretch.held, None)) for stretch in held])
        error = score(trials, [each.mean for each in predictions])
        noise = float(np.mean([each.noise.mean() for each in predictions]))
        logger.debug("tried %s error %.3g noise %.3g", block.system.shape, error, noise)
        return _Tried(candidate, error, noise, widening(trials, predictions, readings))

    def settled(best: _Tried) -> bool:
        return budget.spent or best.error < 1.25 * best.noise + 2 * EXACT

    linear = linear_candidate(problem, training)
    linear.train(budget.share(0.3))
    if not trials or budget.spent:
        return replace(linear.block, tolerance=tolerance)
    best = plain = tried(linear, linear.block)
    for gated in gated_candidates(problem, linear, training) if not settled(best) else ():
        gated.train(budget.share(0.45))
        if (result := tried(gated, gated.block)).error < MARGIN * best.error:
            best = result
        if settled(best) or (best.error < 0.15 * plain.error and effort <= 1 and not layout.inputs):
            break

    weight = affinity = 0.0
    if not settled(best) and best.error > 0.6 * plain.error and borrowing.can_borrow(linear.block, training):
        lenders = training[: borrowing.MOST]
        weight, affinity, gain = borrowing.tune(
            borrowing.with_templates(linear.block, lenders, problem.step), lenders, rng
        )
        logger.debug("templates %s %s %s", weight, affinity, gain)
        if gain < 1 and gain * plain.error < best.error:
            best = tried(linear, borrowing.with_templates(linear.block, lenders, problem.step, weight, affinity))
        else:
            weight = affinity = 0.0

    best.candidate.finish(series, budget)
    block = best.candidate.block
    if weight or affinity:
        block = borrowing.with_templates(block, series[: borrowing.MOST], problem.step, weight, affinity)
    return replace(block, tolerance=tolerance, widening=best.widening)


def _checked(settings: Settings) -> Settings:
    for name in ("levels", "encoder", "loss"):
        if getattr(settings, name) is not None:
            raise InputError(f"`{name}` is a setting of preset='paper'. Choose that preset, or leave it unset.")
    # Commuting factors make the same expert in either order.
    known = {frozenset(name.split("*")): name for name in EXPERTS}
    asked = [frozenset(name.split("*")) for name in settings.experts or EXPERTS]
    if unknown := [name for name, factors in zip(settings.experts or (), asked, strict=False) if factors not in known]:
        raise InputError(
            f"The default preset mixes only experts that commute, which are {', '.join(EXPERTS)}, but got "
            f"{unknown[0]!r}. Other experts go with preset='paper'."
        )
    return replace(
        settings, experts=tuple(dict.fromkeys(known[factors] for factors in asked)), top_k=settings.top_k or 4
    )


def _group_channels(series: Sequence[Series], channels: int) -> list[tuple[int, ...]]:
    """As few groups as will hold the channels, with those that move together in the same one."""
    if channels <= BLOCK_CHANNELS:
        return [tuple(range(channels))]
    values = np.concatenate([each.values for each in series[:1000]])
    values = np.nan_to_num(values[:: len(values) // 20_000 + 1])
    values /= np.linalg.norm(values, axis=0) + 1e-12
    order = leaves_list(linkage(np.maximum(1 - np.abs(values.T @ values), 0)[np.triu_indices(channels, 1)], "average"))
    return [tuple(sorted(part.tolist())) for part in np.array_split(order, -(-channels // BLOCK_CHANNELS))]
