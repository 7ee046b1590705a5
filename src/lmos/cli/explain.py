"""`lmos explain`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import lmos
from lmos.cli.answer import opened
from lmos.cli.options import Files, Folds, Model, Reading
from lmos.cli.paths import check_output


def explain(
    model: Model,
    files: Files,
    reading: Reading,
    folds: Folds = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write the whole report, as a .html page.")
    ] = None,
) -> None:
    """Say what the data and the model show: modes, stability, surprises, and whether the model helps."""
    if output is not None:
        check_output(output, model, *files)
        if output.suffix.lower() not in (".html", ".htm"):
            raise lmos.InputError(f"The report is a web page, but -o names {output}. Use a name such as report.html.")
    with opened(model, None) as fitted:
        report = fitted.explain(reading.read(files), folds=folds)
        summary = str(report)
        if output is not None:
            report.to_html(output)
    typer.echo(summary)
    if output is not None:
        typer.echo(f"Saved {output}.", err=True)
