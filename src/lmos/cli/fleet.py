"""`lmos fleet`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import lmos
from lmos.cli.answer import deliver
from lmos.cli.fit import Choices, MaxTime
from lmos.cli.groups import with_option_groups
from lmos.cli.options import Columns, Intervals, Jobs, Mark, Scheduler, valued

if TYPE_CHECKING:
    import pandas as pd

Source = Annotated[Path, Argument(help="A Parquet file, or a folder of them.")]


@dataclass(frozen=True)
class Sharing:
    """How the work is split."""

    by: Annotated[str, valued("COLUMN", "What gets a model of its own, such as site.")]
    resume: Annotated[bool, Option("--resume", help="Skip the parts that are done.")] = False
    jobs: Jobs = None
    scheduler: Scheduler = None

    def run(self, work: Callable[..., "pd.DataFrame"]) -> None:
        from lmos.cluster import cluster

        with cluster(self.scheduler):
            table = work(by=self.by, resume=self.resume, jobs=self.jobs)
        deliver(table, None)
        if failed := (table["error"] != "").sum():
            raise lmos.FitError(f"{failed} of the {len(table)} parts failed. The others are saved.")


def fit(
    source: Source,
    output: Annotated[Path, Option("--output", "-o", help="The folder for the models.")],
    sharing: Sharing,
    columns: Columns,
    choices: Choices,
    max_time: MaxTime = None,
) -> None:
    """Fit one model for each site or meter."""
    from lmos import fleet

    model = lmos.LatentMoS(**columns.settings(), **choices.settings())
    sharing.run(lambda **how: fleet.fit(source, output, model=model, max_time=max_time, **how))


def impute(
    models: Annotated[Path, Argument(exists=True, file_okay=False, help="A folder written by `lmos fleet fit`.")],
    source: Source,
    output: Annotated[Path, Option("--output", "-o", help="The folder for the filled, partitioned Parquet.")],
    sharing: Sharing,
    intervals: Intervals,
    mark: Mark = False,
) -> None:
    """Fill the gaps of each site or meter with its own model."""
    from lmos import fleet

    sharing.run(lambda **how: fleet.impute(source, models, output, mark=mark, **vars(intervals), **how))


commands = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="One model for each site or meter.")
for command in (fit, impute):
    commands.command()(with_option_groups(command))
