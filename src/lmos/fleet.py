"""One model for each site or meter, fitted and used side by side, from and to partitioned Parquet.

The work goes to the joblib backend in force: this machine's cores, or a Dask cluster under `joblib.parallel_config`.
Each worker reads and writes its own part, so all workers must see the same paths.
"""

import logging
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from lmos.data.durations import time_limit
from lmos.data.files import make_folder, write
from lmos.data.files.partitions import Part, parts
from lmos.data.results import Bands
from lmos.errors import FitError, InputError
from lmos.estimator import Duration, LatentMoS, Level, load

logger = logging.getLogger("lmos")

Place = str | os.PathLike[str]
FILLED = "filled.parquet"


def fit(
    source: Place,
    models: Place,
    *,
    by: str,
    model: LatentMoS | None = None,
    max_time: Duration | None = None,
    resume: bool = False,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Fit a model for each value of the column `by`, and save it in the folder `models`.

    Args:
        model: The settings for every fit.
        max_time: For each fit.
        resume: Skip the parts that have a model already.
        jobs: How many parts at a time. By default, one for each core.

    Returns:
        A row for each part: its key, `seconds`, and an `error` that is empty unless it failed.
    """
    time_limit(max_time)
    found, folder = parts(source, by), _folder(models, source)
    due = [part for part in found if not (resume and _model_file(folder, part).exists())]
    return _run(partial(_fit, replace(model or LatentMoS()), folder, max_time), due, by, jobs)


def impute(
    source: Place,
    models: Place,
    output: Place,
    *,
    by: str,
    level: Level = None,
    noise: bool = True,
    mark: bool = False,
    resume: bool = False,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Fill each part with its own model, into `output/<by>=<key>/filled.parquet`. The rest is as in `fit`."""
    Bands.of(level, noise)
    found, folder = parts(source, by), _folder(output, source)
    if other := next((path for path in folder.rglob("*.parquet") if path.name != FILLED), None):
        raise InputError(f"{output} holds other data, such as {other}, which would mix with these. Choose another.")
    due = [part for part in found if not (resume and (folder / part.name / FILLED).exists())]
    settings = {"level": level, "noise": noise, "mark": mark}
    return _run(partial(_impute, Path(models).expanduser().resolve(), folder, settings), due, by, jobs)


def _fit(model: LatentMoS, models: Path, max_time: Duration | None, part: Part) -> None:
    replace(model).fit(part.read(), max_time=max_time, progress=False).save(_model_file(models, part))


def _impute(models: Path, output: Path, settings: dict[str, Any], part: Part) -> None:
    filled = load(_model_file(models, part)).impute(part.read(), **settings)
    (output / part.name).mkdir(exist_ok=True)
    write(filled, output / part.name / FILLED)


def _model_file(models: Path, part: Part) -> Path:
    return models / f"{part.name}.lmos"


def _folder(place: Place, source: Place) -> Path:
    folder, data = (Path(each).expanduser().resolve() for each in (place, source))
    if folder.is_relative_to(data):
        raise InputError(f"{place} lies within {source}, where it would be read as data. Choose a folder outside it.")
    make_folder(folder)
    return folder


def _run(work: Callable[[Part], None], due: Sequence[Part], by: str, jobs: int | None) -> pd.DataFrame:
    parallel, rows = joblib.Parallel(jobs or -1, batch_size=1, return_as="generator"), []
    for key, seconds, error in parallel(joblib.delayed(_attempt)(work, part) for part in due):
        rows.append((key, seconds, error))
        logger.log(
            logging.WARNING if error else logging.INFO, "%d of %d: %s %s. %s", len(rows), len(due), by, key, error
        )
    return pd.DataFrame(rows, columns=[by, "seconds", "error"])


def _attempt(work: Callable[[Part], None], part: Part) -> tuple[Any, float, str]:
    start, failure = time.perf_counter(), ""
    try:
        work(part)
    except (FitError, InputError, MemoryError, OSError) as error:
        failure = str(error) or type(error).__name__
    return part.key, time.perf_counter() - start, failure
