"""The `lmos` command. Each module here imports the library inside its command, so that `--help` is quick."""

import logging
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from lmos import FitError, InputError, __version__
from lmos.cli import fleet
from lmos.cli.bench import bench
from lmos.cli.check import check
from lmos.cli.demo import demo
from lmos.cli.evaluate import evaluate
from lmos.cli.explain import explain
from lmos.cli.fit import fit
from lmos.cli.forecast import forecast
from lmos.cli.groups import with_option_groups
from lmos.cli.impute import impute
from lmos.cli.plan import plan
from lmos.cli.predict import predict
from lmos.cli.stream import stream

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, check, fit, impute, predict, forecast, evaluate, explain, stream, plan):
    app.command()(with_option_groups(command))
app.add_typer(fleet.commands, name="fleet")
app.add_typer(bench, name="bench")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"lmos {__version__}")
        raise typer.Exit


@app.callback()
def lmos(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Learn how a system moves from sparse, irregular measurements, then fill the gaps, forecast and control it."""


class _Notes(logging.Handler):
    """Writes to whatever standard error is now, since a progress bar stands in for it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit: with status 2 for bad input, and 1 for a fit that failed."""
    logger, notes = logging.getLogger("lmos"), _Notes()
    level = logger.level
    logger.addHandler(notes)
    logger.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="lmos")
    except (InputError, FitError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        logger.removeHandler(notes)
        logger.setLevel(level)
