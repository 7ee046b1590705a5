"""The figures. Each is None if the results hold nothing for it. None goes through pyplot."""

import json

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lmos.baselines.base import TASKS
from lmos.bench import variants
from lmos.bench.inspection import PATHS
from lmos.bench.protocol import Problem
from lmos.bench.report.scores import FLOOR, by_cell, rows_of
from lmos.bench.trial import INSPECTED
from lmos.datasets import dataset

ERROR = f"MSE $\\times$ 100 + {FLOOR}"
COLOURS = {"lmos": "C0", "lmos-paper": "C1", "latent-ode": "C2", "kriging": "C4"}


def latent_paths(rows: pd.DataFrame) -> Figure | None:
    """Fig. 2: test series, and the latent paths that were inferred from a tenth of their readings."""
    if not (paths := _details(rows, "latent")):
        return None
    systems, methods = (list(dict.fromkeys(names)) for names in zip(*paths, strict=True))
    figure, grid = _grid(len(systems), 1 + len(methods), 3, 2.8)
    for data, line in zip(systems, grid, strict=True):
        truth = dataset(data).test[:PATHS]
        for axes, name in zip(line, ["data", *methods], strict=True):
            for path in truth if name == "data" else paths.get((data, name), ()):
                axes.plot(*path.T, linewidth=1, marker="o", markevery=[0], markersize=4)
            _title(axes, f"{data}: {name}")
            if name != "data":
                axes.set(xticks=[], yticks=[], xlabel="first principal component", ylabel="second")
    return figure


def fill_errors(rows: pd.DataFrame) -> Figure | None:
    """Fig. 3."""
    rows = rows[(rows["task"] == "fill") & rows["mse"].notna()]
    if rows.empty:
        return None
    means = by_cell(rows)
    panels = means.groupby("data", sort=False)
    across = min(len(panels), 4)
    figure, grid = _grid(-(-len(panels) // across), across, 3.2, 1.2 + 0.2 * means.shape[1], sharey=True)
    kinds = list(dict.fromkeys(means.index.droplevel(["data", "task"])))
    for axes, (data, cells) in zip(grid.flat, panels, strict=False):
        for (_, track, _, drop), errors in cells.iterrows():
            style = {"color": f"C{kinds.index((track, drop))}", "marker": "o" if track == "complete" else "x"}
            axes.plot(errors + FLOOR, means.columns, linestyle="", label=f"{drop:.0%} dropped, {track}", **style)
        axes.set(xscale="log", xlim=_decades(cells), xlabel=ERROR, ylim=(means.shape[1] - 0.5, -0.5))
        axes.tick_params(which="minor", labelbottom=False)
        axes.grid(axis="y", alpha=0.3)
        _title(axes, data)
    for axes in grid.flat[len(panels) :]:
        axes.set_visible(False)
    return _with_legend(figure)


def curves(rows: pd.DataFrame) -> Figure | None:
    """Fig. 6: the first test series, from a tenth of its readings."""
    if not (answers := _details(rows, "curve")):
        return None
    systems, methods = (list(dict.fromkeys(names)) for names in zip(*answers, strict=True))
    figure, grid = _grid(len(systems), len(methods), 4, 2.4, sharey="row")
    for data, line in zip(systems, grid, strict=True):
        problem = Problem.of(dataset(data), "complete")
        time, (given, truth, _) = problem.train.time, problem.question(INSPECTED)
        for axes, method in zip(line, methods, strict=True):
            axes.plot(time, truth[0], color="k", linewidth=1, label="truth")
            axes.plot(time, answers.get((data, method), np.nan * time), "--", color="C1", label="predicted")
            axes.plot(time, given[0], "o", color="C0", markersize=4, label="readings")
            _title(axes, f"{data}: {method}")
        line[0].set_ylabel("standard units")
    figure.supxlabel("time", fontsize=10)
    return _with_legend(figure)


def sensitivity(studies: pd.DataFrame) -> Figure | None:
    """Fig. 4."""
    panels = {
        name: pd.concat(rows_of(studies, variant).assign(at=at) for at, variant in points)
        for name, points in variants.SENSITIVITY.items()
    }
    if panels["noise"]["at"].nunique() < 2:
        return None
    figure, grid = _grid(1, len(panels), 3.6, 3.2, sharey=True)
    for axes, (name, rows) in zip(grid.flat, panels.items(), strict=True):
        _lines(axes, rows, "noise, as a share of the deviation" if name == "noise" else name)
    grid[0, 0].set_ylabel(ERROR)
    return _with_legend(figure)


def ablations(studies: pd.DataFrame) -> Figure | None:
    """Fig. 5. A bar is the mean over seeds, and a dot is one seed."""
    found = {name: rows_of(studies, variant)["mse"] for name, variant in variants.ABLATIONS.items()}
    found = {name: errors for name, errors in found.items() if len(errors)}
    if len(found) <= 2:  # The first two come with the sensitivity study.
        return None
    figure, [[axes]] = _grid(1, 1, 6.5, 3.2)
    axes.barh(list(found), [errors.mean() + FLOOR for errors in found.values()], 0.6, color=COLOURS["lmos-paper"])
    for place, errors in enumerate(found.values()):
        axes.plot(errors + FLOOR, [place] * len(errors), "k.")
    axes.set(xscale="log", xlim=_decades(pd.concat(found.values())), xlabel=ERROR)
    axes.tick_params(which="minor", labelbottom=False)
    axes.invert_yaxis()
    return figure


def samples(studies: pd.DataFrame) -> Figure | None:
    rows = studies.assign(at=studies["variant"].str.extract(r"^series=(\d+)$")[0].astype(float))
    if (rows := rows.dropna(subset=["at", "mse"])).empty:
        return None
    groups = rows.groupby(["data", "track"], sort=False)
    figure, grid = _grid(len(groups), len(TASKS), 4.5, 3.2, sharey="row")
    for line, ((data, track), own) in zip(grid, groups, strict=True):
        for axes, task in zip(line, TASKS, strict=True):
            axes.set_xscale("log")
            _lines(axes, own[own["task"] == task], "training series")
            _title(axes, f"{data}, {track}: {task}")
        line[0].set_ylabel(ERROR)
    return _with_legend(figure)


def _details(rows: pd.DataFrame, name: str) -> dict[tuple[str, str], np.ndarray]:
    """By data set and method, in the tables' order."""
    kept = rows.dropna(subset="details").set_index(["data", "method"])["details"].map(json.loads)
    means = by_cell(rows)
    order = [(data, method) for data in means.index.unique("data") for method in means if (data, method) in kept]
    return {key: np.array(kept[key][name]) for key in order if name in kept[key]}


def _lines(axes: Axes, rows: pd.DataFrame, label: str) -> None:
    """Each method's error against `at`: the mean over seeds, in a band from the least to the greatest."""
    for method, own in rows.groupby("method", sort=False):
        errors = own.groupby("at")["mse"].agg(["mean", "min", "max"]) + FLOOR
        colour = COLOURS.get(method) or f"C{5 + sorted(set(rows['method']) - set(COLOURS)).index(method)}"
        axes.plot(errors["mean"], "o-", color=colour, label=method)
        axes.fill_between(errors.index, errors["min"], errors["max"], color=colour, alpha=0.2, linewidth=0)
    ticks = sorted(set(rows["at"]))
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xticks([], minor=True)
    axes.set(yscale="log", xlabel=label)


def _decades(errors: pd.Series | pd.DataFrame) -> tuple[float, float]:
    """Limits that leave a logarithmic axis two labelled ticks at least."""
    powers = np.log10(errors.to_numpy(float) + FLOOR)
    return 10 ** (np.floor(np.nanmin(powers)) - 0.1), 10 ** (np.ceil(np.nanmax(powers) + 1e-6) + 0.1)


def _grid(down: int, across: int, width: float, height: float, **sharing: bool | str) -> tuple[Figure, np.ndarray]:
    figure = Figure((max(6.5, across * width), down * height), layout="constrained")
    return figure, figure.subplots(down, across, squeeze=False, **sharing)  # type: ignore[call-overload]


def _title(axes: Axes, text: str) -> None:
    axes.set_title(text, loc="left", fontsize=10, parse_math=False)


def _with_legend(figure: Figure) -> Figure:
    lines = {label: line for axes in figure.axes for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=4, frameon=False)
    return figure
