"""A report as one HTML page, with its figures inside it."""

import base64
import io
from typing import TYPE_CHECKING

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from lmos import __version__
from lmos.explain import plots, summary

if TYPE_CHECKING:
    from lmos.explain.report import Report


def page(report: "Report") -> str:
    def figure(part: str) -> str | None:
        if not plots.PARTS[part].height(report):
            return None
        image = io.BytesIO()
        report.plot(part).savefig(image, format="png", dpi=130)
        return base64.b64encode(image.getvalue()).decode()

    environment = Environment(loader=PackageLoader("lmos.explain", ""), autoescape=True, undefined=StrictUndefined)
    environment.filters["table"] = _table
    return environment.get_template("page.html").render(
        report=report,
        figure=figure,
        sentences=summary.sentences(report),
        method=summary.method(report),
        facts=summary.facts(report.schema),
        shown=len(plots.shown_channels(report)),
        version=__version__,
    )


def _table(table: pd.DataFrame, digits: int = 4) -> Markup:
    """pandas escapes every name and cell. Numbers as large as an epoch's keep all their digits."""

    def number(value: float) -> str:
        return f"{value:.{15 if abs(value) >= 1e9 else digits}g}"

    return Markup(table.to_html(index=False, border=0, na_rep="", float_format=number))
