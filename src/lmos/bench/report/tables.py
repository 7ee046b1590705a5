"""The results as Markdown tables."""

import json
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from lmos.baselines.base import TASKS
from lmos.baselines.registry import METHODS
from lmos.bench import variants
from lmos.bench.report import scores
from lmos.bench.report.scores import FLOOR, by_cell, geometric_mean, in_order, ratio, rows_of
from lmos.datasets.catalog import PAPER, STAND_INS


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, ["---"] * len(header), *rows)]
    return "".join(f"| {line} |\n" for line in lines)


def number(value: float, digits: int = 3) -> str:
    return "" if np.isnan(value) else "<1e-6" if 0 <= value < 1e-6 else f"{float(f'{value:.{digits}g}'):g}"


def with_spread(errors: pd.Series) -> str:
    """The mean over seeds and, if there are several, their standard deviation."""
    if not len(errors):
        return ""
    if errors.isna().all():
        return "failed"
    text = number(errors.mean())
    if errors.count() > 1 and errors.mean() >= 1e-6:
        text += f" ± {number(errors.std(), 2)}"
    return text + (f", {errors.isna().sum()} failed" if errors.hasnans else "")


def errors(rows: pd.DataFrame, task: str) -> str:
    """Table 1 or 3: the least error of each row in bold, and the paper's figures in brackets."""
    rows = rows[rows["task"] == task]
    means, published = by_cell(rows), scores.published_errors()
    seeds = dict(list(rows.groupby([*scores.CELL, "method"])["mse"]))

    def entry(cell: tuple, method: str) -> str:
        text = with_spread(seeds.get((*cell, method), pd.Series()))
        text = f"**{text}**" if means.loc[cell, method] == means.loc[cell].min() else text
        return _beside(text, published.get(method, {}).get(cell, np.nan), "{:.2f}")

    def line(cell: tuple) -> list[str]:
        data, track, _, drop = cell
        return [_marked(data), track, f"{100 * drop:g}%", *(entry(cell, method) for method in means)]

    return markdown(["Data", "Track", "Drop", *means], map(line, means.index))


def times(rows: pd.DataFrame) -> str:
    """Table 4, in minutes, with the paper's in brackets."""
    fits = rows.drop_duplicates(["data", "track", "method", "seed"])
    minutes, published = fits.groupby(["data", "method"])["fit_seconds"].mean() / 60, scores.published_minutes()
    methods = in_order(fits["method"], METHODS)

    def entry(data: str, method: str) -> str:
        text = f"{minutes.get((data, method), np.nan):.2f}".replace("nan", "")
        return _beside(text, published.get(method, {}).get(data, np.nan), "{:.1f}")

    lines = ([_marked(data), *(entry(data, method) for method in methods)] for data in in_order(fits["data"], PAPER))
    return markdown(["Data", *methods], lines)


def standings(rows: pd.DataFrame) -> str:
    """Each method against the best in each cell."""
    means = by_cell(rows)
    ratios = {method: ratio(means[method], means.min(axis=1)) for method in means}
    ratios = {method: own for method, own in ratios.items() if len(own)}
    counts, tracks = by_cell(rows, "count"), in_order(rows["track"], ["complete"])

    def line(method: str) -> list[str]:
        own, seeds = ratios[method], counts[method][counts[method] > 0]
        by_track = [number(geometric_mean(own[own.index.get_level_values("track") == track])) for track in tracks]
        seed_range = " to ".join(dict.fromkeys(f"{count:.0f}" for count in (seeds.min(), seeds.max())))
        return [method, *by_track, f"{(own <= 1.1).sum()} of {len(own)}", number(own.max()), seed_range]

    header = ["Method", *(f"Over the best: {track}" for track in tracks), "Within 10% of it", "Worst cell", "Seeds"]
    return markdown(header, map(line, sorted(ratios, key=lambda method: geometric_mean(ratios[method]))))


def absences(rows: pd.DataFrame) -> str:
    """The methods that ran somewhere, but not on these data. Empty if there are none."""
    ran = rows.groupby(["data", "track"])["method"].agg(set)
    places = by_cell(rows).index.droplevel(["task", "drop"]).unique()
    absent = {place: [name for name in in_order(rows["method"], METHODS) if name not in ran[place]] for place in places}
    lines = [[_marked(data), track, ", ".join(names)] for (data, track), names in absent.items() if names]
    return markdown(["Data", "Track", "Not run"], lines) if lines else ""


def gate_weights(studies: pd.DataFrame, variant: variants.Variant) -> pd.DataFrame:
    """A row for each seed, and a column for each expert."""
    return pd.DataFrame([json.loads(text) for text in rows_of(studies, variant)["details"].dropna()])


def ablations(studies: pd.DataFrame) -> str:
    def line(name: str, variant: variants.Variant) -> list[str]:
        weights = gate_weights(studies, variant).mean().nlargest(2)
        experts = ", ".join(f"`{expert}` {weight:.2f}" for expert, weight in weights.items())
        return [name, *(with_spread(rows_of(studies, variant, task)["mse"]) for task in TASKS), experts]

    measured = {name: each for name, each in variants.ABLATIONS.items() if len(rows_of(studies, each))}
    return markdown(["lmos-paper", "Fill", "Forecast", "Heaviest gates"], (line(*each) for each in measured.items()))


def changes(studies: pd.DataFrame) -> str:
    def effect(pair: Sequence[variants.Variant], task: str) -> str:
        without, within = (rows_of(studies, variant, task)["mse"] for variant in pair)
        factor = (within.mean() + FLOOR) / (without.mean() + FLOOR)
        return "" if np.isnan(factor) else f"{with_spread(without)} → {with_spread(within)} ({number(factor, 2)})"

    def named(variant: variants.Variant) -> str:
        return variant.method + (f", `{variant.name}`" if variant.changes else "")

    lines = (
        [change, *map(named, pair), *(effect(pair, task) for task in TASKS)]
        for change, pair in variants.CHANGES.items()
    )
    return markdown(["Change", "Without", "With", "Fill (ratio)", "Forecast (ratio)"], lines)


def _beside(text: str, published: float, form: str) -> str:
    return text if np.isnan(published) else f"{text} ({form.format(published)})".lstrip()


def _marked(data: str) -> str:
    return f"{data} †" if data in STAND_INS else data
