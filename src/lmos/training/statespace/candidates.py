"""The models that a fit tries: their sizes, their windows, where they start and how long they train."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import equinox as eqx
import numpy as np

from lmos.model.statespace.block import STARTS, STENCIL, Block
from lmos.model.statespace.clock import Clock
from lmos.model.statespace.mixture import CLOCK_WAVES, Features
from lmos.model.statespace.spec import BlockSpec, GatedSpec, Shape
from lmos.series import Layout, Query, Series
from lmos.training.loop import Budget, keep_best
from lmos.training.settings import Settings
from lmos.training.statespace.likelihood import Likelihood
from lmos.training.statespace.prior import E, gated_prior, linear_prior, local_planes
from lmos.training.statespace.sampling import count_readings
from lmos.training.statespace.scoring import STEPS, Scoring
from lmos.training.statespace.sketch import Curves, sketch
from lmos.training.statespace.spectrum import Survey, survey
from lmos.training.statespace.windows import Place, Windows, cut, plan, whole_route

logger = logging.getLogger("lmos")

KNOTS_PER_CYCLE = E("KN", 18)
CURVE_TIMES = 192
CURVE_ROWS = 1000


@dataclass(frozen=True)
class Problem:
    """What all the candidates of one block share."""

    layout: Layout
    settings: Settings
    clock: Clock
    slow_waves: int
    step: float
    effort: float
    """1 for a usual fit."""
    rng: np.random.Generator

    def shape(self, planes: int, gated: int = 0) -> Shape:
        assert self.settings.experts and self.settings.top_k
        waves = len(self.clock.frequencies)
        waves, slow = (min(waves, CLOCK_WAVES), 0) if gated else (waves, self.slow_waves)
        return Shape(
            self.layout.channels,
            self.layout.inputs,
            planes,
            gated,
            waves,
            slow,
            self.settings.experts,
            self.settings.top_k,
        )

    def windows(
        self, series: Sequence[Series], spacing: float | None = None, length: int | None = None
    ) -> tuple[Windows, list[Place]]:
        clock = self.clock if spacing is None else self.clock.first(CLOCK_WAVES)
        if len(series) > 2000:
            series = [series[index] for index in self.rng.choice(len(series), 2000, replace=False)]
        lengths = [len(whole_route(each, self.layout.impulses, clock, spacing).times) for each in series]
        work = (E("WL", 10_000) if spacing is None else E("WG", 6_000)) * np.sqrt(self.effort)
        longest = int(E("TL", 160) if spacing is None else E("TG", 128))
        count, length = plan(lengths, length or longest, int(work), exact=length is not None)
        return cut(series, self.layout.impulses, clock, spacing, count, length, self.rng)


@dataclass
class Candidate:
    """A block in training."""

    problem: Problem
    seen: Survey
    scoring: Scoring
    block: Block

    def train(self, budget: Budget, share: float = 1.0, *, fresh: bool = True) -> None:
        shape, batches = self.block.system.shape, self.scoring.likelihood.batches
        # Work is counted and not timed, so that a seed gives one model. The unit is about a microsecond of one core.
        each_step = 8 + 7 * shape.gated if shape.gated else 2 + 0.09 * shape.planes**2
        each_pass = each_step * sum(batch.weight.size for batch in batches) + 2500 * len(batches)
        allowed = (E("SG", 11e6) if shape.gated else E("SL", 7e6)) * self.problem.effort
        passes = int(share * np.clip(allowed / each_pass, 40, 400 * self.problem.effort))
        label = "refining" if not fresh else "learning the experts" if shape.gated else "learning the linear limit"
        rounds = self.scoring.rounds(passes, warm_up=fresh and shape.gated > 0)
        system = keep_best(rounds, budget, label=label, expected=passes // (STEPS + 3) + 2).best
        readings = self.scoring.likelihood.readings
        estimation = np.array(self.scoring.determined / max(readings - self.scoring.determined, readings / 4, 1))
        self.block = replace(self.block, estimation=estimation, **{"gated" if shape.gated else "linear": system})

    def finish(self, series: Sequence[Series], budget: Budget) -> None:
        """Go on from here with all the series, now that none is needed for trials."""
        if budget.spent:
            return
        gated, length = self.block.spec.gated, self.scoring.likelihood.batches[0].weight.shape[1]
        windows, places = self.problem.windows(series, gated.spacing if gated else None, length)
        if gated:
            curves = _curves(self.block.linear_limit(), places, gated.encoder_step, STENCIL)
            windows = windows._replace(guess=self.block.encode(curves.values))
        self.scoring.likelihood = Likelihood.of(windows)
        self.train(budget, E("FIN", 0.4), fresh=False)


def linear_candidate(problem: Problem, series: Sequence[Series]) -> Candidate:
    layout, (windows, _) = problem.layout, problem.windows(series)
    modes = int(
        np.clip(
            count_readings(series) // 40, 1, E("MODES", 4) + 2 * (layout.channels > 2 or layout.clock == "calendar")
        )
    )
    if problem.settings.latent_size:
        modes = problem.settings.latent_size // 2
    seen = survey(windows, layout.channels, max(modes, 3), problem.step)
    shape = problem.shape(modes + 2 * local_planes(layout.channels))
    scoring = Scoring(linear_prior(shape, problem.clock, seen, problem.rng), Likelihood.of(windows), problem.rng)
    spec = BlockSpec(tuple(range(layout.channels)), layout.impulses, problem.clock, shape)
    logger.debug(
        "linear %s %s rates %s %s",
        windows.weight.shape,
        len(scoring.position),
        seen.rates.round(4),
        seen.shares.round(2),
    )
    return Candidate(problem, seen, scoring, Block.blank(spec))


def gated_candidates(problem: Problem, linear: Candidate, series: Sequence[Series]) -> Iterator[Candidate]:
    """One gated plane and then two, each only if a sketch finds a nonlinear law of that size."""
    layout, seen, rng = problem.layout, linear.seen, problem.rng
    spacing = problem.settings.knot_spacing or _knot_spacing(seen, problem.step)
    step = min(problem.step, spacing) * max(1, round(spacing / problem.step / 2))
    windows, places = problem.windows(series, spacing)
    curves = _curves(linear.block, places, step, CURVE_TIMES)
    sketches = []
    for dimensions in range(2, min(4, problem.settings.latent_size or 4) + 1):
        features = Features(shape := problem.shape(2, (dimensions + 1) // 2))
        weight = rng.normal(size=features.weight.shape) / np.sqrt(features.weight.shape[1] / 2)
        drawn = sketch(
            curves, dimensions, eqx.tree_at(lambda each: each.weight, features, weight), Features.families(shape)
        )
        if drawn:
            logger.debug(
                "sketch %s ratio %.3f closure %.3f spacing %s %s",
                dimensions,
                drawn.ratio,
                drawn.closure,
                spacing,
                windows.weight.shape,
            )
        if drawn and drawn.ratio < E("RATIO", 0.85):
            sketches.append(drawn)
    larger = [each for each in sketches if len(each.rates) == 2]
    chosen = [each for each in sketches if len(each.rates) == 1] + sorted(larger, key=lambda each: each.closure)[:1]
    if len(chosen) == 2 and chosen[0].closure + np.mean(chosen[0].misread ** 2) > 0.15 + chosen[1].closure:
        chosen = chosen[1:]
    for drawn in chosen:
        gated = len(drawn.rates)
        shape = problem.shape(gated + local_planes(layout.channels) + (layout.inputs > 0 and gated == 1), gated)
        block = replace(linear.block, encoder=drawn.encoder, starts=_spread_out(drawn.guesses))
        likelihood = Likelihood.of(windows._replace(guess=block.encode(curves.values)))
        scoring = Scoring(gated_prior(shape, seen, drawn, spacing, rng), likelihood, rng)
        spec = replace(linear.block.spec, gated=GatedSpec(shape, spacing, step))
        yield Candidate(problem, seen, scoring, replace(block, gated=scoring.system, spec=spec))


def _knot_spacing(seen: Survey, step: float) -> float:
    """A share of the main cycle, shortened by its harmonics, and in tune with the rows' grid."""
    speeds = np.abs(seen.rates)
    near = speeds < 6 * speeds[0]
    cycle = 2 * np.pi / np.sqrt(np.average(speeds[near] ** 2, weights=np.maximum(seen.shares[near], 1e-9)))
    wanted = min(cycle, 0.7 * seen.span) / KNOTS_PER_CYCLE
    return float(step * max(1, np.floor(wanted / step + 0.2)) if step < 2.5 * wanted else step / np.ceil(step / wanted))


def _curves(linear: Block, places: Sequence[Place], step: float, count: int) -> Curves:
    """The linear limit's curves from each window's start. to its end."""
    pieces, queries, inputs = [], [], []
    for series, start, _, clock in places:
        times = start + step * np.arange(count + 1)
        first, last = np.searchsorted(series.times, times[[0, -1]])
        first = max(0, min(first, len(series.times) - 1) - 32)
        pieces.append(series.rows(slice(first, min(last + 64, first + CURVE_ROWS))))
        queries.append(Query(times[:-1] - series.times[first], clock + times[:-1] - start))
        rows = np.maximum(np.searchsorted(series.times, times + step / 2, "right") - 1, 0)
        kicks = np.cumsum(series.inputs[:, linear.spec.impulses].any(1))[rows]
        kicked = np.convolve(np.diff(kicks), np.ones(3), "same") > 0
        held = series.inputs[rows[:-1]] * ~np.isin(np.arange(series.inputs.shape[1]), linear.spec.impulses)
        inputs.append(np.where(kicked[:, None], np.nan, held))
    values = np.array([each.mean for each in linear.predict(pieces, queries)])
    for curve, place, piece, query in zip(values, places, pieces, queries, strict=True):
        known = min(place.end - place.start, piece.times[-1] - query.times[0])
        curve[max(STENCIL, int(known / step) + 1) :] = np.nan
    return Curves(values, np.array(inputs), linear.spec.clock.waves(np.array([query.clock for query in queries])), step)


def _spread_out(guesses: np.ndarray) -> np.ndarray:
    """Starts that cover the guesses: each is the one farthest from those before it."""
    chosen = guesses[:1]
    while len(chosen) < STARTS:
        distances = np.linalg.norm(guesses[:, None] - chosen, axis=-1).min(1)
        chosen = np.vstack([chosen, guesses[distances.argmax()]])
    return np.stack(np.split(chosen, 2, axis=1), -1)
