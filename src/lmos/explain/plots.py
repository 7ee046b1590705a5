"""A report's figures. None goes through pyplot, so none changes its state."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import LogFormatter, MaxNLocator

from lmos.data.frames import listed
from lmos.errors import InputError
from lmos.evaluation.scores import MODEL
from lmos.explain.modes.tables import frequency_unit

if TYPE_CHECKING:
    from lmos.explain.report import Report

WIDTH = 10
CHANNELS, MODES, LEVELS = 6, 3, 3
"""The most that are drawn. The tables hold them all."""


def shown_channels(report: "Report") -> list[Any]:
    channels = report.panel.roles.channels
    return [channels[at] for at in np.linspace(0, len(channels) - 1, min(CHANNELS, len(channels))).astype(int)]


def predictions(report: "Report", figure: FigureBase) -> None:
    (readings, curves), labels, roles = report.curves[0], shown_channels(report), report.panel.roles
    column = figure.subplots(len(labels), sharex=True, squeeze=False)[:, 0]
    for axes, label in zip(column, labels, strict=True):
        times, low, high = _times(curves[roles.time]), curves[f"{label}-lo-90"], curves[f"{label}-hi-90"]
        axes.plot(times, curves[label], color="C0", label=MODEL)
        axes.fill_between(times, low, high, color="C0", alpha=0.2, linewidth=0, label="90% band")
        size = 4 if readings[label].count() < 150 else 1.5
        axes.plot(_times(readings[roles.time]), readings[label], "o", color="k", markersize=size, label="readings")
        axes.set_title(_text(label, 60), loc="left", fontsize=10)
        axes.ticklabel_format(axis="y", useOffset=False)
    _time_axis(column[-1], report, curves)
    figure.legend(*column[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)


def modes(report: "Report", figure: FigureBase) -> None:
    """A row for each: its shape over the channels, and its frequency or half-life against its amplitude."""
    table = report.modes.head(MODES)
    for mode, (sizes, phases, trend) in zip(
        table.itertuples(), figure.subplots(len(table), 3, squeeze=False), strict=True
    ):
        shape = report.shapes[report.shapes["mode"] == mode.Index]
        at = np.arange(len(shape))
        sizes.bar(at, shape["amplitude"], width=0.6)
        name = f"{mode.frequency:.4g} {mode.unit}" if mode.frequency else "no oscillation"
        sizes.set_title(f"Mode {mode.Index}: {name}", loc="left", fontsize=10)
        sizes.set_ylabel("amplitude")
        phases.plot(at, shape["phase"], "o", markersize=4)
        phases.set(ylabel="phase, degrees", ylim=(-200, 200), yticks=[-180, -90, 0, 90, 180])
        for axes in (sizes, phases):
            ticks = at[:: -(-len(at) // 8)]
            labels = [_text(label, 14) for label in shape["channel"].iloc[ticks]]
            slanted = sum(map(len, labels)) > 28
            axes.set_xticks(ticks, labels, rotation=35 * slanted, ha="right" if slanted else "center", fontsize=8)
            axes.set_xlim(-0.8, len(at) - 0.2)
        local = report.variation[report.variation["mode"] == mode.Index]
        if local.empty or not mode.frequency:
            trend.set_axis_off()
            continue
        trend.axhspan(mode.frequency_lo, mode.frequency_hi, alpha=0.2, linewidth=0)
        trend.plot(local["amplitude"], local["frequency"], "o", color="k", markersize=4)
        trend.set(xlabel="amplitude in one part, standard units", ylabel=frequency_unit(report.panel.clock))


def gates(report: "Report", figure: FigureBase) -> None:
    passage, experts = report.workings.passages[0], report.workings.experts
    keys = report.sample[0].keys(report.panel, passage.times)
    rows = figure.subplots(min(LEVELS, passage.weights.shape[1]), 2, width_ratios=[1, 3], squeeze=False)
    colours = [f"C{number}" for number in range(len(experts))]
    for level, (means, over_time) in enumerate(rows):
        means.barh(list(map(_text, experts)), report.gates.query(f"level == {level}")["weight"], color=colours)
        means.invert_yaxis()
        means.set(xlabel=f"mean weight, level {level}")
        over_time.stackplot(_times(keys.iloc[:, -1]), passage.weights[:, level].T, colors=colours)
        over_time.margins(0)
        _time_axis(over_time, report, keys)


def geometry(report: "Report", figure: FigureBase) -> None:
    """The paper's Figure 2, and the flow's growth rate. A lone channel is drawn against its rate of change."""
    portrait, latent, growth = figure.subplots(1, 3)
    labels = report.panel.roles.channels[:2]
    ends = np.cumsum([len(passage.times) for passage in report.workings.passages])
    paths = np.split(report.latent[["pc1", "pc2"]].to_numpy(), ends[:-1])
    for stretch, (_, curves), path, passage in zip(
        report.sample, report.curves, paths, report.workings.passages, strict=True
    ):
        first, step = curves[labels[0]], (stretch.series.times[-1] or 1) / (len(curves) - 1)
        portrait.plot(first, curves[labels[1]] if labels[1:] else np.gradient(first, step), linewidth=0.8)
        latent.plot(*path.T, linewidth=0.8)
        growth.plot(passage.times, passage.growth, linewidth=0.8)
    second = _text(labels[1]) if labels[1:] else "its rate of change"
    portrait.set(title="Phase portrait", xlabel=_text(labels[0]), ylabel=second)
    latent.set(title="Latent paths", xlabel="first component", ylabel="second component")
    growth.axhline(0, color="k", linewidth=0.8)
    growth.set(title="Growth rate", xlabel=f"time from the start{_in_unit(report)}")


def evaluation(report: "Report", figure: FigureBase) -> None:
    assert report.evaluation is not None
    scores, horizons = report.evaluation.scores, report.evaluation.horizons
    tasks, ahead = figure.subplots(1, 2)
    ratios, errors = _typical(scores, "task"), _typical(horizons, "horizon")
    ratios = ratios.div(ratios[MODEL], axis=0)
    for number, name in enumerate(ratios):
        style: dict[str, Any] = {"color": f"C{number}", "label": name}
        offsets = np.arange(len(ratios)) + (number - ratios.shape[1] / 2 + 0.5) * 0.11
        tasks.plot(ratios[name], offsets, "o", **style)
        ahead.plot(errors.index, errors[name], "o-", markersize=3, linewidth=2.5 if name == MODEL else 1, **style)
    tasks.axvline(1, color="C0", linewidth=0.8)
    tasks.set(xscale="log", xlabel="RMSE over that of lmos", yticks=range(len(ratios)), yticklabels=ratios.index)
    tasks.xaxis.set_major_formatter("{x:g}")
    tasks.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1.5, 0.5)))
    tasks.invert_yaxis()
    ahead.set(xlabel=f"horizon{_in_unit(report)}", ylabel="forecast RMSE", ylim=(0, None))
    figure.legend(*ahead.get_legend_handles_labels(), loc="outside upper center", ncols=7, frameon=False, fontsize=9)


class Part(NamedTuple):
    draw: Callable[["Report", FigureBase], None]
    height: Callable[["Report"], float]
    """In inches. 0 if there is nothing to draw."""


PARTS = {
    "predictions": Part(predictions, lambda report: 1 + 1.3 * len(shown_channels(report))),
    "modes": Part(modes, lambda report: 2.2 * min(MODES, len(report.modes))),
    "gates": Part(gates, lambda report: 2.4 * min(LEVELS, len(report.workings.defects)) * report.workings.gated),
    "geometry": Part(geometry, lambda report: 3.3 * bool(report.workings.passages)),
    "evaluation": Part(evaluation, lambda report: 3.4 * (report.evaluation is not None)),
}


def plot(report: "Report", part: str | None) -> Figure:
    if part is not None and part not in list(PARTS):
        raise InputError(f"`part` must be one of {listed(PARTS)}, but got {part!r}.")
    heights = {name: height for name in ([part] if part else PARTS) if (height := PARTS[name].height(report))}
    figure = Figure(figsize=(WIDTH, sum(heights.values()) or 1), layout="constrained")
    if not heights:
        figure.text(0.5, 0.5, f"This report has no {part} to draw.", ha="center")
        return figure
    areas: Sequence[Any] = list(figure.subfigures(len(heights), squeeze=False, height_ratios=[*heights.values()]).flat)
    for name, area in zip(heights, areas, strict=True):
        PARTS[name].draw(report, area)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _typical(scores: pd.DataFrame, by: str) -> pd.DataFrame:
    """Each method's RMSE, as a geometric mean over the channels."""
    logs = scores.assign(log=np.log(np.maximum(scores["rmse"], 1e-12)))
    return np.exp(logs.pivot_table("log", by, "method", sort=False))


def _times(times: pd.Series) -> pd.Series:
    """As Matplotlib takes them, and as the wall clock showed them."""
    kind = times.dtype.kind
    return times.dt.tz_localize(None) if kind == "M" else times.dt.total_seconds() if kind == "m" else times


def _time_axis(axes: Axes, report: "Report", keys: pd.DataFrame) -> None:
    roles = report.panel.roles
    series = "" if roles.series is None else f", in series {_text(keys[roles.series].iloc[0])}"
    axes.set_xlabel(_text(roles.time) + series)
    if report.panel.clock.dated:
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(8))


def _in_unit(report: "Report") -> str:
    return ", s" if report.panel.clock.in_seconds else ""


def _text(label: object, most: int = 30) -> str:
    """Shortened, and safe from being read as TeX."""
    text = str(label)
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")
