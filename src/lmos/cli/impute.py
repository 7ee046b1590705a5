"""`lmos impute`."""

from lmos.cli.answer import deliver, opened
from lmos.cli.options import Files, Intervals, Mark, Model, Output, Reading


def impute(
    model: Model,
    files: Files,
    intervals: Intervals,
    reading: Reading,
    mark: Mark = False,
    output: Output = None,
) -> None:
    """Fill the gaps in a table. Its measured cells stay as they are."""
    with opened(model, output, *files) as fitted:
        table = fitted.impute(reading.read(files), mark=mark, **vars(intervals))
    deliver(table, output)
