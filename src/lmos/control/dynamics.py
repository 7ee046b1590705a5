"""What a state estimator, a planner and a simulator need of a plant, whether it was learned or written down.

All of it is in standard units, with the state as one real vector.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from lmos.model.statespace.programs import Array
from lmos.model.statespace.steps import SLACK, route
from lmos.series import Layout, Series

State = Float[Array, " latent"]


class Stretch(NamedTuple):
    """Some time under held inputs, and the instant that ends it. Or many, stacked."""

    elapsed: Array
    knotted: Array
    """0 on a jump over a gap too long for knots, else 1."""
    held: Array
    inputs: Array
    """At the end."""
    impulses: Array
    waves: Array


class AbstractDynamics(eqx.Module):
    """`doubt` is the variance of each coordinate of the state, for noise that stands in for what linearising hides."""

    @abstractmethod
    def move(self, state: State, doubt: State, stretch: Stretch) -> tuple[State, Float[Array, "latent latent"]]:
        """The state at the end of the stretch, and the covariance of the noise gained on the way."""

    @abstractmethod
    def read(self, state: State, doubt: State, stretch: Stretch) -> tuple[Float[Array, " channel"], Array]:
        """The channels at the end of the stretch, and the variance of each one's noise."""


class Disturbed(AbstractDynamics):
    """A plant with an unknown load on each input and an offset on each channel. They follow its own state."""

    plant: AbstractDynamics
    latent: int = eqx.field(static=True)

    def move(self, state: State, doubt: State, stretch: Stretch) -> tuple[State, Array]:
        moved, noise = self.plant.move(state[: self.latent], doubt[: self.latent], self._loaded(state, stretch))
        return jnp.concatenate([moved, state[self.latent :]]), jnp.pad(noise, (0, len(state) - self.latent))

    def read(self, state: State, doubt: State, stretch: Stretch) -> tuple[Array, Array]:
        values, noise = self.plant.read(state[: self.latent], doubt[: self.latent], self._loaded(state, stretch))
        return values + state[-len(values) :], noise

    def _loaded(self, state: State, stretch: Stretch) -> Stretch:
        loads = state[self.latent : self.latent + len(stretch.held)]
        return stretch._replace(held=stretch.held + loads, inputs=stretch.inputs + loads)


class Beginning(NamedTuple):
    """The prior over the state, which stands `lead` before the first row."""

    lead: float
    mean: Float[np.ndarray, " latent"]
    covariance: Float[np.ndarray, "latent latent"]


class AbstractPlant(ABC):
    """Dynamics, and what the host must know to run them."""

    dynamics: AbstractDynamics
    layout: Layout
    spacing: float | None
    """The longest stretch that `dynamics` takes in one move. None if there is no limit."""
    restarts: Float[np.ndarray, "start latent"]
    """States to try again from, should a nonlinear filter lose its way. NaN in the coordinates that it cannot lose."""
    tolerance: Float[np.ndarray, " channel"]
    """Of lone spikes."""
    widening: Float[np.ndarray, " channel"]
    estimation: Float[np.ndarray, " channel"]
    """Both as a `Block` has them."""
    alike: Bool[np.ndarray, "channel channel"]
    """The channels that are calm or rough together."""

    @abstractmethod
    def begin(self, inputs: Float[np.ndarray, " input"], clock: float) -> Beginning: ...

    def waves(self, clock: Float[np.ndarray, " time"]) -> Float[np.ndarray, "time wave"]:
        return np.zeros((len(clock), 0))

    def stretches(self, rows: Series, gap: float, held: Float[np.ndarray, " input"]) -> tuple[Stretch, np.ndarray]:
        """The way over a gap under `held` inputs and then through the rows, and which stretch ends at each row."""
        if len(rows.times) == 1 and gap <= (self.spacing or gap) * (1 + SLACK):
            # A live update with no knot on the way, for which laying out a route would take most of the time.
            kicks = rows.inputs * self.layout.impulse
            only = Stretch(np.array([gap]), np.ones(1), held[None], rows.inputs - kicks, kicks, self.waves(rows.clock))
            return only, np.zeros(1, int)
        marked = Series(rows.times, rows.clock, np.zeros((len(rows.times), 1)), rows.inputs)
        way = route(marked, self.layout.impulses, self.spacing, start=-gap)
        elapsed, way = np.diff(way.times)[:-1], way[1:-1]
        places = np.flatnonzero(way.values == 0)
        way.held[: places[0] + 1] = way.inputs[: places[0]] = held
        return Stretch(elapsed, way.knotted, way.held, way.inputs, way.impulses, self.waves(way.clock)), places
