"""Showing how far long work has come, on standard error."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

Report = Callable[[str, float], None]
"""Takes the name of a stage and the fraction of it that is done."""

logger = logging.getLogger("lmos")


@contextmanager
def reporting(progress: bool | Report) -> Iterator[Report | None]:
    """The caller's own function, nothing, or for True a bar on a terminal and log lines elsewhere."""
    console = Console(stderr=True)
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


def _log_by_quarters() -> Report:
    logged = set()

    def report(label: str, done: float) -> None:
        if (mark := (label, int(4 * done))) not in logged:
            logged.add(mark)
            logger.info("%s: %.0f%%", label, 100 * done)

    return report
