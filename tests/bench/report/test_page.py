"""The report, on made-up results whose verdicts are known."""

import json

import numpy as np
import pandas as pd
import pytest

from lmos.bench import variants
from lmos.bench.report import claims, scores, tables
from lmos.bench.report.page import write_report

KEPT = {"fit_seconds": 90.0, "details": None, "settings": "budget=120", "error": ""}


def as_published():
    """Raw rows that hold the paper's own figures."""
    rows = scores.published_errors().melt(var_name="method", value_name="mse", ignore_index=False).dropna()
    return rows.reset_index().assign(seed=0, **KEPT)


def studied(errors):
    """Every variant has an error of 1, except those named."""
    points = [variant for panel in variants.SENSITIVITY.values() for _, variant in panel]
    points += [*variants.ABLATIONS.values(), *sum(variants.CHANGES.values(), ()), variants.trained_on("lmos", 5)]
    names = dict.fromkeys((variant.method, variant.name) for variant in points)
    rows = pd.DataFrame(names.keys(), columns=["method", "variant"])
    rows = rows.assign(data="glycolytic", track="complete", task="fill", drop=0.9, seed=0, **KEPT)
    rows.loc[rows["method"] == "lmos-paper", "details"] = json.dumps({"rotation*scaling": 0.4, "rotation": 0.6})
    return rows.assign(mse=[errors.get(name, 1.0) for name in names])


def verdicts(table):
    return [line.split(" | ")[-1].strip(" |*") for line in table.splitlines()[2:]]


def test_the_papers_tables_miss_its_headline_in_ten_cells():
    broad, narrow = (claim.finding(scores.published_errors()) for claim in claims.COMPARISON[:2])
    assert broad[0].startswith("38 of 48 cells; ratios from 0.071 to 1.42")
    assert broad[1] == "**does not hold**"
    assert narrow[0].startswith("8 of 8 cells; ratios from 0.0294 to 0.839")


@pytest.mark.parametrize(("misses", "near"), [(4, "holds"), (5, "does not hold")])
def test_the_targets(misses, near):
    rows = as_published()
    weak = rows.query("method == 'neural-cde'")
    rows = pd.concat([rows, *(weak.assign(method=name) for name in ("linear", "kriging", "lmos-unconditioned"))])
    ours = rows.groupby(scores.CELL, as_index=False)["mse"].min().assign(method="lmos", seed=0)
    ours["mse"] *= np.where(ours.index < misses, 1.2, 1.05)
    assert verdicts(claims.targets(pd.concat([rows, ours])))[:2] == [near, "does not hold"]
    assert verdicts(claims.targets(pd.concat([rows, ours.assign(mse=ours["mse"] / 3)])))[:3] == ["holds"] * 3


def test_a_claim_needs_all_its_methods():
    rows = as_published().query("method != 'eq-gp'")
    assert verdicts(claims.comparison(rows))[:4] == ["not measured", "holds", "not measured", "holds"]


def test_the_studies_claims():
    errors = {"top_k=9": 2, "no rotation": 9, "no scaling": 1.2, "no translation": 0.5, "latent_size=4": 3}
    rows = studied({("lmos-paper", name): error for name, error in errors.items()})
    assert [each == "holds" for each in verdicts(claims.studies(rows))] == [False, True, True, True, True, False, True]


def test_a_table_gives_the_spread_the_winner_the_paper_and_failures():
    rows = pd.DataFrame({"method": ["lmos-paper"] * 3 + ["mine", "eq-gp"], "mse": [1, 2, 3, 5, np.nan]})
    table = tables.errors(rows.assign(data="load", track="complete", task="fill", drop=0.9), "fill")
    assert table.splitlines()[::2] == [
        "| Data | Track | Drop | eq-gp | lmos-paper | mine |",
        "| load † | complete | 90% | failed (16.79) | **2 ± 1** (2.30) | 5 |",
    ]


def test_a_comparison_with_holes_names_them():
    rows = as_published()
    assert tables.absences(rows) == ""
    holed = rows.query("data != 'air' or method not in ('eq-gp', 'informer')")
    assert tables.absences(holed).splitlines()[2:] == ["| air | complete | eq-gp, informer |"]


def test_the_csv_files_alone_give_every_table_and_figure(tmp_path):
    rows, curve = as_published().query("data == 'spiral'"), np.zeros((60, 2)).tolist()
    drawn = rows.eval("method == 'lmos-paper' and task == 'fill' and drop == 0.9")
    rows.loc[drawn, "details"] = json.dumps({"curve": curve, "latent": [curve]})
    rows.to_csv(tmp_path / "paper.csv", index=False)
    studied({}).to_csv(tmp_path / "studies.csv", index=False)
    (docs := tmp_path / "docs").mkdir()
    write_report(tmp_path, docs / "page.md")
    text = (docs / "page.md").read_text()
    for name in ("figure2", "figure3", "figure4", "figure5", "figure6", "samples"):
        assert f"](../{name}.png)" in text
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    for name in ("table1", "table3", "table4", "changes"):
        assert (tmp_path / f"{name}.md").read_text() in text
    assert "| spiral | 1.50 | 1.50 | 1.50 (4.9) |" in text
