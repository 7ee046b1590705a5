"""`lmos bench`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from lmos.cli.bench_control import control
from lmos.cli.groups import with_option_groups
from lmos.cli.options import Columns, Jobs, Reading, Scheduler, items, valued
from lmos.errors import FitError, InputError

if TYPE_CHECKING:
    import pandas as pd

    from lmos.bench.plan import Data, Run

Methods = Annotated[list[str] | None, valued("NAME", "Methods by name, or your own as package.module:Class.")]
Tracks = Annotated[list[str] | None, valued("NAME", "`complete`, the default, or `thinned`, which trains on a tenth.")]


@dataclass(frozen=True)
class Running:
    """How the fits are run."""

    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder to resume from, and for results, tables and figures.")
    ] = None
    seeds: Annotated[int, Option(metavar="N", min=1, help="Fit with seeds 0 to N - 1.")] = 1
    budget: Annotated[float, valued("SECONDS", "Each fit's processor time.")] = 120
    jobs: Jobs = None
    scheduler: Scheduler = None

    def print(self, experiment: Callable[["Run"], "pd.DataFrame"], data_dir: Path | None = None) -> None:
        from lmos.bench.plan import Run
        from lmos.cluster import cluster

        run = Run(self.output, self.seeds, self.budget, self.jobs, data_dir)
        with cluster(self.scheduler):
            table = experiment(run)
        typer.echo(table.drop(columns="error").to_csv(index=False, lineterminator="\n"), nl=False)
        if failed := (table["error"] != "").sum():
            raise FitError(f"{failed} of the {len(table)} rows have no result. Their errors are above.")


@dataclass(frozen=True)
class Sources:
    """Which data to compare on."""

    data: Annotated[list[str] | None, valued("NAME", "Data sets by name, or files with tables of your own.")] = None
    data_dir: Annotated[
        Path | None, Option(exists=True, file_okay=False, help="The folder that holds the public data sets' files.")
    ] = None
    step: Annotated[str | None, valued("SPAN", "For your table: the step of the grid that it is laid on.")] = None
    window: Annotated[int | None, valued("N", "For your table: the steps in each series that is cut from it.")] = None

    def chosen(self, columns: Columns, reading: Reading) -> "Data | None":
        from lmos.datasets import Dataset, catalog, from_table

        def own(path: Path) -> tuple[str, Dataset]:
            return path.name, from_table(
                reading.read(str(path)), step=self.step, window=self.window, **columns.settings()
            )

        if (names := items(self.data)) is None:
            return None
        paths = {name: Path(name).expanduser() for name in names if name not in catalog.NAMES}
        if len({path.name for path in paths.values()}) < len(paths):
            raise InputError("Results are kept under each table's file name, so give your tables different ones.")
        return [own(paths[name]) if name in paths and paths[name].is_file() else name for name in names]


def paper(
    sources: Sources,
    running: Running,
    columns: Columns,
    reading: Reading,
    method: Methods = None,
    task: Annotated[list[str] | None, valued("NAME", "`fill` or `forecast`.")] = None,
    drop: Annotated[list[str] | None, valued("FRACTION", "The share of test readings to drop, such as 0.3.")] = None,
    track: Tracks = None,
) -> None:
    """Compare methods on the paper's data or your own: Tables 1, 3 and 4, and Figures 2, 3 and 6.

    --data, --method, --task and --drop default to all. They and --track take lists with commas, or may be repeated.
    """
    from lmos.baselines.base import TASKS
    from lmos.bench.paper import compare

    try:
        drops = [float(each) for each in items(drop) or ()]
    except ValueError as error:
        raise InputError(f"--drop takes fractions such as 0.3: {error}.") from error
    data, tasks, tracks = sources.chosen(columns, reading), items(task) or TASKS, items(track) or ["complete"]
    running.print(
        lambda run: compare(data, items(method), tasks=tasks, drops=drops, tracks=tracks, run=run), sources.data_dir
    )


def sensitivity(running: Running) -> None:
    """Vary the noise, the latent size and K0 on the glycolytic oscillator: Figure 4."""
    from lmos.bench import studies

    running.print(studies.sensitivity)


def ablation(running: Running) -> None:
    """Take parts out of the paper's model (Figure 5), and try each of the default's five changes."""
    from lmos.bench import studies

    running.print(studies.ablation)


def samples(
    sources: Sources, running: Running, columns: Columns, reading: Reading, method: Methods = None, track: Tracks = None
) -> None:
    """Train on 5 to 80 series. By default: latent-ode, lmos-paper, kriging and lmos, on the glycolytic oscillator."""
    from lmos.bench import studies

    data, tracks = sources.chosen(columns, reading), items(track) or ["complete"]
    running.print(lambda run: studies.samples(run, data, items(method), tracks), sources.data_dir)


def report(
    folder: Annotated[Path, Argument(help="A folder of results.")],
    page: Annotated[Path | None, valued("FILE", "Where to put the page, in place of results.md in the folder.")] = None,
) -> None:
    """Redraw a folder's tables, figures and page from its CSV files, with no fit."""
    from lmos.bench.report.page import write_report

    write_report(folder, page)


bench = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Rerun the paper's experiments.")
for command in (paper, sensitivity, ablation, samples, control, report):
    bench.command()(with_option_groups(command))
