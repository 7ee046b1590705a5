"""`lmos check`."""

import logging

import typer

from lmos.cli.options import Columns, Files, Reading


def check(files: Files, columns: Columns, reading: Reading) -> None:
    """Show what a fit would understand: columns, clock, series, gaps and suspicious values."""
    from lmos.data.options import TableOptions
    from lmos.data.survey import survey

    data = reading.read(files)
    logging.getLogger("lmos").setLevel(logging.ERROR)  # The report says all that the notes would.
    found = survey(data, TableOptions(**columns.settings()))
    for topic, text in found.facts.items():
        typer.echo(f"{topic:<10}{text}")
    typer.echo(f"\n{found.columns.to_string(float_format='{:.6g}'.format)}\n")
    typer.echo("\n".join(found.remarks) or "Nothing looks suspicious.")
