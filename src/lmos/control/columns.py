"""The bounds, targets and functions that a user states by column, in the standard units that control works in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float

from lmos.data.frames import Label, require
from lmos.data.scaling import Angle, Positive, in_own_units, places
from lmos.data.schema import Schema
from lmos.errors import InputError

Score = Callable[[dict[Label, Any], dict[Label, Any]], Any]
"""A cost or a reward, from the channels and the inputs by name."""
Bounds = Mapping[Label, tuple[float | None, float | None]]

USUAL_REACH = 3.0
"""In deviations of the training inputs."""


@dataclass(frozen=True)
class Columns:
    """A model's channels and then its inputs, side by side."""

    schema: Schema

    @cached_property
    def places(self) -> dict[Label, slice]:
        roles, width = self.schema.roles, self.schema.layout.channels
        inputs = {label: slice(width + at, width + at + 1) for at, label in enumerate(roles.inputs)}
        return dict(zip(roles.channels, places(self.schema.channels), strict=True)) | inputs

    @property
    def width(self) -> int:
        return self.schema.layout.channels + self.schema.layout.inputs

    def named(self, given: Any, name: str) -> dict[Label, Any]:
        """An argument that is a dict by column, with the columns spelled as the model has them."""
        if not isinstance(given, Mapping | None):
            raise InputError(f"`{name}` must be a dict by column, but got {given!r}.")
        return {
            require(key, self.places, f"`{name}`", "The channels and inputs"): item
            for key, item in (given or {}).items()
        }

    def encode(self, label: Label, values: Float[np.ndarray, " row"]) -> Float[np.ndarray, "row width"]:
        roles = self.schema.roles
        if label in roles.inputs:
            return self.schema.inputs[roles.inputs.index(label)].encode(values)[:, None]
        return np.stack(self.schema.channels[roles.channels.index(label)].encode(values), 1)

    def bounds(self, given: Any, known: tuple[Label, ...] = ()) -> tuple[np.ndarray, Float[np.ndarray, "2 column"]]:
        """The steered inputs, which are those with bounds, and every column's lowest and highest value.

        If no input has bounds, all that vary and are not `known` are steered, about as far as in training.
        """
        schema, bounds = self.schema, self.named(given, "bounds")
        roles, limits = schema.roles, np.tile([[-np.inf], [np.inf]], self.width)
        if not roles.inputs:
            raise InputError("The model has no inputs, so there is nothing to steer. Fit with `inputs`.")
        for label, pair in bounds.items():
            limits[:, self.places[label]] = self._bound(label, pair)
        steered = [at for at, label in enumerate(roles.inputs) if label in bounds]
        if not steered:
            steered = [at for at, label in enumerate(roles.inputs) if label not in known and not schema.static[at]]
            for at in steered:
                limits[:, schema.layout.channels + at] = -USUAL_REACH * ~schema.layout.impulse[at], USUAL_REACH
        if not steered:
            raise InputError("Every input is static or given by `future`. Name those to steer in `bounds`.")
        return np.array(steered), limits

    def score(self, function: Score, name: str, points: Float[np.ndarray, "*row column"]) -> Float[np.ndarray, "*row"]:
        """A user's function at each point, which it gets in the columns' own units."""
        schema, width = self.schema, self.schema.layout.channels
        own = in_own_units(schema.channels, points[..., :width]), schema.own_inputs(points[..., width:])
        named = zip((schema.roles.channels, schema.roles.inputs), own, strict=True)
        scores = function(*(dict(zip(labels, np.moveaxis(part, -1, 0), strict=True)) for labels, part in named))
        scores = np.asarray(np.nan if scores is None else scores, float)
        if not np.isfinite(scores).all():
            raise InputError(f"`{name}` must give finite numbers, but gave {scores[~np.isfinite(scores)][0]}.")
        if scores.shape != points.shape[:-1]:
            raise InputError(
                f"`{name}` must give a number for each element of the arrays that it gets. They have the shape "
                f"{points.shape[:-1]}, but it gave {scores.shape}. Do not sum over the steps."
            )
        return scores

    def _bound(self, label: Label, pair: Any) -> Float[np.ndarray, "2 1"]:
        try:
            low, high = pair
            ends = np.array([-np.inf if low is None else low, np.inf if high is None else high], float)
        except (TypeError, ValueError):
            ends = np.full(2, np.nan)
        if not ends[0] <= ends[1] or ends[0] == np.inf or ends[1] == -np.inf:
            raise InputError(f"The bounds of {label!r} must be (low, high), with None for no limit, but got {pair!r}.")
        channels = dict(zip(self.schema.roles.channels, self.schema.channels, strict=True))
        if isinstance(channels.get(label), Angle):
            raise InputError(f"{label!r} is an angle, which wraps and has no bounds. Put the limit into a `cost`.")
        if isinstance(channels.get(label), Positive) and ends[0] <= 0:
            ends[0] = -np.inf
        return np.where(np.isinf(ends)[:, None], ends[:, None], self.encode(label, np.where(np.isinf(ends), 1, ends)))
