"""`lmos impute`."""

from typing import Annotated

from typer import Option

from lmos.cli.answer import deliver, opened
from lmos.cli.options import Files, Intervals, Model, Output, Reading


def impute(
    model: Model,
    files: Files,
    intervals: Intervals,
    reading: Reading,
    mark: Annotated[bool, Option("--mark", help="Add a column CHANNEL-filled that marks the filled cells.")] = False,
    output: Output = None,
) -> None:
    """Fill the gaps in a table. Its measured cells stay as they are."""
    with opened(model, output, *files) as fitted:
        table = fitted.impute(reading.read(files), mark=mark, **vars(intervals))
    deliver(table, output)
