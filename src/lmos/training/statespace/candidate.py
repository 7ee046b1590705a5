"""A model that a fit tries: its windows, and how long it trains."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import equinox as eqx
import numpy as np

from lmos.model.statespace.block import STENCIL, Block
from lmos.model.statespace.clock import Clock
from lmos.model.statespace.mixture import CLOCK_WAVES, ROOM
from lmos.model.statespace.spec import Shape
from lmos.series import Layout, Query, Series
from lmos.training.loop import Budget, keep_best
from lmos.training.settings import Settings
from lmos.training.statespace.curves import draw_curves
from lmos.training.statespace.likelihood import Likelihood
from lmos.training.statespace.scoring import STEPS, Scoring
from lmos.training.statespace.spectrum import Survey, survey
from lmos.training.statespace.starts import resumed_prior
from lmos.training.statespace.windows import Cutter, Place, Windows

logger = logging.getLogger("lmos")

SHOCKED_LENGTH = 320
AMPLE_SECONDS = 20.0
FEW_READINGS = 2500


@dataclass(frozen=True)
class Allowance:
    """What one candidate gets in a usual fit. Work is counted and not timed, so that a seed gives one model."""

    length: int
    steps: int
    """Of a window, and of all windows."""
    microseconds: float
    """Of one core, as estimated from the sizes."""


LINEAR, GATED = Allowance(160, 10_000, 7e6), Allowance(128, 6_000, 11e6)


@dataclass(frozen=True)
class Problem:
    """What all the candidates for one block share."""

    layout: Layout
    settings: Settings
    clock: Clock
    slow_waves: int
    step: float
    effort: float
    """1 for a usual fit."""
    rng: np.random.Generator
    spectral_start: bool = True

    def shape(self, planes: int, gated: int = 0) -> Shape:
        layout, experts, top_k = self.layout, self.settings.experts, self.settings.top_k
        assert experts and top_k
        waves = len(self.clock.frequencies)
        waves, slow = (min(waves, CLOCK_WAVES), 0) if gated else (waves, self.slow_waves)
        return Shape(layout.channels, layout.inputs, planes, gated, waves, slow, experts, top_k)

    def windows(
        self,
        series: Sequence[Series],
        spacing: float | None = None,
        length: int | None = None,
        *,
        shocked: bool = False,
    ) -> tuple[Windows, list[Place]]:
        clock, allowance = (self.clock, LINEAR) if spacing is None else (self.clock.first(CLOCK_WAVES), GATED)
        cutter = Cutter(self.layout.impulses, clock, spacing, self.rng, shocked)
        return cutter.cut(series, length or allowance.length, allowance.steps * np.sqrt(self.effort), shrink=not length)


@dataclass
class Candidate:
    """A block in training."""

    problem: Problem
    seen: Survey
    scoring: Scoring
    block: Block
    compiling: float | None = None
    """The seconds that its smoother took to compile, if they were counted."""

    def train(self, budget: Budget, label: str, share: float = 1.0, overtime: float = 0.0) -> None:
        """`share` and `overtime` are parts of the allowance."""
        shape, scoring, effort = self.block.system.shape, self.scoring, self.problem.effort
        if shape.gated and not scoring.passes and not self._can_compile(budget):
            logger.info("`max_time` leaves no time for %s, so the weights stay as they are.", label)
            return
        each_step = 8 + 7 * shape.gated if shape.gated else 2 + 0.09 * shape.planes**2
        each_pass = sum(each_step * batch.weight.size + 2500 for batch in scoring.likelihood.batches)
        allowed = (GATED if shape.gated else LINEAR).microseconds * effort
        whole = np.clip(allowed / each_pass, 40, 400 * effort)
        passes = int(share * whole)
        rounds = scoring.rounds(passes, int(overtime * whole))
        with ThreadPoolExecutor(1) as spare_core:
            if not scoring.passes:
                spare_core.submit(_compile_smoother, self.block)
            system = keep_best(rounds, budget, label=label, expected=passes // (STEPS + 3) + 2).best
        readings = scoring.likelihood.readings
        block = replace(self.block, gated=system) if shape.gated else replace(self.block, linear=system)
        estimation = scoring.determined / max(readings - scoring.determined, readings / 4, 1)
        self.block = replace(block, estimation=np.array(estimation))

    def refine(self, series: Sequence[Series], budget: Budget) -> None:
        """Go on from here with all the series, now that none is needed for trials."""
        length = self.scoring.likelihood.batches[0].weight.shape[1]
        self.scoring.likelihood = Likelihood.of(_windows_for(self.block, self.problem, series, length))
        self.train(budget, "refining", 0.4, overtime=0 if self.block.spec.gated else 1)

    def _can_compile(self, budget: Budget) -> bool:
        """A compilation cannot be cut short, and the likelihood's takes about twice as long as the smoother's."""
        if self.compiling is None and budget.remaining < AMPLE_SECONDS:
            start = budget.clock()
            _compile_smoother(self.block)
            self.compiling = budget.clock() - start
        return budget.remaining > 2 * (self.compiling or 0)

    @staticmethod
    def resuming(problem: Problem, block: Block, series: Sequence[Series]) -> "Candidate":
        """Ready to go on from the block's weights."""
        windows, system = _windows_for(block, problem, series), block.system
        if system.shape.gated:
            reach = np.maximum(system.flow.features.reach, ROOM * np.linalg.norm(windows.guess, axis=1).max())
            system = eqx.tree_at(lambda each: each.flow.features.reach, system, reach)
        seen = survey(windows, system.shape.channels, 0, problem.step, flat=True)
        prior = resumed_prior(system, block.clock, seen, freedom(problem.layout, series), problem.rng)
        return Candidate(problem, seen, Scoring.resuming(prior, Likelihood.of(windows), problem.rng), block)


def _windows_for(block: Block, problem: Problem, series: Sequence[Series], length: int | None = None) -> Windows:
    shape, gated = block.system.shape, block.spec.gated
    problem = replace(problem, clock=block.clock)
    if not gated:
        return problem.windows(
            series, None, length or (SHOCKED_LENGTH if shape.shocks else None), shocked=shape.shocks > 0
        )[0]
    windows, places = problem.windows(series, gated.spacing, length)
    return windows._replace(
        guess=block.encode(draw_curves(block.linear_limit(), places, gated.encoder_step, STENCIL).values)
    )


def short_and_driven(layout: Layout, series: Sequence[Series]) -> bool:
    """Such a record visits each state about once. It gets longer free runs, and its experts less freedom."""
    return layout.inputs > 0 and sum(len(each.times) for each in series) < FEW_READINGS


def freedom(layout: Layout, series: Sequence[Series]) -> float:
    """The most that the evidence may widen an expert's prior by."""
    return 1.5 if short_and_driven(layout, series) else 30


def _compile_smoother(block: Block) -> None:
    """By asking about a series with no readings. This fills the time in which the likelihood is being compiled."""
    shape, zero = block.system.shape, np.zeros(1)
    unread = Series(zero, zero, np.full((1, shape.channels), np.nan), np.zeros((1, shape.inputs)))
    block.predict([unread], [Query(zero, zero)], retry=False)
