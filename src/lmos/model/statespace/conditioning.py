"""Conditions a system on series of any length, a few at a time and a chunk of steps at a time.

Every series goes through the same few compiled programs, and memory does not grow with its length.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from lmos.model.statespace.clock import Clock
from lmos.model.statespace.kalman import Anchor, Guide, Trace, run_filter
from lmos.model.statespace.mixture import ROOM
from lmos.model.statespace.planes import Matrix
from lmos.model.statespace.programs import Array, program
from lmos.model.statespace.smoother import Answer, Evidence, Interval, answer_before, answer_within, run_smoother
from lmos.model.statespace.steps import Route, Steps, stack, to_steps
from lmos.model.statespace.system import Belief, Guess, System
from lmos.series import Query

LANES = 16
CHUNK = 64
LONE_CHUNK = 1024
QUERY_BLOCK = 256
KEPT_CHUNKS = 32
"""Of the forward pass. Earlier ones are run again when the backward pass comes to them."""
PASSES, LONG_PASSES = 12, 2
"""The most Gauss-Newton steps on a gated system's path, and on one of over `LONE_CHUNK` readings."""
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
def _backward(
    system: System, evidence: Evidence, beliefs: Belief, traces: Trace, taken: Array
) -> tuple[Evidence, Interval]:
    return jax.vmap(run_smoother, (None, 0, 0, 0, 0))(system, evidence, beliefs, traces, taken)


@program
def _within(system: System, intervals: Interval, where: tuple[Array, Array], steps: Steps, remaining: Array) -> Answer:
    chosen = jax.tree.map(lambda part: part[where], intervals)
    return jax.vmap(answer_within, (None, 0, 0, 0))(system, chosen, steps, remaining)


@program
def _before(system: System, intervals: Interval, where: tuple[Array, Array], steps: Steps, _: Array) -> Answer:
    chosen = jax.tree.map(lambda part: part[where], intervals)
    return jax.vmap(answer_before, (None, 0, 0))(system, chosen, steps)


@dataclass(frozen=True)
class Conditioner:
    system: System
    clock: Clock
    shadows: Shadows | None = None

    def __call__(
        self, routes: Sequence[Route], queries: Sequence[Query], guesses: Guess | None = None
    ) -> Iterator[tuple[int, Posterior]]:
        """Each route's number and posterior, in no set order. A route must reach past its last query.

        A gated system needs `guesses` of where its gated planes start.
        """
        guesses = Guess(np.zeros((len(routes), 0), complex), np.zeros(len(routes))) if guesses is None else guesses
        order = sorted(range(len(routes)), key=lambda index: -len(routes[index].times))
        censored = any(each.below.any() for each in routes)
        while order:
            # A series much longer than the next few would leave the other lanes idle.
            longest, fourth = len(routes[order[0]].times), len(routes[order[3]].times) if len(order) > 3 else 0
            lanes, chunk = (1, LONE_CHUNK) if longest > max(LONE_CHUNK, 4 * fourth) else (LANES, CHUNK)
            batch, order = order[:lanes], order[lanes:]
            stacked = stack([routes[index] for index in batch], lanes, -(-longest // chunk) * chunk)
            sweep = _Sweep(self, stacked, Guess(*(part[np.resize(batch, lanes)] for part in guesses)), chunk, censored)
            yield from zip(batch, sweep.posteriors([queries[index] for index in batch]), strict=True)


class _Sweep:
    """The passes over one batch of stacked routes."""

    def __init__(self, conditioner: Conditioner, lanes: Route, guesses: Guess, chunk: int, censored: bool) -> None:
        self.system, self.clock, self.shadows = conditioner.system, conditioner.clock, conditioner.shadows
        self.lanes, self.guesses, self.censored = lanes, guesses, censored
        self.parts = [slice(start, start + chunk) for start in range(0, lanes.times.shape[1], chunk)]
        self.taken = ~np.isnan(lanes.values)
        self.columns = self._steps(slice(0, 1)).values.shape[-1]
        self.misfits = np.zeros((*self.taken.shape, self.columns))
        self.losses = np.zeros(self.taken.shape)
        self.guide: Guide | None = None
        if self.system.shape.gated:
            nowhere = Anchor(
                np.zeros((*self.taken.shape, self.system.shape.planes), complex), np.zeros(self.taken.shape)
            )
            self.guide = Guide(nowhere, nowhere, np.zeros_like(self.taken))

    def posteriors(self, queries: Sequence[Query]) -> Iterator[Posterior]:
        if self.guide:
            self._settle()
        asked = _Asked(queries, self.lanes, self.clock)
        channels = self.system.shape.channels
        answer = Answer(np.empty((len(asked.lane), channels, self.columns)), *np.empty((2, len(asked.lane), channels)))
        for part, intervals in self._intervals():
            for rows, early in asked.blocks(part):
                block = (_before if early else _within)(self.system, intervals, *asked.arguments(rows, part))
                for whole, piece in zip(answer, block, strict=True):
                    whole[rows] = piece
        ends = np.cumsum([len(query.times) for query in queries])
        for lane, (end, query) in enumerate(zip(ends, queries, strict=True)):
            own = Answer(*(whole[end - len(query.times) : end] for whole in answer))
            yield Posterior(
                own,
                self.misfits[lane, self.taken[lane]],
                np.nan_to_num(self.losses[lane, self.taken[lane]].sum(), nan=np.inf),
            )

    def _steps(self, part: slice) -> Steps:
        steps = to_steps(self.lanes, self.clock, part, censored=self.censored)
        if self.shadows is None:
            return steps
        shadows = self.shadows(self.lanes.clock[:, part], steps.channel)
        return steps._replace(values=np.concatenate([steps.values, steps.values - shadows], -1))

    def _intervals(self) -> Iterator[tuple[slice, Interval]]:
        """Filter, then smooth: each chunk's intervals, the last chunk first."""

        def forward(belief: Belief, part: slice) -> tuple[Belief, tuple[Belief, Trace]]:
            return _forward(self.system, belief, self._steps(part), jax.tree.map(lambda x: x[:, part], self.guide))

        belief = _begin(
            self.system,
            self.lanes.inputs[:, 0],
            self.clock.doubt(self.lanes.clock[:, 0]),
            self.guesses,
            np.zeros(self.columns),
        )
        checkpoints = []
        for number, part in enumerate(self.parts):
            after, (beliefs, traces) = forward(belief, part)
            self.misfits[:, part] = np.asarray(traces.innovation) / np.sqrt(np.asarray(traces.variance))[..., None]
            self.losses[:, part] = traces.loss
            checkpoints.append((belief, (beliefs, traces) if number >= len(self.parts) - KEPT_CHUNKS else None))
            belief = after
        square = np.zeros(belief.covariance.direct.shape, complex)
        evidence = Evidence(np.zeros(belief.mean.shape, complex), Matrix(square, square))
        for part in reversed(self.parts):
            belief, kept = checkpoints.pop()
            beliefs, traces = kept or forward(belief, part)[1]
            evidence, intervals = _backward(self.system, evidence, beliefs, traces, self.taken[:, part].astype(float))
            yield part, intervals

    def _settle(self) -> None:
        """Linearise about the smoothed path until it stays put. A lane stops on its own, whatever the others do."""
        assert self.guide is not None
        gated, radius = self.system.shape.gated, self.system.flow.features.reach.item() / ROOM
        limits = np.where(self.taken.sum(1) > LONE_CHUNK, LONG_PASSES, PASSES)
        # Past the last reading there is nothing to learn, and the flow is followed from the filter's own state.
        trusted = np.logical_or.accumulate(self.taken[:, ::-1], 1)[:, ::-1]
        path, moving = self.guide.before, trusted[:, 0]
        for number in range(PASSES):
            if not (active := moving & (number < limits)).any():
                break
            anchors = [jax.device_get(intervals.anchor) for _, intervals in self._intervals()][::-1]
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


class _Asked:
    """A batch's queries, each placed in the step whose elapsed time holds it. Step 0 stands for all earlier times."""

    def __init__(self, queries: Sequence[Query], lanes: Route, clock: Clock) -> None:
        self.lanes, self.clock = lanes, clock
        self.times = np.concatenate([query.times for query in queries])
        self.clocks = np.concatenate([query.clock for query in queries])
        self.lane = np.repeat(np.arange(len(queries)), [len(query.times) for query in queries])
        self.step = np.concatenate(
            [_step_of(query.times, times) for times, query in zip(lanes.times, queries, strict=False)]
        )
        self.order = np.argsort(self.step, kind="stable")
        self.sorted_steps = self.step[self.order]

    def blocks(self, part: slice) -> Iterator[tuple[np.ndarray, bool]]:
        """The rows of the queries in a chunk, in blocks of one size, and whether they come before the start."""
        first, inside, last = np.searchsorted(self.sorted_steps, [part.start, max(part.start, 1), part.stop])
        for low, high, early in ((first, inside, True), (inside, last, False)):
            for start in range(low, high, QUERY_BLOCK):
                yield self.order[np.minimum(np.arange(start, start + QUERY_BLOCK), high - 1)], early

    def arguments(self, rows: np.ndarray, part: slice) -> tuple[tuple[np.ndarray, np.ndarray], Steps, np.ndarray]:
        lane, step, times = self.lane[rows], self.step[rows], self.times[rows]
        held = self.lanes.held[lane, step]
        elapsed = np.abs(times - self.lanes.times[lane, np.maximum(step - 1, 0)])
        steps = Steps(
            elapsed, self.lanes.knotted[lane, step], held, held, None, self.clock.waves(self.clocks[rows]), *[None] * 4
        )
        return (lane, step - part.start), steps, self.lanes.times[lane, step] - times


def _step_of(asked: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A query at the start, where the subtraction of two clock times may have rounded either way, is not before it."""
    return np.maximum(np.searchsorted(times, asked, "right"), asked > times[0] * (1 + 1e-9))
