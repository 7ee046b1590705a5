"""The experiment's tables and figures, from its long table of measures."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from lmos.bench.control.methods import METHODS, ROOMS
from lmos.bench.report.tables import markdown, with_spread
from lmos.data.files import replacing

RUN = ["room", "method", "seed"]
HEADINGS = {
    "cost": "J, fixed case",
    "mean_cost": "J, random loads",
    "peak": "Peak, mHz",
    "final": "Final, mHz",
    "effort": "Effort",
}
STYLES: dict[str, dict[str, Any]] = {
    "none": {"color": "0.7"},
    "droop": {"color": "0.45", "linestyle": ":"},
    "pi": {"color": "k", "linestyle": "--"},
    "ppo": {"color": "C3"},
    "mbpo-gp": {"color": "C2"},
    "mbpo-swing": {"color": "C1"},
    "mbpo-lmos": {"color": "C0", "linewidth": 2.2},
    "mbpo-true": {"color": "C5"},
    "plan-lmos": {"color": "C9"},
    "plan-true": {"color": "C4", "linestyle": "-."},
}


def by_run(measures: pd.DataFrame) -> pd.DataFrame:
    """A row for each run that ended, with its last scores."""
    columns = [*HEADINGS, "cpu_seconds"]
    last = _of(measures, *columns).drop_duplicates([*RUN, "measure"], keep="last")
    return last.pivot_table("value", RUN, "measure", sort=False).reindex(columns=columns).reset_index()


def write_report(measures: pd.DataFrame, folder: Path) -> None:
    with replacing(folder / "control.md") as file:
        file.write("\n".join(_sections(measures)).encode())
    for name, figure in (("control-traces", traces(measures)), ("control-learning", learning_curves(measures))):
        with replacing(folder / f"{name}.png") as file:
            figure.savefig(file, format="png", dpi=110)


def traces(measures: pd.DataFrame) -> Figure:
    """The fixed case with the first seed: whole, and then close up."""
    rooms = _by_room(_of(measures, "frequency"))
    figure = Figure((5 * len(rooms) + 2, 6.5), layout="constrained")
    for (room, methods), (whole, close) in zip(
        rooms.items(), figure.subplots(2, len(rooms), squeeze=False).T, strict=True
    ):
        firsts = {method: rows[rows["seed"] == rows["seed"].min()] for method, rows in methods.items()}
        for axes in (whole, close):
            for method, rows in firsts.items():
                axes.plot(rows["at"], 1000 * rows["value"], **_style(method))
            axes.set(xlabel="time, s", ylabel="grid frequency deviation, mHz")
        whole.set_title(_heading(room), loc="left")
        shallowest = sorted(-1000 * rows["value"].min() for rows in firsts.values())[len(firsts) // 2]
        close.set(xlim=(0, 5), ylim=(-1.5 * shallowest, 0.4 * shallowest))
    return _with_legend(figure)


def learning_curves(measures: pd.DataFrame) -> Figure:
    """The mean over seeds and their range. A method that is scored once is a level line."""
    rooms = _by_room(_of(measures, "mean_cost"))
    figure = Figure((5 * len(rooms) + 2, 4.5), layout="constrained")
    for (room, methods), axes in zip(rooms.items(), figure.subplots(1, len(rooms), squeeze=False)[0], strict=True):
        for method, rows in methods.items():
            _curve(axes, method, rows.groupby("at")["value"].agg(["mean", "min", "max"]))
        axes.set(yscale="log", xlabel="real steps", ylabel="J on random loads, Hz s")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
        axes.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        axes.set_title(_heading(room), loc="left")
    return _with_legend(figure)


def _curve(axes: Axes, method: str, costs: pd.DataFrame) -> None:
    if len(costs) == 1:
        axes.axhline(costs["mean"].item(), **_style(method))
        return
    axes.plot(costs["mean"], marker="o", markersize=3, **_style(method))
    axes.fill_between(costs.index, costs["min"], costs["max"], color=STYLES[method]["color"], alpha=0.15, linewidth=0)


def _sections(measures: pd.DataFrame) -> Iterator[str]:
    yield "# Frequency control\n\nEach figure is the mean over seeds ± their standard deviation.\n"
    scores = by_run(measures)
    scores[["peak", "final"]] *= 1000
    for room, methods in _by_room(scores).items():
        lines = (
            [METHODS[method].title, str(len(runs)), *(with_spread(runs[name]) for name in HEADINGS)]
            for method, runs in methods.items()
        )
        yield f"## {_heading(room)}\n\n{markdown(['Controller', 'Runs', *HEADINGS.values()], lines)}"
    errors = _of(measures, "forecast_error")
    if len(errors):
        lines = (
            [room, METHODS[method].title, *(with_spread(1000 * values) for _, values in rows.groupby("at")["value"])]
            for room, methods in _by_room(errors).items()
            for method, rows in methods.items()
        )
        header = ["Room", "Model of", *(f"{lead:g} s" for lead in sorted(set(errors["at"])))]
        yield f"## RMS error of the forecast frequencies, mHz\n\n{markdown(header, lines)}"


def _of(measures: pd.DataFrame, *names: str) -> pd.DataFrame:
    return measures[measures["measure"].isin(names)]


def _by_room(rows: pd.DataFrame) -> dict[str, dict[str, pd.DataFrame]]:
    """Rooms and methods in their usual order, whatever the order in which they ran."""
    groups = dict(list(rows.groupby(["room", "method"])))
    rooms = {room: {name: groups[room, name] for name in METHODS if (room, name) in groups} for room in ROOMS}
    return {room: methods for room, methods in rooms.items() if methods}


def _heading(room: str) -> str:
    return f"{room.capitalize()} room: {ROOMS[room]:g} pu for each inverter"


def _style(method: str) -> dict[str, Any]:
    return {"label": METHODS[method].title, "linewidth": 1.2, **STYLES[method]}


def _with_legend(figure: Figure) -> Figure:
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(handles=lines.values(), loc="outside right upper", frameon=False)
    return figure
