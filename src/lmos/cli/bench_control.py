"""`lmos bench control`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lmos.cli.options import Jobs, Scheduler, items, valued
from lmos.errors import FitError


def control(
    method: Annotated[
        list[str] | None,
        valued("NAME", "none, droop, pi, ppo, mbpo-gp, mbpo-swing, mbpo-lmos, mbpo-true, plan-lmos or plan-true."),
    ] = None,
    room: Annotated[list[str] | None, valued("NAME", "`wide`, or `tight`, where the inverters fall short.")] = None,
    seeds: Annotated[int, Option(metavar="N", min=1, help="Learn with seeds 0 to N - 1.")] = 3,
    steps: Annotated[int, valued("N", "Real steps for each learner, in whole episodes of 100.")] = 3000,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder to resume from, and for results, tables and figures.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Control the frequency of three machines by PPO, MBPO, planning and plain feedback: Section 4.5.

    --method and --room default to all. They take lists with commas, or may be repeated.
    """
    from lmos.bench.control import report
    from lmos.bench.control.experiment import FILE, compare
    from lmos.bench.jobs import load
    from lmos.cluster import cluster

    with cluster(scheduler):
        measures = compare(
            items(method) or (), items(room) or (), seeds=seeds, steps=steps, folder=output, workers=jobs
        )
    failed = measures["error"] != ""
    if not failed.all():
        typer.echo(report.by_run(measures).to_csv(index=False, lineterminator="\n"), nl=False)
        if output is not None:
            report.write_report(load(output / FILE), output)
    if failed.any():
        raise FitError(f"{failed.sum()} of the runs failed. Their errors are above.")
