"""Runs each method in each room and with each seed, into one long table of `measure`, `at` and `value`."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from lmos.bench import jobs
from lmos.bench.control import scores
from lmos.bench.control.methods import METHODS, ROOMS, Stage
from lmos.bench.plan import chosen
from lmos.control.power_grid import STEP, STEPS
from lmos.errors import InputError

FILE = "measures.csv"
CHECK_EVERY = 500
"""Real steps between the points of a learning curve."""
Measure = tuple[str, float, float]
"""Its name, where it was taken (a count of real steps, or a time in seconds) and its value."""


def compare(
    methods: Sequence[str] = (),
    rooms: Sequence[str] = (),
    *,
    seeds: int = 3,
    steps: int = 3000,
    folder: Path | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """By default, all the methods in both rooms. Runs that the folder already holds are not run again."""
    methods, rooms = chosen("method", methods or METHODS, METHODS), chosen("room", rooms or ROOMS, ROOMS)
    _check(methods, steps)
    due = [
        jobs.Job(
            {"room": room, "method": method, "seed": seed},
            partial(_rows, method, ROOMS[room], steps, seed),
            {"steps": steps} if METHODS[method].learns else {},
        )
        for room in rooms
        for method in methods
        for seed in range(seeds if METHODS[method].learns else 1)
    ]
    return jobs.run(due, folder and folder / FILE, workers=workers)


def _check(methods: Sequence[str], steps: int) -> None:
    if steps < STEPS or steps % STEPS:
        raise InputError(f"Real steps come in episodes of {STEPS}, but {steps} were asked for. Give a multiple.")
    if (needy := [name for name in methods if METHODS[name].needs_rl]) and not find_spec("stable_baselines3"):
        raise InputError(f'{needy[0]} needs Stable-Baselines3. Install it with `pip install ".[rl]"`.')


def _rows(method: str, room: float, steps: int, seed: int) -> list[jobs.Row]:
    measures: list[Measure] = []
    for stage in METHODS[method].stages(room, steps, seed):
        if stage.steps % CHECK_EVERY == 0 or stage.steps == steps:
            measures.append(("mean_cost", stage.steps, scores.mean_cost(room, stage.controller)))
    measures += [*_final_measures(room, stage), ("cpu_seconds", stage.steps, time.process_time())]
    return [{"measure": name, "at": round(at, 6), "value": float(f"{value:.5g}")} for name, at, value in measures]


def _final_measures(room: float, stage: Stage) -> Iterator[Measure]:
    episode = scores.fixed_case(room, stage.controller())
    yield from ((name, stage.steps, value) for name, value in scores.summary(episode).items())
    yield from (("frequency", step * STEP, value) for step, value in enumerate(scores.grid_frequency(episode)))
    if stage.model is not None:
        errors = scores.forecast_errors(room, stage.model)
        yield from (("forecast_error", lead * STEP, error) for lead, error in errors.items())
