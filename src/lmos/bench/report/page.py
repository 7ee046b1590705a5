"""Writing a folder's tables and figures, and the one page that holds them all."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs

import pandas as pd
from matplotlib.figure import Figure

from lmos.bench import jobs, paper, studies, variants
from lmos.bench.report import claims, figures, tables
from lmos.bench.report.scores import FLOOR, rows_of
from lmos.data.files import replacing
from lmos.errors import InputError

logger = logging.getLogger("lmos")

UNITS = f"""\
An error is the MSE x 100 over the hidden values, with each channel scaled to its range in the training series. A ratio
of two errors adds {FLOOR} to both. With several seeds, a figure is their mean ± their standard deviation; the paper
used ten. The paper's Latent MoS is `lmos-paper`, and `lmos` is the default preset."""
BRACKETS = """\
The paper's figures are in brackets. It gives neither its scaling nor its simulations' settings, so compare the order of
the methods and not the sizes. † marks a stand-in for the paper's data."""

UNJUDGED = """\
Two claims have no rule. Whether Latent ODE's paths are unstructured is for the eye, in Figure 2. Whether Latent MoS
trains as fast as its rivals is not tested, since here they all have one budget."""


def write_report(folder: Path, page: Path | None = None) -> None:
    """From the folder's CSV files alone. The page goes to results.md there, unless another place is named."""
    compared, studied = _rows(folder / paper.FILE, paper.COLUMNS), _rows(folder / studies.FILE, studies.COLUMNS)
    if compared.empty and studied.empty:
        raise InputError(f"{folder} holds no {paper.FILE} or {studies.FILE}. Run `lmos bench paper -o` on it first.")
    page = page or folder / "results.md"
    writer = _Writer(folder, page)
    parts = ["# Benchmark results", "`lmos bench report` wrote this page from the raw results.", UNITS]
    if compared["mse"].notna().any():
        parts += _comparison(compared, writer)
    if studied["mse"].notna().any():
        parts += _studies(studied, writer)
    if len(failed := pd.concat([compared, studied]).query("error != ''")):
        parts += ["## Failures", _failures(failed)]
    _write(page, "\n\n".join(part.strip() for part in parts if part) + "\n")
    logger.info("The tables and figures are in %s, and on the page %s.", folder, page)


@dataclass(frozen=True)
class _Writer:
    """Each method writes a file into the folder, and returns its section of the page."""

    folder: Path
    page: Path

    def table(self, name: str, title: str, note: str, text: str) -> str:
        _write(self.folder / f"{name}.md", f"# {title}\n\n{note}\n\n{text}")
        return f"### {title}\n\n{note}\n\n{text}"

    def figure(self, name: str, title: str, figure: Figure | None) -> str:
        if figure is None:
            return ""
        with replacing(path := self.folder / f"{name}.png") as file:
            figure.savefig(file, format="png", dpi=110)
        return f"### {title}\n\n![{title}]({Path(os.path.relpath(path, self.page.parent)).as_posix()})"


def _comparison(rows: pd.DataFrame, writer: _Writer) -> Iterator[str]:
    yield f"## The comparison\n\n{_budget(rows)} Ratios are to the best method in each cell, in geometric mean."
    if absences := tables.absences(rows):
        yield f"**The comparison is not whole,** and each figure below counts only what was run.\n\n{absences}"
    yield tables.standings(rows)
    yield f"### The targets of lmos\n\n{claims.targets(rows)}"
    yield f"### The paper's claims\n\n{claims.comparison(rows)}"
    yield UNJUDGED
    for name, title, task in (("table1", "Table 1: forecast", "forecast"), ("table3", "Table 3: fill", "fill")):
        if (rows["task"] == task).any():
            note = f"MSE x 100, with each row's least in bold. {BRACKETS}"
            yield writer.table(name, title, note, tables.errors(rows, task))
    note = "Minutes of processor time, compilation included. The paper's, from its own machine, are in brackets."
    yield writer.table("table4", "Table 4: time to fit", note, tables.times(rows))
    yield writer.figure("figure2", "Figure 2: latent paths, with 90% dropped", figures.latent_paths(rows))
    yield writer.figure("figure3", "Figure 3: fill", figures.fill_errors(rows))
    yield writer.figure("figure6", "Figure 6: predicted curves, with 90% dropped", figures.curves(rows))


def _studies(rows: pd.DataFrame, writer: _Writer) -> Iterator[str]:
    seeds = rows["seed"].nunique()
    basis = (
        "There is one seed, so a small difference may be chance." if seeds == 1 else f"There are up to {seeds} seeds."
    )
    yield f"## The studies\n\n{_budget(rows)} {basis} Claims are judged on filling Glycolytic with 90% dropped."
    yield claims.studies(rows)
    yield writer.figure("figure4", "Figure 4: sensitivity", figures.sensitivity(rows))
    if section := writer.figure("figure5", "Figure 5: ablations", figures.ablations(rows)):
        yield from (section, tables.ablations(rows))
    if any(all(len(rows_of(rows, variant)) for variant in pair) for pair in variants.CHANGES.values()):
        note = (
            "Each row is the nearest pair of models without the change and with it. The first pair also differs in its "
            "encoder and its training. No test here has inputs or runs past the training span, which the last "
            "change is for."
        )
        yield writer.table("changes", "The default's five changes", note, tables.changes(rows))
    yield writer.figure("samples", "The error against the number of training series", figures.samples(rows))


def _budget(rows: pd.DataFrame) -> str:
    budgets = {budget for settings in rows.dropna(subset="mse")["settings"] for budget in parse_qs(settings)["budget"]}
    return f"Each fit had {' or '.join(sorted(budgets))} s of processor time; `lmos` stops by itself."


def _failures(rows: pd.DataFrame) -> str:
    fits = rows[["data", "track", "method", "variant", "seed", "error"]].fillna("").drop_duplicates().astype(str)
    return tables.markdown([name.capitalize() for name in fits], fits.to_numpy().tolist())


def _rows(path: Path, columns: tuple[str, ...]) -> pd.DataFrame:
    """Empty if there is no such file."""
    rows = jobs.load(path) if path.is_file() else pd.DataFrame()
    rows = rows.reindex(columns=[*columns, "details", "settings", "error"])
    return rows.astype({"data": str, "method": str, "mse": float})


def _write(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
