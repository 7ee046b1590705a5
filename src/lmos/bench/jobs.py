"""Running many jobs through joblib, into a table that grows as each ends and from which a run resumes."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

import joblib
import pandas as pd

from lmos.bench import process
from lmos.data.files import make_folder, replacing
from lmos.errors import InputError

logger = logging.getLogger("lmos")

Row = Mapping[str, Any]
"""Numbers and text, by column."""


@dataclass(frozen=True)
class Job:
    """Work for one process. Its rows get the columns of `labels`, then their own, then `settings` and `error`."""

    labels: Row
    """What tells it from other jobs, such as its method and seed."""
    work: Callable[[], Iterable[Row]]
    """It travels by pickle, and so does the list of rows that it returns."""
    settings: Row = field(default_factory=dict)
    """What else its results depend on. All the rows of one table that name a setting must agree on its value."""
    cells: Sequence[Row] = ({},)
    """The further labels of each row that it must give, if another run may ask it for other rows."""

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.labels.items())

    @property
    def places(self) -> list[Row]:
        return [{**self.labels, **cell} for cell in self.cells]


def run(
    jobs: Sequence[Job], path: Path | None = None, *, workers: int | None = None, first: Sequence[str] = ()
) -> pd.DataFrame:
    """The rows of these jobs, in their order. `error` is empty except where a job failed.

    With `path`, a CSV file, each job's rows are kept there as it ends. Jobs that the file holds are not run again,
    unless they failed. Jobs go to the joblib backend in force, `workers` at a time: by default one for each core.
    The columns named in `first` lead the table, even if no row has them.
    """
    rows = _read(path)
    _check_settings(jobs, rows, path)
    due = [job for job in jobs if not _done(job, rows)]
    if len(due) < len(jobs):
        logger.info("%s holds %d of the %d jobs.", path, len(jobs) - len(due), len(jobs))
    if due:
        _write(_table(rows, first), path)  # A folder that cannot be written should not cost a fit.
    # The threads only wait for the jobs' own processes.
    parallel = joblib.Parallel(workers or -1, prefer="threads", batch_size=1, return_as="generator_unordered")
    results = parallel(joblib.delayed(_attempt)(number, job) for number, job in enumerate(due))
    for count, (number, new) in enumerate(results, 1):
        job, rows = due[number], rows if path is None else _read(path)  # Another command may have added to the file.
        rows = [row for row in rows if not _belongs(row, job.places)] + new
        _write(_table(rows, first), path)
        errors = " ".join(dict.fromkeys(f"Failed: {row['error']}" for row in new if row["error"]))
        logger.log(logging.WARNING if errors else logging.INFO, "%d of %d: %s. %s", count, len(due), job, errors)
    return _table([row for job in jobs for place in job.places for row in rows if _belongs(row, [place])], first)


def load(path: Path) -> pd.DataFrame:
    """The table that `run` keeps."""
    try:
        table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the results in {path}: {error}") from error
    if not {"settings", "error"} <= set(table):
        raise InputError(f"{path} is not a table of `lmos bench` results. Move it, or choose another folder.")
    return table.astype({"settings": object, "error": object}).fillna({"settings": "", "error": ""})


def _attempt(number: int, job: Job) -> tuple[int, list[Row]]:
    try:
        found = process.call(job.work)
    except process.Failure as failure:
        found = [{**cell, "error": " ".join(str(failure).split())} for cell in job.cells]
    return number, [{**job.labels, "error": "", **row, "settings": urlencode(job.settings)} for row in found]


def _belongs(row: Row, places: Iterable[Row]) -> bool:
    return any(all(_same(row.get(name), value) for name, value in place.items()) for place in places)


def _same(kept: Any, label: Any) -> bool:
    """A CSV file does not say whether 7 was a number or a name."""
    return bool(kept == label) or str(kept) == str(label)


def _done(job: Job, rows: Sequence[Row]) -> bool:
    good = [row for row in rows if not row["error"] and _belongs(row, [job.labels])]
    return all(any(_belongs(row, [cell]) for row in good) for cell in job.cells)


def _check_settings(jobs: Sequence[Job], rows: Sequence[Row], path: Path | None) -> None:
    asked = {name: str(value) for job in jobs for name, value in job.settings.items()}
    for settings in {row["settings"] for row in rows if not row["error"]}:
        for name, kept in parse_qsl(settings):
            if asked.get(name, kept) != kept:
                raise InputError(
                    f"The results in {path} were made with {name} = {kept}, but this run has {asked[name]}. "
                    "They cannot be compared. Choose another folder, or delete those rows."
                )


def _read(path: Path | None) -> list[Row]:
    return load(path).to_dict("records") if path is not None and path.is_file() else []


def _table(rows: Sequence[Row], first: Sequence[str]) -> pd.DataFrame:
    last = "settings", "error"
    columns = dict.fromkeys([*first, *(name for row in rows for name in row if name not in last), *last])
    return pd.DataFrame(rows, columns=list(columns))


def _write(table: pd.DataFrame, path: Path | None) -> None:
    if path is None:
        return
    make_folder(path.parent)
    with replacing(path) as file:
        table.to_csv(file, index=False, lineterminator="\n")
