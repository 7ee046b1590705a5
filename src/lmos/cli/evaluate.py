"""`lmos evaluate`."""

from typing import Annotated

from typer import Option

from lmos.cli.answer import deliver, opened
from lmos.cli.options import Files, Folds, Model, Output, Reading


def evaluate(
    model: Model,
    files: Files,
    reading: Reading,
    folds: Folds = None,
    level: Annotated[float, Option(metavar="PERCENT", help="The interval whose coverage is counted.")] = 90,
    by_horizon: Annotated[bool, Option("--by-horizon", help="Score the forecasts by their lead time.")] = False,
    output: Output = None,
) -> None:
    """Hide readings, and score the model on them beside simple methods."""
    with opened(model, output, *files) as fitted:
        table = fitted.evaluate(reading.read(files), folds=folds, level=level, by_horizon=by_horizon)
    deliver(table, output)
