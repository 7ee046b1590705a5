"""The paper's main comparison (Section 4.2): every method on every data set, task and drop rate."""

from collections.abc import Iterable, Sequence
from itertools import product

import pandas as pd

from lmos.baselines import registry
from lmos.baselines.base import TASKS
from lmos.bench import inspection
from lmos.bench.plan import Data, Methods, Run, chosen, methods_of
from lmos.bench.protocol import DROPS, Cell, Problem
from lmos.errors import InputError

FILE = "paper.csv"
COLUMNS = ("data", "track", "task", "drop", "method", "seed", "mse", "fit_seconds")
SYSTEMS = ("spiral", "glycolytic", "lotka")
DRAWN = {"latent-ode": inspection.latent_ode_curves, "lmos-paper": inspection.paper_curves, "lmos": inspection.curve}
"""Figures 2 and 6 show these methods' first seed on the `SYSTEMS`."""


def compare(
    data: Data | None = None,
    methods: Methods | None = None,
    *,
    tasks: Iterable[str] = TASKS,
    drops: Sequence[float] | None = None,
    tracks: Iterable[str] = ("complete",),
    run: Run = Run(),  # noqa: B008 (it is frozen)
) -> pd.DataFrame:
    """A row for each cell, method and seed, with the `COLUMNS` and `error`. One fit answers a track's cells."""
    tasks, tracks = chosen("task", tasks, TASKS), chosen("track", tracks, DROPS)
    if wrong := [drop for drop in drops or () if not 0 < drop < 1]:
        raise InputError(f"A drop rate is a fraction between 0 and 1, such as 0.3, but got {wrong[0]:g}.")
    entrants, datasets = methods_of(registry.METHODS if methods is None else methods), run.datasets(data)
    problems = {(track, name): Problem.of(datasets[name], track) for track, name in product(tracks, datasets)}
    planned = []
    for seed, (track, name), (label, method) in product(range(run.seeds), problems, entrants.items()):
        rates = dict.fromkeys(drops or DROPS[track])
        if cells := [Cell(task, drop) for task in tasks if task in method.tasks for drop in rates]:
            labels = {"data": name, "track": track, "method": label, "seed": seed}
            inspect = DRAWN.get(label) if name in SYSTEMS and track == "complete" and seed == 0 else None
            planned.append(run.job(labels, datasets[name], problems[track, name], method, cells, inspect))
    if not planned:
        raise InputError(f"None of these methods can {' or '.join(tasks)}. Choose another task or method.")
    return run.results(planned, FILE, COLUMNS)
