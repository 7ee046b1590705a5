"""`lmos bench`."""

import typer

bench = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Rerun the paper's experiments.")
