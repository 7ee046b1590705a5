"""How well `explain` measures known modes, beside PyDMD's BOP-DMD on the same ringdowns.

Needs `pip install ".[benchmarks]"`. Without --fit, modes are measured as `explain` does but with no model, whose rates
only add starts to the search.
"""

import argparse
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydmd import BOPDMD
from scipy.interpolate import CubicSpline

import lmos
from lmos.data.learning import learn_schema
from lmos.data.options import TableOptions
from lmos.datasets.vibrations import CHANNELS, ambient, rates_of, ringdowns
from lmos.explain.modes.finding import find

PAIRS = [[(0.3, 0.05), (0.8, 0.03)], [(0.6, 0.08), (0.7, 0.04)], [(0.25, 0.1), (1.9, 0.02)]]


def lmos_rates(table: pd.DataFrame, fit: bool) -> np.ndarray:
    if fit:
        found = lmos.LatentMoS(time="t", series="id").fit(table, progress=False).explain(table).finding
    else:
        found = find(learn_schema(table, TableOptions(time="t", series="id"))[1].series)
    return np.array([mode.rate for mode in found.modes])


def bopdmd_rates(table: pd.DataFrame, pair: list[tuple[float, float]], filler: str = "linear") -> np.ndarray:
    """Each channel of each series is a row of the snapshots. It is told the rank, and starts at the true rates.

    BOP-DMD takes uneven times but no empty cells, so these are interpolated, and times that no row has are left out.
    """
    wide = table.pivot(index="t", columns="id", values=CHANNELS).dropna(how="all")
    times, rows = wide.index.to_numpy(), []
    for _, column in wide.items():
        known = column.dropna()
        at = np.clip(times, *known.index[[0, -1]])
        rows.append(
            CubicSpline(known.index, known, bc_type="natural")(at)
            if filler == "spline"
            else np.interp(at, known.index, known)
        )
    np.random.seed(0)  # Its bagging draws from the global generator.
    start, constraints = np.append(rates_of(pair), rates_of(pair).conj()), {"conjugate_pairs", "stable"}
    with warnings.catch_warnings(action="ignore"):
        method = BOPDMD(svd_rank=4, init_alpha=start, num_trials=10, trial_size=0.8, eig_constraints=constraints)
        return method.fit(np.array(rows), times).eigs


def errors(rates: np.ndarray, pair: list[tuple[float, float]]) -> list[dict[str, float]]:
    """In percent, for the estimate nearest in frequency to each true mode."""
    rates = rates if len(rates) else np.array([-1.0])
    frequencies, dampings = rates.imag / (2 * np.pi), -rates.real / np.abs(rates)
    return [
        {"frequency": 100 * abs(frequencies[at] / frequency - 1), "damping": 100 * abs(dampings[at] / damping - 1)}
        for frequency, damping in pair
        for at in [np.abs(frequencies - frequency).argmin()]
    ]


def estimates(pair: list[tuple[float, float]], seed: int, fit: bool) -> Iterator[tuple[str, str, np.ndarray]]:
    """The data, the method and its rates."""
    complete, sparse = ringdowns(pair, missing=0, seed=seed), ringdowns(pair, seed=seed)
    times = np.random.default_rng(seed).choice(complete["t"].unique(), 30, replace=False)
    snapshots = complete[complete["t"].isin(times)]
    for name, table in (("ringdowns, complete", complete), ("ringdowns, 85% of times missing", snapshots)):
        yield name, "lmos", lmos_rates(table, fit)
        yield name, "BOP-DMD", bopdmd_rates(table, pair)
    yield "ringdowns, 85% of cells missing", "lmos", lmos_rates(sparse, fit)
    for filler in ("linear", "spline"):
        yield "ringdowns, 85% of cells missing", f"BOP-DMD, {filler} fill", bopdmd_rates(sparse, pair, filler)
    for name, missing in (("ambient, complete", 0), ("ambient, 85% of cells missing", 0.85)):
        yield name, "lmos", lmos_rates(ambient(pair, missing=missing, seed=seed), fit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--fit", action="store_true", help="fit a model to each table first")
    options = parser.parse_args()
    rows = [
        {"data": data, "method": method, **error}
        for seed in range(100, 100 + options.seeds)
        for pair in PAIRS
        for data, method, rates in estimates(pair, seed, options.fit)
        for error in errors(rates, pair)
    ]
    print("Errors in percent")
    print(pd.DataFrame(rows).groupby(["data", "method"]).agg(["median", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
