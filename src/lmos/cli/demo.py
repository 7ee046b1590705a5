"""`lmos demo`."""

from pathlib import Path
from typing import Annotated

import typer

from lmos.cli.paths import cache_compilations


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")] = Path("lmos-demo"),
) -> None:
    """Recover a simulated oscillator from a tenth of its readings."""
    from lmos.data.files import make_folder, replacing, write
    from lmos.demo import LEVEL, Demo

    make_folder(output)
    cache_compilations()
    result = Demo.run()
    with replacing(output / "demo.png") as file:
        result.draw(file)
    write(result.readings, output / "demo.csv")
    result.model.save(output / "demo.lmos")

    errors = result.errors()
    errors.columns = ["lmos", "linear interpolation", f"inside the {LEVEL}% band"]
    typer.echo("RMSE at the hidden nine tenths of series that the fit never saw:\n")
    typer.echo(errors.to_string(formatters=["{:.3f}".format, "{:.3f}".format, "{:.0%}".format]))
    typer.echo(f"\nThe picture is {output / 'demo.png'}. To fill the same readings yourself:\n")
    typer.echo(f"  lmos impute {output / 'demo.lmos'} {output / 'demo.csv'} --level {LEVEL} -o filled.csv")
