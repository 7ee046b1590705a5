"""How well `explain` measures known modes, beside PyDMD's BOP-DMD on the same ringdowns.

Needs `pip install ".[benchmarks]"`. Without --fit, modes are measured as `explain` does but with no model, whose rates
only add starts to the search.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from pydmd import BOPDMD
from scipy.interpolate import CubicSpline

import lmos
from lmos.data.learning import learn_schema
from lmos.data.options import TableOptions
from lmos.datasets.vibrations import CHANNELS, ambient, ringdowns
from lmos.explain.modes.finding import find

PAIRS = [[(0.3, 0.05), (0.8, 0.03)], [(0.6, 0.08), (0.7, 0.04)], [(0.25, 0.1), (1.9, 0.02)]]


def lmos_rates(table: pd.DataFrame, fit: bool) -> np.ndarray:
    if fit:
        found = lmos.LatentMoS(time="t", series="id").fit(table, progress=False).explain(table).finding
    else:
        found = find(learn_schema(table, TableOptions(time="t", series="id"))[1].series)
    return np.array([mode.rate for mode in found.modes])


def bopdmd_rates(table: pd.DataFrame, filler: str) -> np.ndarray:
    """Each channel of each series is a row of the snapshots. It is told the true rank.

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
    with warnings.catch_warnings(action="ignore"):
        fitted = BOPDMD(svd_rank=4, num_trials=10, trial_size=0.8, eig_constraints={"conjugate_pairs"})
        return fitted.fit(np.array(rows), times).eigs


def errors(rates: np.ndarray, pair: list[tuple[float, float]]) -> list[dict[str, float]]:
    """In percent, for the estimate nearest in frequency to each true mode."""
    rates = rates if len(rates) else np.array([-1.0])
    frequencies, dampings = rates.imag / (2 * np.pi), -rates.real / np.abs(rates)
    return [
        {"frequency": 100 * abs(frequencies[at] / frequency - 1), "damping": 100 * abs(dampings[at] / damping - 1)}
        for frequency, damping in pair
        for at in [np.abs(frequencies - frequency).argmin()]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--fit", action="store_true", help="fit a model to each table first")
    options, rows = parser.parse_args(), []
    for seed in range(100, 100 + options.seeds):
        for pair in PAIRS:
            for missing in (0, 0.85):
                events, record = ringdowns(pair, missing=missing, seed=seed), ambient(pair, missing=missing, seed=seed)
                found = {
                    ("ringdowns", "lmos"): lmos_rates(events, options.fit),
                    ("ambient", "lmos"): lmos_rates(record, options.fit),
                }
                for filler in ("linear", "spline") if missing else ("linear",):
                    found["ringdowns", f"BOP-DMD, {filler} fill" if missing else "BOP-DMD"] = bopdmd_rates(
                        events, filler
                    )
                rows += [
                    {"data": data, "missing": missing, "method": method, **error}
                    for (data, method), rates in found.items()
                    for error in errors(rates, pair)
                ]
    print("Errors in percent")
    print(pd.DataFrame(rows).groupby(["data", "missing", "method"]).agg(["median", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
