"""The one host loop that trains every model, whatever its optimiser."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from threading import Event
from typing import Generic, TypeVar

from lmos.errors import FitError

Candidate = TypeVar("Candidate")


@dataclass(frozen=True)
class Budget:
    """What a fit may spend, counted from the moment this is made, and where it reports.

    All the stages of one fit draw on one budget, so the deadline or a Ctrl-C ends them all.
    """

    max_time: float | None = None
    """In seconds."""
    progress: Callable[[str, float], None] | None = None
    """Takes a label and the fraction done."""
    clock: Callable[[], float] = field(default=lambda: time.monotonic(), kw_only=True, repr=False)
    """`time.process_time` makes it a budget of processor time, which other work on the machine does not eat into."""
    _start: float = field(default=math.nan, kw_only=True, repr=False, compare=False)
    _interrupt: Event = field(default_factory=Event, kw_only=True, repr=False, compare=False)

    def __post_init__(self) -> None:
        if math.isnan(self._start):
            object.__setattr__(self, "_start", self.clock())

    @property
    def remaining(self) -> float:
        """Seconds left: infinite without a limit, and zero after Ctrl-C."""
        if self._interrupt.is_set():
            return 0.0
        return math.inf if self.max_time is None else max(0.0, self._start + self.max_time - self.clock())

    @property
    def spent(self) -> bool:
        return self.remaining == 0

    @property
    def fraction_spent(self) -> float:
        """How far the clock has run, from 0 to 1. Always 0 without a limit, so that it cannot steer a seeded fit."""
        if self.max_time is None:
            return 0.0
        return 1.0 if self.spent else 1 - self.remaining / self.max_time

    def share(self, fraction: float) -> "Budget":
        """A budget for one stage, which starts now and has `fraction` of the time left."""
        max_time = None if self.max_time is None else fraction * self.remaining
        return Budget(max_time, self.progress, clock=self.clock, _interrupt=self._interrupt)

    def interrupt(self) -> None:
        self._interrupt.set()

    def report(self, label: str, fraction: float) -> None:
        if self.progress is not None:
            self.progress(label, min(1.0, fraction))


@dataclass(frozen=True)
class Outcome(Generic[Candidate]):
    """The best candidate of a run."""

    best: Candidate
    score: float


def keep_best(
    candidates: Iterable[tuple[Candidate, float]],
    budget: Budget,
    *,
    label: str = "training",
    expected: int | None = None,
    patience: int | None = None,
    tolerance: float = 0.0,
) -> Outcome[Candidate]:
    """Draw (candidate, validation score) pairs, one per stretch of training, and keep the lowest finite score.

    Stops when the pairs run out, when `patience` stretches in a row fail to gain more than `tolerance`, at the
    deadline, or on Ctrl-C. One pair is drawn even if the budget is spent, so yield the untrained model first if it is
    an acceptable answer. `expected` is the likely number of stretches, for the progress report only.

    Raises `FitError` if no score was finite. A Ctrl-C that comes before any finite score is passed on.
    """
    best: tuple[Candidate, float] | None = None
    to_beat, stale, stretches = math.inf, 0, 0
    try:
        budget.report(label, 0.0)
        for candidate, raw_score in candidates:
            score = float(raw_score)
            stretches, stale = stretches + 1, stale + 1
            if math.isfinite(score):
                if best is None or score < best[1]:
                    best = candidate, score
                if score < to_beat:
                    to_beat, stale = score - tolerance, 0
            budget.report(label, max(stretches / expected if expected else 0.0, budget.fraction_spent))
            if budget.spent or stale == patience:
                break
    except KeyboardInterrupt:
        if best is None:
            raise
        budget.interrupt()
    if best is None:
        raise FitError(
            f"No finite validation score in {stretches} stretches of {label}. "
            "Check the data for extreme values, or try another seed."
        )
    budget.report(label, 1.0)
    return Outcome(*best)
