"""The models that a fit tries: their sizes, their windows, and how long they train."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import equinox as eqx
import numpy as np

from lmos.model.statespace.block import STARTS, STENCIL, Block
from lmos.model.statespace.clock import Clock
from lmos.model.statespace.mixture import CLOCK_WAVES, ROOM
from lmos.model.statespace.spec import BlockSpec, GatedSpec, Shape
from lmos.series import DAY, Layout, Query, Series
from lmos.training.loop import Budget, keep_best
from lmos.training.settings import Settings
from lmos.training.statespace.curves import draw_curves
from lmos.training.statespace.likelihood import Likelihood
from lmos.training.statespace.realisation import on_grid, realise
from lmos.training.statespace.sampling import count_readings, gaps
from lmos.training.statespace.scoring import STEPS, Scoring
from lmos.training.statespace.sketch import Sketch, sketch
from lmos.training.statespace.spectrum import Survey, survey, with_daily_harmonics
from lmos.training.statespace.starts import gated_prior, linear_prior, local_planes, resumed_prior
from lmos.training.statespace.trials import LEAST_HELD_FROM
from lmos.training.statespace.windows import Cutter, Place, Windows

logger = logging.getLogger("lmos")

KNOTS_PER_CYCLE = 18
CURVE_TIMES = 192
SHOCKED_LENGTH = 320
AMPLE_SECONDS = 20.0
FEWEST_READINGS, FEW_READINGS = 7, 2500
LARGER_READINGS = 500
"""Fewer cannot pin down the experts of two planes."""
CLOSED = 0.03
"""One plane is tried first if it leaves less than this share of the channels unread."""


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

    def train(self, budget: Budget, label: str, share: float = 1.0) -> None:
        shape, scoring, effort = self.block.system.shape, self.scoring, self.problem.effort
        if shape.gated and not scoring.passes and not self._can_compile(budget):
            logger.info("`max_time` leaves no time for %s, so the weights stay as they are.", label)
            return
        each_step = 8 + 7 * shape.gated if shape.gated else 2 + 0.09 * shape.planes**2
        each_pass = sum(each_step * batch.weight.size + 2500 for batch in scoring.likelihood.batches)
        allowed = (GATED if shape.gated else LINEAR).microseconds * effort
        passes = int(share * np.clip(allowed / each_pass, 40, 400 * effort))
        rounds = scoring.rounds(passes)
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
        self.train(budget, "refining", 0.4)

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
        prior = resumed_prior(system, block.clock, seen, _freedom(problem.layout, series), problem.rng)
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
    if readings < min(FEWEST_READINGS * layout.channels, LEAST_HELD_FROM):
        # Any model can pass through a handful of readings, and would be sure of it. The prior answers for them.
        scoring = Scoring(linear_prior(shape, problem.clock, seen, 0, problem.rng), Likelihood.of(windows), problem.rng)
        return Candidate(problem, seen, scoring, replace(block, linear=scoring.system))
    ladder = sorted({0, 1, min(2, modes), modes}) if readings < FEW_READINGS else [modes]
    tried: list[tuple[float, Candidate]] = []
    for peaks in ladder:
        prior = linear_prior(shape, problem.clock, seen, peaks, problem.rng)
        candidate = Candidate(problem, seen, Scoring(prior, Likelihood.of(windows), problem.rng), block)
        candidate.train(budget, "learning the linear limit", 1 / np.sqrt(len(ladder)))
        # Akaike's criterion, made stricter: a peak was also picked from many.
        tried.append((candidate.scoring.loss + 1.5 * candidate.scoring.determined + 2 * peaks, candidate))
        if budget.spent or (len(tried) > 2 and tried[-1][0] > tried[-2][0]):
            break
    return min(tried, key=lambda each: each[0])[1]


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
    longer = _short_and_driven(layout, series) and len(series) < 5
    windows, places = problem.windows(series, spacing, 2 * GATED.length if longer else None)
    curves = draw_curves(linear.block, places, step, CURVE_TIMES)

    def promising(dimensions: int) -> Sketch | None:
        if dimensions > (problem.settings.latent_size or dimensions):
            return None
        drawn = sketch(curves, dimensions, problem.shape(2, (dimensions + 1) // 2), rng)
        if drawn is None:
            return None
        logger.debug("A sketch in %d dimensions has ratio %.2f and lacks %.3f.", dimensions, drawn.ratio, drawn.lack)
        # Coordinates made of derivatives show a law of sorts in any smooth curve, so they must show a clearer one.
        if drawn.ratio < (0.7 if eager and dimensions <= layout.channels else 0.35):
            return drawn
        faint = dimensions == 2 and drawn.ratio < 0.9 and drawn.lack < 0.04
        return drawn if eager and (faint or (layout.inputs and np.mean(drawn.misread**2) < to_beat)) else None

    def candidate(drawn: Sketch) -> Candidate:
        gated = len(drawn.rates)
        shape = problem.shape(gated + local_planes(layout.channels) + (layout.inputs > 0 and gated == 1), gated)
        block = replace(linear.block, encoder=drawn.encoder, starts=_spread_out(drawn.guesses))
        likelihood = Likelihood.of(windows._replace(guess=block.encode(curves.values)))
        scoring = Scoring(gated_prior(shape, seen, drawn, spacing, _freedom(layout, series), rng), likelihood, rng)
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


def _short_and_driven(layout: Layout, series: Sequence[Series]) -> bool:
    """Such a record visits each state about once. It gets longer free runs, and its experts less freedom."""
    return layout.inputs > 0 and sum(len(each.times) for each in series) < FEW_READINGS


def _freedom(layout: Layout, series: Sequence[Series]) -> float:
    """The most that the evidence may widen an expert's prior by."""
    return 1.5 if _short_and_driven(layout, series) else 30


def _compile_smoother(block: Block) -> None:
    """By asking about a series with no readings. This fills the time in which the likelihood is being compiled."""
    shape, zero = block.system.shape, np.zeros(1)
    unread = Series(zero, zero, np.full((1, shape.channels), np.nan), np.zeros((1, shape.inputs)))
    block.predict([unread], [Query(zero, zero)], retry=False)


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
