"""Many short simulations at once, branched from the states of real episodes, as model-based learning needs them."""

import numpy as np
from jaxtyping import Float

from lmos.control import motion
from lmos.control.stream import observer_for
from lmos.data.panel import Panel
from lmos.data.scaling import in_own_units
from lmos.data.schema import Schema
from lmos.errors import InputError
from lmos.model.base import AbstractModel
from lmos.model.statespace.model import StateSpaceModel

States = Float[np.ndarray, "series latent"]
"""The model's state, then the disturbances found on its inputs and channels, then the clock."""


class Simulator:
    """Steps a model of the default preset by `every`, in the user's units."""

    def __init__(self, model: AbstractModel, schema: Schema, every: object) -> None:
        if not isinstance(model, StateSpaceModel):
            raise InputError("A `Simulator` needs a model of the default preset. `to_env` takes either preset.")
        self._schema, self._step = schema, schema.clock.length(every, "every")
        self._observer = observer_for(model, schema)

    def states(self, panel: Panel) -> States:
        """The estimate after each row of the table, from that row and those before it. NaN for an empty row."""
        found = [np.c_[self._observer.through(each)[1].state, each.clock] for each in panel.series]
        states = np.full((panel.rows.source.max() + 1, found[0].shape[1]), np.nan)
        states[panel.rows.source[panel.kept]] = np.concatenate(found)
        return states

    def step(
        self, states: States, inputs: Float[np.ndarray, "series input"], rng: np.random.Generator | None = None
    ) -> tuple[States, Float[np.ndarray, "series channel"]]:
        """The states and the readings one step on. With `rng`, the model's own noise is drawn."""
        plant, dynamics, clock = self._observer.plant, self._observer.dynamics, states[:, -1:] + [0, self._step]
        standard = self._schema.standard_inputs(np.asarray(inputs, float))
        moved, values = motion.simulate(plant, dynamics, states[:, :-1], standard, clock, self._step, rng)
        return np.c_[moved, clock[:, 1]], in_own_units(self._schema.channels, values)
