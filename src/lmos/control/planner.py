"""Model-predictive control: from a user's goals and limits to a table of inputs."""

import logging
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from lmos.control.columns import Columns, Score
from lmos.control.objectives import AbstractObjective, Priced, Tracking
from lmos.control.optimiser import Limits, Problem
from lmos.control.stream import Stream
from lmos.data import targets
from lmos.data.durations import number_in, positive
from lmos.data.frames import Label, as_frame, find, listed
from lmos.errors import InputError
from lmos.model.statespace.programs import one_thread
from lmos.series import Series

logger = logging.getLogger("lmos")

STEPS = 30
"""In a horizon that is not given."""
MOST_MOVES = 1500
SMOOTHING = 0.01
NOTICED = 0.02
"""An excess over a channel's limit that is worth a warning."""


def plan(
    state: Stream,
    *,
    target: Any = None,
    cost: Score | None = None,
    bounds: Any = None,
    rates: Any = None,
    weights: Any = None,
    smoothing: float | None = None,
    horizon: Any = None,
    every: Any = None,
    future: Any = None,
) -> pd.DataFrame:
    """See `LatentMoS.plan`."""
    schema, present, columns = state.schema, state.present, Columns(state.schema)
    roles, width = schema.roles, schema.layout.channels
    given = () if future is None else as_frame(future, "future").columns
    steered, extremes = columns.bounds(bounds, tuple(name for name in roles.inputs if find(name, given) is not None))
    step, count = targets.steps_in(schema.clock, horizon, every, STEPS)
    if count * len(steered) > MOST_MOVES:
        raise InputError(
            f"The plan would have {count * len(steered):,.0f} values to choose, and the limit is {MOST_MOVES:,}. "
            "Give a larger `every` or a shorter `horizon`."
        )
    instants = schema.clock.advance(present.instant, np.arange(int(count) + 1), step)
    instants[0] = present.instant[0]
    rows = _course(state, future, instants, step)

    # The tracker has taken in the impulses of the present row, which the plan's first row replaces.
    respond, spent = state.tracker.responder(rows, steered), state.onward(rows).inputs[:-1] - rows.inputs[:-1]
    (floor, ceiling), (low, high) = extremes[:, :width], extremes[:, width + steered]
    problem = Problem(
        respond=lambda inputs: respond(inputs + spent),
        objectives=_objectives(columns, target, weights, cost, int(count)),
        limits=Limits(low, high, step * _rates(columns, rates, steered), floor, ceiling),
        inputs=rows.inputs[:-1],
        steered=steered,
        previous=np.clip(present.inputs[steered], low, high),
        impulse=schema.layout.impulse[steered],
        smoothing=_smoothing(smoothing, SMOOTHING if cost is None else 0.0),
    )
    inputs, guess = rows.inputs[:-1].copy(), _shifted(state, rows.times[:-1])
    with one_thread():
        best = problem.solve((inputs if guess is None else guess)[:, steered])
    inputs[:, steered] = best.moves
    state.last_plan = present.instant, rows.times[:-1], inputs
    excess = np.abs(problem.limits.excess(best.response.values)).max(0)
    if broken := [label for label in roles.channels if excess[columns.places[label]].max() > NOTICED]:
        logger.warning("No plan keeps %s within bounds. This one comes closest.", listed(broken))
    return _table(state, instants[:-1], inputs, columns.named(bounds, "bounds"))


def _course(state: Stream, future: Any, instants: np.ndarray, step: float) -> Series:
    """A row at each instant, with the inputs that hold, or that `future` gives. An impulse acts as its step starts."""
    schema, present = state.schema, state.present
    times, impulse = step * np.arange(len(instants)), schema.layout.impulse
    given = (
        Series(times[:1], times[:1], present.values, present.inputs[None])
        if future is None
        else state.ahead(future).series[0]
    )
    slack = 1e-6 * step
    inputs = given.inputs[np.searchsorted(given.times, times + slack) - 1] * ~impulse
    within = given.times + slack < times[-1]
    np.add.at(inputs, ((given.times[within] + slack) // step).astype(int), given.inputs[within] * impulse)
    unread = np.full((len(times), schema.layout.channels), np.nan)
    return Series(times, schema.clock.face(instants, present.origin), unread, inputs)


def _objectives(columns: Columns, target: Any, weights: Any, cost: Score | None, count: int) -> list[AbstractObjective]:
    target, weights = columns.named(target, "target"), columns.named(weights, "weights")
    if not target and cost is None:
        raise InputError("A plan needs a `target`, such as {'freq': 60}, or a `cost`.")
    if cost is not None and not callable(cost):
        raise InputError(f"`cost` must be a function of the channels and the inputs, but got {cost!r}.")
    if aimless := weights.keys() - target.keys():
        raise InputError(f"`weights` names {listed(aimless)}, which `target` does not.")
    goals, shares = np.zeros((count, columns.width)), np.zeros(columns.width)
    for label, goal in target.items():
        weight = weights.get(label, 1.0)
        goals[:, columns.places[label]] = columns.encode(label, _goal(label, goal, count))
        shares[columns.places[label]] = positive(number_in(weight), weight, "weights", "positive numbers")
    return [Tracking(goals, shares), *([] if cost is None else [Priced(partial(columns.score, cost, "cost"))])]


def _goal(label: Label, goal: Any, count: int) -> Float[np.ndarray, " time"]:
    try:
        goals = np.broadcast_to(np.asarray(goal, float), count)
    except (TypeError, ValueError):
        goals = np.full(1, np.nan)
    if not np.isfinite(goals).all():
        raise InputError(
            f"The target of {label!r} must be a number, or one for each of the {count} steps, but got {goal!r}."
        )
    return goals


def _rates(columns: Columns, given: Any, steered: np.ndarray) -> Float[np.ndarray, " steered"]:
    schema, rates = columns.schema, columns.named(given, "rates")
    paced = {schema.roles.inputs[at]: schema.inputs[at].scale for at in steered if not schema.layout.impulse[at]}
    if others := rates.keys() - paced.keys():
        raise InputError(
            f"`rates` is for steered inputs that hold, which are {listed(paced)}, but names {listed(others)}."
        )
    expected = "the most that an input may change in a unit of time, a positive number"
    limits = {label: positive(number_in(rate), rate, "rates", expected) / paced[label] for label, rate in rates.items()}
    return np.array([limits.get(schema.roles.inputs[at], np.inf) for at in steered])


def _smoothing(given: Any, default: float) -> float:
    if given is None or number_in(given) == 0:
        return default if given is None else 0.0
    return positive(number_in(given), given, "smoothing", "a number that is not negative")


def _shifted(state: Stream, times: Float[np.ndarray, " time"]) -> Float[np.ndarray, "time input"] | None:
    """What is left of the last plan, at these times from now."""
    if state.last_plan is None:
        return None
    instant, planned, inputs = state.last_plan
    since = state.schema.clock.elapsed(state.present.instant, instant)
    return inputs[np.searchsorted(planned, (since + times) * (1 + 1e-6), "right") - 1]


def _table(state: Stream, instants: np.ndarray, inputs: np.ndarray, bounds: dict[Label, Any]) -> pd.DataFrame:
    schema = state.schema
    columns = dict(zip(schema.roles.inputs, schema.own_inputs(inputs).T, strict=True))
    # The way through standard units and back can overstep a bound by its last digit.
    columns |= {label: np.clip(columns[label], *pair) for label, pair in bounds.items() if label in columns}
    return pd.DataFrame({schema.roles.time: schema.clock.write(instants, state.present.dtype)} | columns, copy=False)
