"""`lmos stream`."""

import json
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

import lmos
from lmos.cli.options import Intervals, Model, valued
from lmos.cli.paths import cache_compilations
from lmos.cli.plan import Goals

if TYPE_CHECKING:
    from lmos.control.stream import Stream

Line = dict[Any, Any]


def stream(
    model: Model,
    intervals: Intervals,
    goals: Goals,
    horizon: Annotated[str | None, valued("SPAN", "Add a forecast this long or, with --target, a plan.")] = None,
    every: Annotated[str | None, valued("STEP", "The step. By default, the usual one in the training data.")] = None,
) -> None:
    """Read a JSON object with a time and any readings and inputs from each line, and answer with the estimate."""
    settings = goals.settings()
    cache_compilations()
    fitted = lmos.load(model)

    def answer(state: "Stream") -> Line:
        found: Line = state.estimate(**vars(intervals))
        if any(settings.values()):
            found["plan"] = fitted.plan(state, **settings, horizon=horizon, every=every).to_dict("records")
        elif horizon is not None:
            found["forecast"] = state.forecast(horizon, every, **vars(intervals)).to_dict("records")
        return found

    # A wrong option ends the command here, and the first line is not kept waiting for a compilation.
    answer(_rehearsal(fitted))
    states: dict[Any, Stream] = defaultdict(fitted.stream)
    for number, text in enumerate(sys.stdin.buffer, 1):
        if text.strip():
            try:
                line = _answered(fitted, states, _parsed(text), answer)
            except (lmos.InputError, lmos.FitError) as error:
                typer.echo(f"Line {number}: {error}", err=True)
                line = {"line": number, "error": str(error)}
            typer.echo(json.dumps(line, default=_plain))


def _rehearsal(fitted: "lmos.LatentMoS") -> "Stream":
    schema = fitted.schema_
    time = "2000-01-03" if schema.clock.dated else schema.clock.zero
    return fitted.stream().update(time, {} if schema.roles.origin is None else {schema.roles.origin: time})


def _parsed(text: bytes) -> Line:
    try:
        line = json.loads(text)
    except (RecursionError, ValueError) as error:
        raise lmos.InputError(f"This is not JSON: {error}.") from error
    if not isinstance(line, dict):
        raise lmos.InputError("Expected an object with a time and some readings or inputs.")
    return line


def _answered(fitted: "lmos.LatentMoS", states: Line, line: Line, answer: Callable[["Stream"], Line]) -> Line:
    """Each series has a state of its own."""
    from lmos.data.frames import find, require

    roles = fitted.schema_.roles
    time, series = require(roles.time, line, "the time", "The keys"), roles.series and find(roles.series, line)
    keys = {label: line[label] for label in (series, time) if label is not None}
    return keys | answer(states[str(line.get(series))].update(line[time], line))


def _plain(value: Any) -> Any:
    return value.isoformat() if hasattr(value, "isoformat") else value.item()
