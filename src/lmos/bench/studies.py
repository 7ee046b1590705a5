"""The studies that vary one thing at a time, at a drop rate of 90%. They keep their fits in one file."""

from collections.abc import Iterable, Mapping
from itertools import product

import pandas as pd

from lmos.baselines.base import TASKS, AbstractMethod
from lmos.bench import inspection, variants
from lmos.bench.plan import Data, Methods, Run, chosen, methods_of
from lmos.bench.protocol import DROPS, Cell, Problem
from lmos.bench.trial import INSPECTED
from lmos.bench.variants import Variant
from lmos.datasets import Dataset

FILE = "studies.csv"
COLUMNS = ("data", "track", "task", "drop", "method", "variant", "seed", "mse", "fit_seconds")
SAMPLED = ("latent-ode", "lmos-paper", "kriging", "lmos")


def sensitivity(run: Run) -> pd.DataFrame:
    """Fig. 4: the error against the noise, the latent size and K0."""
    return _on_glycolytic([variant for points in variants.SENSITIVITY.values() for _, variant in points], run)


def ablation(run: Run) -> pd.DataFrame:
    """Fig. 5 and the gates of Section 4.1, and each of the default's changes to the paper's model."""
    pairs = [variant for pair in variants.CHANGES.values() for variant in pair]
    return _on_glycolytic([*variants.ABLATIONS.values(), *pairs], run)


def samples(
    run: Run, data: Data | None = None, methods: Methods | None = None, tracks: Iterable[str] = ("complete",)
) -> pd.DataFrame:
    """The error against the number of training series. Each smaller set is a part of the next."""
    entrants, datasets = methods_of(methods or SAMPLED), run.datasets(data or [variants.DATA])
    planned = [
        (name, track, variants.trained_on(method, count))
        for name, track, method in product(datasets, chosen("track", tracks, DROPS), entrants)
        for count in sorted({min(count, len(datasets[name].train)) for count in variants.SERIES})
    ]
    return _results(planned, datasets, entrants, run)


def _on_glycolytic(asked: list[Variant], run: Run) -> pd.DataFrame:
    distinct = {(variant.method, variant.name): variant for variant in asked}.values()
    planned = [(variants.DATA, "complete", variant) for variant in distinct]
    return _results(planned, run.datasets([variants.DATA]), methods_of(each.method for each in distinct), run)


def _results(
    fits: list, datasets: Mapping[str, Dataset], methods: Mapping[str, AbstractMethod], run: Run
) -> pd.DataFrame:
    """Each fit is a data set's name, a track and a variant."""
    planned = []
    for seed, (name, track, variant) in product(range(run.seeds), fits):
        labels = {"data": name, "track": track, "method": variant.method, "variant": variant.name, "seed": seed}
        method, data = methods[variant.method], datasets[name]
        problem = Problem.of(data, track, noise=variant.noise, series=variant.series)
        cells = [Cell(task, INSPECTED.drop) for task in TASKS if task in method.tasks]
        inspect = inspection.gates if variant.method == "lmos-paper" and variant.series is None else None
        planned.append(run.job(labels, data, problem, method, cells, inspect, **variant.changes))
    return run.results(planned, FILE, COLUMNS)
