"""`lmos fit`."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import lmos
from lmos.cli.options import Columns, Files, Folds, Reading, split, valued
from lmos.cli.paths import cache_compilations, check_output

MaxTime = Annotated[str | None, valued("SPAN", "Stop a fit after this long, such as 60s or 5min.")]

_CHANNELS_SHOWN = 3
_TABLES = {".csv", ".tsv", ".txt", ".dat", ".cfg", ".parquet", ".xls", ".xlsx"}


@dataclass(frozen=True)
class Choices:
    """Which model to fit. The preset chooses whatever is left out."""

    preset: Annotated[str, valued("NAME", "`default`, or `paper` for the model as published.")] = "default"
    random_state: Annotated[int, Option("--seed", help="The same seed gives the same model.")] = 0
    latent_size: Annotated[int | None, valued("N", "The size of the latent state.")] = None
    top_k: Annotated[int | None, valued("N", "How many experts each gate leaves open.")] = None
    levels: Annotated[str | None, valued("2,5", "The number of subintervals at each level.")] = None
    experts: Annotated[str | None, valued("A,B*C", "Experts by name, such as rotation,rotation*scaling.")] = None
    encoder: Annotated[str | None, valued("NAME", "`ode-rnn` or `parallel`.")] = None
    loss: Annotated[str | None, valued("NAME", "`mse` or `elbo`.")] = None
    knot_spacing: Annotated[str | None, valued("SPAN", "How often the gates may change.")] = None
    use_clock: Annotated[bool | None, Option("--clock/--no-clock", help="Whether the model sees the time.")] = None

    def settings(self) -> dict[str, Any]:
        levels = self.levels and [int(count) if count.isdecimal() else count for count in split(self.levels) or ()]
        return vars(self) | {"levels": levels, "experts": split(self.experts)}


def fit(
    files: Files,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write, such as grid.lmos.")],
    columns: Columns,
    choices: Choices,
    reading: Reading,
    max_time: MaxTime = None,
    folds: Folds = None,
    start: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Go on from this model's weights, with its settings.")
    ] = None,
) -> None:
    """Learn a model from a table. Ctrl-C stops training and saves the best model so far."""
    check_output(output, *files)
    if _TABLES.intersection(suffix.lower() for suffix in output.suffixes):  # As `lmos fit -o *.csv` would have it.
        raise lmos.InputError(
            f"-o names the model file, but {output} looks like a table. Use a name such as grid.lmos."
        )
    if start is not None and (columns, choices) != (Columns(), Choices()):
        raise lmos.InputError("With --from, the columns and the model's settings are that model's. Leave them out.")
    data = reading.read(files)
    cache_compilations()
    fit = lmos.LatentMoS(**columns.settings(), **choices.settings()).fit if start is None else lmos.load(start).refit
    model = fit(data, max_time=max_time)
    model.save(output)
    typer.echo(f"Saved {output}.", err=True)
    logging.getLogger("lmos").setLevel(logging.ERROR)  # The notes on this table have been given once.
    if (found := model.explain(data, folds=folds).evaluation) is not None:
        table = found.beside_best().groupby("task", sort=False).head(_CHANNELS_SHOWN)
        lines = table.to_string(index=False, float_format="{:.3g}".format)
        typer.echo(f"\nErrors on hidden readings:\n{lines}\n{found.verdict}\n{found.basis}", err=True)
