"""Conditions a system on series of any length, a few at a time and a chunk of steps at a time.

Every series goes through the same few compiled programs, and memory does not grow with its length.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from lmos import progress
from lmos.model.statespace.asked import Asked
from lmos.model.statespace.clock import Clock
from lmos.model.statespace.kalman import Anchor, Guide, Trace, run_filter
from lmos.model.statespace.mixture import ROOM
from lmos.model.statespace.planes import Matrix
from lmos.model.statespace.programs import Array, in_parallel, program, sharded
from lmos.model.statespace.smoother import Answer, Evidence, Interval, answer_before, answer_within, run_smoother
from lmos.model.statespace.steps import Routes, Steps, to_steps
from lmos.model.statespace.system import Belief, Guess, System
from lmos.series import Query

USUAL, LONE, CROWD = (16, 64), (1, 1024), (64, 16)
"""Series side by side, and steps in a chunk."""
CROWDED = 512
"""From this many short series, they pay for programs of their own."""
KEPT_CHUNKS = 16
"""Of the forward pass. Earlier ones are run again when the backward pass comes to them."""
PASSES, LONG_PASSES = 12, 2
"""The most Gauss-Newton steps on a gated system's path, and on one of over a lone chunk of readings."""
STRIDE = 0.5
"""The farthest that one of them moves a state."""
SETTLED = 0.03

Shadows = Callable[[Float[np.ndarray, "*time"], np.ndarray], Float[np.ndarray, "*time shadow"]]
"""Curves to take off the readings, at given clock times and channels. Each gives the result one more column."""


class Posterior(NamedTuple):
    """Of one series."""

    answer: Answer
    misfits: Float[np.ndarray, "reading column"]
    """Each reading's innovation in standard deviations, in the route's order."""
    loss: float
    """The readings' negative log-likelihood."""


@program
def _begin(system: System, inputs: Array, doubt: Array, guesses: Guess, columns: Array) -> Belief:
    mean, covariance = jax.vmap(Belief.near)(jax.vmap(system.start)(inputs, doubt), guesses)
    return Belief(mean + columns[:, None], covariance)


@program
def _forward(system: System, belief: Belief, steps: Steps, guide: Guide | None) -> tuple[Belief, tuple[Belief, Trace]]:
    return jax.vmap(run_filter, (None, 0, 0, 0))(system, belief, steps, guide)


@program
def _skim(system: System, belief: Belief, steps: Steps) -> tuple[Belief, tuple[None, Trace]]:
    """As `_forward` for a linear system, keeping only what the likelihood needs."""
    belief, (_, traces) = jax.vmap(run_filter, (None, 0, 0))(system, belief, steps)
    return belief, (None, traces._replace(response=None, row=None, gain=None))  # type: ignore[arg-type]


@program
def _backward(
    system: System, evidence: Evidence, beliefs: Belief, traces: Trace, taken: Array
) -> tuple[Evidence, Evidence, Anchor | None]:
    return jax.vmap(run_smoother, (None, 0, 0, 0, 0))(system, evidence, beliefs, traces, taken)


@partial(program, static=("early", "spread"))
def _answer(
    system: System,
    intervals: Interval,
    where: tuple[Array, Array],
    steps: Steps,
    remaining: Array,
    *,
    early: bool,
    spread: bool,
) -> Answer:
    chosen = jax.tree.map(lambda part: part[where], intervals)
    if early:
        return jax.vmap(partial(answer_before, system, spread=spread))(chosen, steps)
    return jax.vmap(partial(answer_within, system, spread=spread))(chosen, steps, remaining)


@dataclass(frozen=True)
class Conditioner:
    system: System
    clock: Clock
    shadows: Shadows | None = None

    def __call__(
        self, routes: Routes, queries: Sequence[Query], guesses: Guess | None = None
    ) -> Iterator[tuple[int, Posterior]]:
        """Each route's number and posterior, in no set order. A route must reach past its last query.

        A gated system needs `guesses` of where its gated planes start.
        """
        guesses = Guess(np.zeros((len(queries), 0), complex), np.zeros(len(queries))) if guesses is None else guesses
        censored, spread = bool(routes.steps.below.any()), any(query.spread for query in queries)
        batches = list(_batches(routes.sizes))
        # Each chunk is gone over forwards and backwards, and by a gated system about three times.
        tick = progress.counter(sum(len(batch.parts) for batch in batches) * (6 if self.system.shape.gated else 2))
        task = _Task(self, routes, censored, spread, tick)

        def run(batch: _Batch) -> list[tuple[int, Posterior]]:
            sweep = _Sweep(task, batch, Guess(*(part[batch.lanes] for part in guesses)))
            return list(zip(batch.own, sweep.posteriors([queries[index] for index in batch.own]), strict=True))

        return chain.from_iterable(in_parallel(run, batches))


class _Task(NamedTuple):
    """What the batches of one call share."""

    conditioner: Conditioner
    routes: Routes
    censored: bool
    spread: bool
    tick: Callable[[], None]


class _Batch(NamedTuple):
    own: list[int]
    lanes: Int[np.ndarray, " lane"]
    """The same routes, repeated to fill the lanes."""
    parts: list[slice]


def _batches(sizes: Int[np.ndarray, " series"]) -> Iterator[_Batch]:
    """The longest routes first, each with others of a like length."""
    order, start = np.argsort(-sizes, kind="stable"), 0
    crowded = np.count_nonzero(sizes <= 2 * CROWD[1]) >= CROWDED
    while start < len(order):
        longest, fourth = sizes[order[start]], sizes[order[start + 3]] if start + 3 < len(order) else 0
        lanes, chunk = CROWD if crowded and longest <= 2 * CROWD[1] else USUAL
        if longest > max(LONE[1], 4 * fourth):  # It would leave the other lanes idle.
            lanes, chunk = LONE
        own = order[start : (start := start + lanes)]
        yield _Batch(own.tolist(), np.resize(own, lanes), [slice(at, at + chunk) for at in range(0, longest, chunk)])


class _Sweep:
    """The passes over one batch of routes."""

    def __init__(self, task: _Task, batch: _Batch, guesses: Guess) -> None:
        conditioner, self.routes, self.censored, self.spread, self.tick = task
        self.system, self.clock, self.shadows = conditioner.system, conditioner.clock, conditioner.shadows
        self.batch = batch
        self.taken = np.zeros((len(batch.lanes), batch.parts[-1].stop), bool)
        self.first_steps = [self._lay_out(part) for part in batch.parts[:KEPT_CHUNKS]]
        self.columns = self.first_steps[0].values.shape[-1]
        self.misfits, self.losses = np.zeros((*self.taken.shape, self.columns)), np.zeros(self.taken.shape)
        first = self.routes.steps[self.routes.heads[batch.lanes]]
        self.start = _begin(self.system, first.inputs, self.clock.doubt(first.clock), guesses, np.zeros(self.columns))
        self.guide: Guide | None = None
        if self.system.shape.gated:
            nowhere = Anchor(
                np.zeros((*self.taken.shape, self.system.shape.planes), complex), np.zeros(self.taken.shape)
            )
            self.guide = Guide(nowhere, nowhere, np.zeros_like(self.taken))

    def posteriors(self, queries: Sequence[Query]) -> Iterator[Posterior]:
        if self.guide:
            self._settle()
        answer, end = self._answer(Asked(queries, self.routes, self.batch.lanes, self.clock)), 0
        losses = np.nan_to_num(np.where(self.taken, self.losses, 0).sum(1), nan=np.inf)
        for lane, query in enumerate(queries):
            own = slice(end, end := end + len(query.times))
            yield Posterior(
                Answer(*(whole[own] for whole in answer)), self.misfits[lane, self.taken[lane]], losses[lane]
            )

    def _answer(self, asked: Asked) -> Answer:
        shape = len(asked.lane), self.system.shape.channels
        variances = np.empty((2, *shape)) if self.spread else np.broadcast_to(0.0, (2, *shape))
        answer = Answer(np.empty((*shape, self.columns)), *variances)
        if not len(asked.lane):
            self._filter(kept=0)
        for part, intervals, _ in self._smooth() if len(asked.lane) else ():
            for rows, early in asked.blocks(part):
                block = _answer(self.system, intervals, *asked.arguments(rows, part), early=early, spread=self.spread)
                for whole, piece in zip(answer, block if self.spread else block[:1], strict=False):
                    whole[rows] = piece
        return answer

    def _steps(self, number: int) -> Steps:
        return self.first_steps[number] if number < KEPT_CHUNKS else self._lay_out(self.batch.parts[number])

    def _lay_out(self, part: slice) -> Steps:
        lanes = self.routes.stacked(self.batch.lanes, slice(part.start - 1, part.stop))
        steps = to_steps(lanes, self.clock, censored=self.censored)
        self.taken[:, part] = steps.taken
        if self.shadows is not None:
            shadows = self.shadows(lanes.clock[:, 1:], steps.channel)
            steps = steps._replace(values=np.concatenate([steps.values, steps.values - shadows], -1))
        return sharded(steps)

    def _forward(self, belief: Belief, number: int) -> tuple[Belief, tuple[Belief, Trace]]:
        guide = jax.tree.map(lambda whole: whole[:, self.batch.parts[number]], self.guide)
        return _forward(self.system, belief, self._steps(number), guide)

    def _filter(self, kept: int) -> list[tuple[Belief, Any]]:
        """Each chunk's first belief, and for the last few what the smoother needs of it."""
        belief, checkpoints = self.start, []
        for number, part in enumerate(self.batch.parts):
            keep = number >= len(self.batch.parts) - kept
            after, passed = (
                self._forward(belief, number) if keep or self.guide else _skim(self.system, belief, self._steps(number))
            )
            traces = passed[1]
            self.misfits[:, part] = np.asarray(traces.innovation) / np.sqrt(np.asarray(traces.variance))[..., None]
            self.losses[:, part] = traces.loss
            checkpoints.append((belief, passed if keep else None))
            belief = after
            self.tick()
        return checkpoints

    def _smooth(self) -> Iterator[tuple[slice, Interval, Anchor | None]]:
        """Filter, then smooth: each chunk's intervals and anchors, the last chunk first."""
        checkpoints = self._filter(KEPT_CHUNKS)
        numbers = range(len(checkpoints) - 1, -1, -1)

        def filtered(number: int) -> tuple[Belief, Trace]:
            belief, kept = checkpoints[number]
            return kept or jax.block_until_ready(self._forward(belief, number)[1])

        square = np.zeros(self.start.covariance.direct.shape, complex)
        weight = Matrix(square, square) if self.spread or self.guide else None
        evidence = Evidence(np.zeros(self.start.mean.shape, complex), weight)
        chunks = in_parallel(filtered, numbers) if len(numbers) > KEPT_CHUNKS else map(filtered, numbers)
        for number, (beliefs, traces) in zip(numbers, chunks, strict=True):
            part = self.batch.parts[number]
            evidence, at_end, anchors = _backward(self.system, evidence, beliefs, traces, 1.0 * self.taken[:, part])
            self.tick()
            yield part, Interval(beliefs, anchors and anchors.spread, traces.response, at_end), anchors

    def _settle(self) -> None:
        """Linearise about the smoothed path until it stays put. A lane stops on its own, whatever the others do."""
        assert self.guide is not None
        gated, radius = self.system.shape.gated, self.system.flow.features.reach.item() / ROOM
        self.taken[:] = ~np.isnan(self.routes.stacked(self.batch.lanes, slice(0, self.taken.shape[1])).values)
        limits = np.where(self.taken.sum(1) > LONE[1], LONG_PASSES, PASSES)
        # Past the last reading there is nothing to learn, and the flow is followed from the filter's own state.
        trusted = np.logical_or.accumulate(self.taken[:, ::-1], 1)[:, ::-1]
        path, moving = self.guide.before, trusted[:, 0]
        for number in range(PASSES):
            if not (active := moving & (number < limits)).any():
                break
            anchors = [jax.device_get(anchors) for *_, anchors in self._smooth()][::-1]
            state, spread = jax.tree.map(lambda *parts: np.nan_to_num(np.concatenate(parts, 1)), *anchors)
            state = _clipped(state, gated, radius)
            if number:
                change = np.linalg.norm((state - path.state)[..., :gated], axis=-1)
                moving = np.where(active, (change * trusted).max(1) > SETTLED, moving)
                state = path.state + _clipped(state - path.state, gated, STRIDE)
            path = Anchor(
                np.where(active[:, None, None], state, path.state), np.where(active[:, None], spread, path.spread)
            )
            self.guide = Guide(path, jax.tree.map(lambda part: np.roll(part, -1, 1), path), trusted)


def _clipped(states: np.ndarray, gated: int, radius: float) -> np.ndarray:
    return states / np.maximum(1, np.linalg.norm(states[..., :gated], axis=-1, keepdims=True) / radius)
