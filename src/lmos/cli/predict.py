"""`lmos predict`."""

from typing import Annotated

from lmos.cli.answer import deliver, opened
from lmos.cli.options import Files, Future, Intervals, Model, Output, Reading, valued


def predict(
    model: Model,
    files: Files,
    intervals: Intervals,
    reading: Reading,
    every: Annotated[str | None, valued("STEP", "Go from each series' first row to its last in these steps.")] = None,
    at: Annotated[str | None, valued("FILE", "A table of times, or of series and times, to answer.")] = None,
    future: Future = None,
    output: Output = None,
) -> None:
    """Give the channels at any times: by default, those of the table's rows."""
    with opened(model, output, *files, at, future) as fitted:
        times, plan = reading.read_beside(at), reading.read_beside(future)
        table = fitted.predict(reading.read(files), times, every=every, future=plan, **vars(intervals))
    deliver(table, output)
