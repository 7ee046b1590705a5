"""What all the experiments share: the data and methods that were asked for, and the job for one fit."""

import logging
import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from lmos.baselines import registry
from lmos.baselines.base import AbstractMethod
from lmos.bench import jobs
from lmos.bench.protocol import Cell, Problem
from lmos.bench.trial import SECONDS, Inspector, Trial, data_digest, method_digest
from lmos.data.frames import listed
from lmos.datasets import Dataset, catalog
from lmos.datasets.public import MissingFile
from lmos.errors import InputError

logger = logging.getLogger("lmos")

TABLE_2 = {
    "spiral": (15, 2),
    "glycolytic": (15, 2),
    "lotka": (15, 4),
    "load": (15, 4),
    "solar": (15, 4),
    "solar-nist": (15, 4),
    "events": (30, 6),
    "air": (15, 4),
    "ecg": (15, 6),
}
"""The paper's latent size and K0 for each data set."""

Data = Iterable[str | tuple[str, Dataset]]
Methods = Iterable[str | tuple[str, AbstractMethod]]
"""Each item is a known name, or a name and what it stands for."""


@dataclass(frozen=True)
class Run:
    """How an experiment is run. With a `folder`, results are kept there as they come, and a run resumes from them."""

    folder: str | Path | None = None
    seeds: int = 1
    """Seeds 0 to `seeds` - 1."""
    budget: float = SECONDS
    """Each fit's seconds of processor time."""
    workers: int | None = None
    data_dir: str | Path | None = None
    """Where the publishers' files are."""

    def __post_init__(self) -> None:
        if self.seeds < 1 or not 0 < self.budget < math.inf:
            raise InputError(f"Expected a positive budget and count of seeds, but got {self.budget} and {self.seeds}.")

    def datasets(self, asked: Data | None) -> dict[str, Dataset]:
        """By default the paper's eight, less those whose files are missing."""
        if asked is not None:
            return _named(asked, lambda name: catalog.dataset(name, self.data_dir), Dataset, catalog.NAMES)
        found = {}
        for name in catalog.PAPER:
            try:
                found[name] = catalog.dataset(name, self.data_dir)
            except MissingFile as missing:
                logger.warning("Skipping %s. %s", name, missing)
        return found

    def job(
        self,
        labels: Mapping[str, Any],
        data: Dataset,
        problem: Problem,
        method: AbstractMethod,
        cells: Sequence[Cell],
        inspect: Inspector | None,
        **changes: Any,
    ) -> jobs.Job:
        """`labels` has the data's and the method's name, and the seed. `changes` are to the method's settings."""
        settings = {
            "budget": f"{self.budget:g}",
            f"data.{labels['data']}": data_digest(data),
            f"method.{labels['method']}": method_digest(method),
        }
        if labels["method"] == "lmos-paper" and labels["data"] in TABLE_2:
            changes = dict(zip(("latent_size", "top_k"), TABLE_2[labels["data"]], strict=True)) | changes
        method = replace(method, **changes) if changes else method  # type: ignore[type-var]
        trial = Trial(method, problem, cells, labels["seed"], self.budget, inspect)
        return jobs.Job(labels, trial, settings, [cell._asdict() for cell in cells])

    def results(self, planned: Sequence[jobs.Job], file: str, columns: Sequence[str]) -> pd.DataFrame:
        """These columns and `error`. A folder's tables and figures are redrawn from all that it holds."""
        folder = None if self.folder is None else Path(self.folder).expanduser()
        table = jobs.run(planned, folder and folder / file, workers=self.workers, first=columns)
        if folder is not None:
            from lmos.bench.report.page import write_report  # It imports the experiments, and Matplotlib.

            write_report(folder)
        return table[[*columns, "error"]]


def methods_of(asked: Methods) -> dict[str, AbstractMethod]:
    return _named(asked, registry.method, AbstractMethod, registry.METHODS)


def _named(asked: Iterable[Any], look_up: Callable[[str], Any], kind: type, taken: Container[str]) -> dict[str, Any]:
    found = {}
    for each in [asked] if isinstance(asked, str) else asked:
        match each:
            case str(name):
                found[name] = look_up(name)
            case (str(name), own) if isinstance(own, kind):
                if name in taken:
                    raise InputError(f"The name {name!r} belongs to one that comes with lmos. Give yours another.")
                found[name] = own
            case _:
                raise InputError(
                    f"Expected a name, or a pair of a name and your {kind.__name__}, but got {each!r:.80}."
                )
    return found


def chosen(kind: str, asked: Iterable[Any], known: Iterable[Any]) -> list[Any]:
    """Each once, in the order given."""
    items, known = list(dict.fromkeys(asked)), list(known)
    if unknown := [each for each in items if each not in known]:
        raise InputError(f"There is no {kind} {listed(unknown)}. Expected {listed(known)}.")
    return items
