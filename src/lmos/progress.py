"""Showing how far long work has come, on standard error."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

Report = Callable[[str, float], None]
"""Takes the name of a stage and the fraction of it that is done."""

logger = logging.getLogger("lmos")
console = Console(stderr=True)
"""One for all, so that a bar can show beneath a spinner."""

_done: ContextVar[Callable[[float], None]] = ContextVar("done", default=lambda _: None)
"""Takes the fraction of the work in hand that is done, for work that lies too deep to be handed a `Report`."""


@contextmanager
def reporting(progress: bool | Report) -> Iterator[Report | None]:
    """The caller's own function, nothing, or for True a bar on a terminal and log lines elsewhere."""
    if progress is not True:
        yield progress or None
    elif console.is_terminal:
        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("compiling", total=None)
            # A bar that reaches its total stops its timer for good, and more stages may follow.
            yield lambda label, done: bar.update(task, description=label, completed=min(done, 0.999), total=1)
    else:
        yield _log_by_quarters()


@contextmanager
def following(label: str) -> Iterator[None]:
    """Show how far the work in the block has come, as its `counter` has it."""
    with reporting(True) as report, _reporting_to(lambda done: report and report(label, done)):
        yield


def part(start: float, end: float) -> AbstractContextManager[None]:
    """The work in the block takes that in hand from one fraction to another."""
    whole = _done.get()
    return _reporting_to(lambda done: whole(start + (end - start) * done))


def counter(total: int) -> Callable[[], None]:
    """To call, from any thread, after each of about `total` equal steps of the work in hand."""
    report, steps = _done.get(), count(1)
    return lambda: report(min(1.0, next(steps) / total))


@contextmanager
def _reporting_to(report: Callable[[float], Any]) -> Iterator[None]:
    token = _done.set(report)
    try:
        yield
    finally:
        _done.reset(token)


def _log_by_quarters() -> Report:
    logged = set()

    def report(label: str, done: float) -> None:
        if (mark := (label, int(4 * done))) not in logged:
            logged.add(mark)
            logger.info("%s: %.0f%%", label, 100 * done)

    return report
