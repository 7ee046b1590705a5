"""How soon lmos reaches the error that SAITS has after 90 s, and that a Latent ODE has after 300 s.

    pip install ".[benchmarks]"
    python benchmarks/peers

Each fit gets a fresh process with one core's worth of threads and no compilation cache, and is timed in processor
seconds, less its imports. lmos climbs a ladder of deadlines until it has reached both errors, and its time is that
which the fit really took. It all takes about 25 minutes. Rows that the results file holds are kept: delete those to
be measured again.
"""

import argparse
import logging
import math
import os
import time
from functools import partial
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from lmos.baselines import registry
from lmos.baselines.base import TASKS
from lmos.bench import jobs
from lmos.bench.protocol import DROPS, Cell, Problem
from lmos.bench.trial import Trial, data_digest
from lmos.datasets import dataset

DATA = ("glycolytic", "lotka", "events")
METHODS = {"SAITS": "saits:Saits", "Latent ODE": "latent_ode:LatentOde", "lmos": "default:Default"}
PEER_SECONDS = {"SAITS": 90.0, "Latent ODE": 300.0}
LADDER = (4.0, 8.0, 12.0, 16.0, 24.0, math.inf)
CELLS = [Cell(task, drop) for task in TASKS for drop in DROPS["complete"]]
FLOOR = 0.001
"""Added to each cell's error, so that errors too small to matter count as equal."""


def trial(method: str, problem: Problem, seconds: float) -> list[jobs.Row]:
    """Runs in the job's process, so that only there is a method's library imported."""
    ready = Trial(registry.method(METHODS[method]), problem, CELLS, 0, seconds if seconds < math.inf else None)
    start = time.process_time()
    rows = ready()
    spent = time.process_time() - start
    return [row | {"answer_seconds": round(spent - row["fit_seconds"], 3)} for row in rows]


def measure(name: str, method: str, seconds: float, path: Path) -> pd.DataFrame:
    """One fit's rows, with `mse` raised by the floor."""
    data = dataset(name)
    job = jobs.Job(
        {"data": name, "method": method, "budget": seconds},
        partial(trial, method, Problem.of(data, "complete"), seconds),
        {name: data_digest(data)},
        [cell._asdict() for cell in CELLS],
    )
    rows = jobs.run([job], path, workers=1)
    if rows.error.any():
        raise SystemExit(f"{job}: {rows.error.max()}")
    return rows.assign(mse=rows.mse + FLOOR)


def race(name: str, peer: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The first fit on the ladder that is as good as the peer's, or else the last."""
    for seconds in LADDER:
        ours = measure(name, "lmos", seconds, path)
        if gmean(ours.mse) <= gmean(peer.mse):
            break
    return ours


def line(peer: pd.DataFrame, ours: pd.DataFrame) -> str:
    name, method, allowed = peer.loc[0, ["data", "method", "budget"]]
    theirs, error, worst = gmean(peer.mse), gmean(ours.mse), (ours.mse / peer.mse).max()
    seconds = ours.fit_seconds[0]
    errors = f"{theirs:.3g} | {error:.3g} | {worst:.2f}"
    sooner = f"{allowed / seconds:.1f}x" if error <= theirs else "not reached"
    return f"| {name.title()} | {method}, {allowed:.0f} s | {errors} | {seconds:.1f} s | {sooner} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--results", type=Path, default=Path(__file__).parents[1] / "results" / "peers.csv")
    path = parser.parse_args().results
    logging.basicConfig(format="%(message)s")
    logging.getLogger("lmos").setLevel(logging.INFO)
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"

    peers = [(name, measure(name, *peer, path)) for peer in PEER_SECONDS.items() for name in DATA]
    lines = [line(peer, race(name, peer, path)) for name, peer in peers]
    print("| Data | Peer | Its error | lmos's error | Worst cell, lmos / peer | lmos's fit | Sooner |")
    print("|---|---|--:|--:|--:|--:|--:|", *lines, sep="\n")


if __name__ == "__main__":
    main()
