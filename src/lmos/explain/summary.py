"""A report in plain sentences."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from lmos.data.clock import Clock
from lmos.data.schema import Schema
from lmos.explain.modes.tables import frequency_unit
from lmos.model.base import AbstractModel
from lmos.model.paper.model import PaperModel
from lmos.model.statespace.model import StateSpaceModel

if TYPE_CHECKING:
    from lmos.explain.report import Report

_SOURCES = {
    "free response": "Modes were measured on the readings, as damped waves with the same rates in every series.",
    "ambient": "Modes were measured on the readings' spectrum, as resonances that noise keeps exciting.",
    "input response": "Inputs drive this signal, so its modes are those of the model's answer to a pulse of each.",
}


def facts(schema: Schema) -> dict[str, str]:
    return schema.roles.describe() | {"clock": schema.clock.describe()}


def describe(model: AbstractModel) -> str:
    """A model's size and kind, in a line."""
    if isinstance(model, PaperModel):
        spec = model.spec
        return f"latent size {spec.latent_size}; {len(spec.experts)} experts; levels {list(spec.levels)}"
    if not isinstance(model, StateSpaceModel):
        return type(model).__name__
    shapes = [block.system.shape for block in model.blocks]
    planes, gated = sum(shape.planes for shape in shapes), sum(shape.gated for shape in shapes)
    return f"{planes} latent planes; " + (
        f"gated experts move {gated}" if gated else "constant rates (the linear limit)"
    )


def sentences(report: "Report") -> Iterator[str]:
    clock = report.panel.clock
    if report.evaluation is not None:
        yield f"{report.evaluation.verdict} {report.evaluation.basis}"
    if report.modes.empty:
        yield "No oscillation or decay stands out from the noise."
    yield from (_mode(mode, clock) for mode in report.modes.itertuples())
    if (sampling := report.finding.sampling) is not None and sampling.even:
        yield (
            f"Readings lie on a grid of {clock.spell(sampling.step)}, so a frequency above {0.5 / sampling.step:.4g} "
            f"{frequency_unit(clock)} cannot be identified, and would show as a lower one."
        )
    if report.stability is not None:
        yield f"The learned flow {report.stability} along the data."
    yield _surprise(report)


def method(report: "Report") -> str:
    return _SOURCES.get(report.finding.source, "The series are too short to measure modes on.")


def _mode(mode: Any, clock: Clock) -> str:
    share = f"{mode.share:.0%} of the signal"
    fading = f"half-life {clock.spell(mode.half_life)}" if np.isfinite(mode.half_life) else "growing"
    if not mode.frequency:
        return f"Mode {mode.Index}: no oscillation, {fading}, {share}."
    if mode.damping_ratio_lo <= 0 <= mode.damping_ratio_hi or abs(mode.damping_ratio) < 1e-3:
        damping = "no measurable damping"
    else:
        damping = (
            f"damping ratio {mode.damping_ratio:.3g}{_range(mode.damping_ratio_lo, mode.damping_ratio_hi, 3)}, {fading}"
        )
    remarks = [
        f"the frequency {'rises' if trend > 0 else 'falls'} by {abs(trend):.1%} {cause}"
        for trend, cause in ((mode.amplitude_trend, "from small swings to large"), (mode.time_trend, "over the record"))
        if np.isfinite(trend)
    ]
    frequency = f"{mode.frequency:.4g} {mode.unit}{_range(mode.frequency_lo, mode.frequency_hi, 4)}"
    told = f"Mode {mode.Index}: {frequency}, period {_period(mode.period, clock)}, {damping}, {share}"
    return "; ".join([told, *remarks, *filter(None, [mode.note])]) + "."


def _period(period: float, clock: Clock) -> str:
    """A daily cycle's estimate falls either side of a day, and should read the same on both."""
    return f"{period / 3600:.4g}h" if clock.in_seconds and 3600 <= period < 3 * 86_400 else clock.spell(period)


def _range(low: float, high: float, digits: int) -> str:
    ends = f"{low:.{digits}g}", f"{high:.{digits}g}"
    return "" if ends[0] == ends[1] else f" ({ends[0]} to {ends[1]})"


def _surprise(report: "Report") -> str:
    table, roles = report.surprises, report.panel.roles
    if not table["unusual"].any():
        return "No reading is more surprising than chance would make it."
    worst = table.iloc[0]
    when = (
        worst[roles.time]
        if report.panel.clock.dated or table[roles.time].dtype.kind == "m"
        else f"{worst[roles.time]:.12g}"
    )
    series = "" if roles.series is None else f" in series {worst[roles.series]}"
    return (
        f"The most surprising reading is {worst['channel']} = {worst['reading']:.6g} at {when}{series}, "
        f"where {worst['expected']:.6g} was expected."
    )
