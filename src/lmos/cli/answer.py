"""What the commands that put a question to a saved model have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import lmos
from lmos.cli.paths import cache_compilations, check_output

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def opened(model: Path, output: str | None, *sources: str | None) -> Iterator["lmos.LatentMoS"]:
    """The model, once the output is known to be safe, with a sign of life on the terminal while it works."""
    from lmos.data.files import output_format
    from lmos.progress import console

    if output is not None and output != "-":
        check_output(Path(output), model, *sources)
        output_format(output)
    with console.status("working"):
        cache_compilations()
        yield lmos.load(model)


def deliver(table: "pd.DataFrame", output: str | None) -> None:
    from lmos.data.files import write

    write(table, output)
