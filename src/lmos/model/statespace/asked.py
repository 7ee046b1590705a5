"""Places a batch's queries among the filter's steps, and hands them out in blocks of one size."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int

from lmos.model.statespace.clock import Clock
from lmos.model.statespace.steps import Routes, Steps
from lmos.series import Query

BLOCK = 256


class Asked:
    """Each query belongs to the step whose elapsed time holds it. Step 0 stands for all earlier times."""

    def __init__(self, queries: Sequence[Query], routes: Routes, lanes: Int[np.ndarray, " lane"], clock: Clock) -> None:
        self.steps, self.clock, self.heads = routes.steps, clock, routes.heads[lanes]
        self.times = np.concatenate([query.times for query in queries])
        self.clocks = np.concatenate([query.clock for query in queries])
        self.lane = np.repeat(np.arange(len(queries)), [len(query.times) for query in queries])
        spans = zip(queries, self.heads.tolist(), routes.sizes[lanes].tolist(), strict=False)
        found = [self.steps.times[head : head + size].searchsorted(query.times, "right") for query, head, size in spans]
        # A query at the start, where the subtraction of two clock times may have rounded either way, is not before it.
        self.step = np.maximum(np.concatenate(found), self.times > self.steps.times[self.heads][self.lane] * (1 + 1e-9))
        self.order = np.argsort(self.step, kind="stable")
        self.sorted_steps = self.step[self.order]

    def blocks(self, part: slice) -> Iterator[tuple[np.ndarray, bool]]:
        """The rows of the queries in a chunk, and whether they come before the start."""
        first, inside, last = np.searchsorted(self.sorted_steps, [part.start, max(part.start, 1), part.stop])
        for low, high, early in ((first, inside, True), (inside, last, False)):
            for start in range(low, high, BLOCK):
                yield self.order[np.minimum(np.arange(start, start + BLOCK), high - 1)], early

    def arguments(self, rows: np.ndarray, part: slice) -> tuple[tuple[np.ndarray, np.ndarray], Steps, np.ndarray]:
        """Where in the chunk they lie, the way to each from its step's start, and the time left to the step's end."""
        lane, step, times = self.lane[rows], self.step[rows], self.times[rows]
        place = self.heads[lane] + step
        held, elapsed = self.steps.held[place], np.abs(times - self.steps.times[place - (step > 0)])
        way = Steps(
            elapsed, self.steps.knotted[place], held, held, None, self.clock.waves(self.clocks[rows]), *[None] * 4
        )
        return (lane, step - part.start), way, self.steps.times[place] - times
