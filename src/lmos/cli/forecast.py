"""`lmos forecast`."""

from typing import Annotated

from lmos.cli.answer import deliver, opened
from lmos.cli.options import Files, Future, Intervals, Model, Output, Reading, valued


def forecast(
    model: Model,
    files: Files,
    intervals: Intervals,
    reading: Reading,
    horizon: Annotated[str, valued("SPAN", "How far past the last measurement: 30s, or a number on a numeric axis.")],
    every: Annotated[str | None, valued("STEP", "The step. By default, the usual one in the training data.")] = None,
    future: Future = None,
    output: Output = None,
) -> None:
    """Continue each series from its last measurement."""
    with opened(model, output, *files, future) as fitted:
        plan = reading.read_beside(future)
        table = fitted.forecast(reading.read(files), horizon, every, future=plan, **vars(intervals))
    deliver(table, output)
