"""A plant's motion from a known state: under a plan, with noise, or linearised."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from lmos.control.dynamics import AbstractDynamics, AbstractPlant, State, Stretch
from lmos.errors import InputError
from lmos.model.devices import one_by_one
from lmos.model.statespace.programs import Array, program
from lmos.model.statespace.steps import SLACK

MOST_KNOTS = 2_000
"""In one step."""


class Course(NamedTuple):
    """Even steps, each cut at the same few knots."""

    elapsed: Float[Array, " knot"]
    waves: Float[Array, "*time knot wave"]
    impulse: Bool[Array, " input"]

    @staticmethod
    def over(plant: AbstractPlant, clock: Float[np.ndarray, "*series time"], step: float) -> "Course":
        """From each of these times on the clock to the next."""
        spacing = plant.spacing or step
        if (knots := max(1, int(np.ceil(step / spacing - SLACK)))) > MOST_KNOTS:
            raise InputError(
                f"`every` spans {knots:,} of the model's knots, and the limit is {MOST_KNOTS:,}. Shorten it."
            )
        ends = np.append(spacing * np.arange(1, knots), step)
        clocks = clock[..., 1:].reshape(-1, 1) - step + ends
        waves = plant.waves(clocks.ravel())
        return Course(np.diff(ends, prepend=0), waves.reshape(*clocks.shape, waves.shape[1]), plant.layout.impulse)


def _step(
    dynamics: AbstractDynamics, state: State, course: Course, inputs: Array, draws: Array | None = None
) -> tuple[State, tuple[Array, Array]]:
    """The state after one step, and the channels there with their noise. `draws` are standard normal, for each knot."""
    held, sure = inputs * ~course.impulse, jnp.zeros_like(state)
    instant = Stretch(jnp.zeros(()), jnp.ones(()), held, held, inputs * course.impulse, course.waves[0])
    state = dynamics.move(state, sure, instant)[0]
    plain = instant._replace(impulses=0 * held)

    def knot(state: State, parts: tuple[Array, Array, Array | None]) -> tuple[State, None]:
        elapsed, waves, draw = parts
        state, noise = dynamics.move(state, sure, plain._replace(elapsed=elapsed, waves=waves))
        if draw is not None:
            state += one_by_one(jnp.linalg.cholesky)(noise + jnp.diag(1e-9 * jnp.diag(noise) + 1e-20)) @ draw
        return state, None

    state = jax.lax.scan(knot, state, (course.elapsed, course.waves, draws))[0]
    return state, dynamics.read(state, sure, plain._replace(waves=course.waves[-1]))


@program
def respond(
    dynamics: AbstractDynamics,
    state: State,
    course: Course,
    inputs: Float[Array, "time input"],
    steered: Int[Array, " steered"],
) -> tuple[Float[Array, "time channel"], Float[Array, "time channel time steered"]]:
    """Each step is linearised on its own, and the chain rule joins them with matrix products."""
    count = len(inputs)

    def step(carry: tuple[State, Array], parts: Any) -> tuple[tuple[State, Array], Any]:
        (state, slopes), (waves, inputs, index) = carry, parts

        def outcome(both: Array) -> tuple[Array, tuple[State, Array]]:
            own = course._replace(waves=waves)
            moved, (values, _) = _step(dynamics, both[: len(state)], own, inputs.at[steered].add(both[len(state) :]))
            return jnp.concatenate([moved, values]), (moved, values)

        local, (moved, values) = jax.jacfwd(outcome, has_aux=True)(jnp.pad(state, (0, len(steered))))
        own = jnp.eye(len(steered), count * len(steered), index * len(steered))
        slopes = local @ jnp.concatenate([slopes, own])
        return (moved, slopes[: len(state)]), (values, slopes[len(state) :])

    start: tuple[State, Array] = state, jnp.zeros((len(state), count * len(steered)))
    values, slopes = jax.lax.scan(step, start, (course.waves, inputs, jnp.arange(count)))[1]
    return values, slopes.reshape(*values.shape, count, len(steered))


def simulate(
    plant: AbstractPlant,
    dynamics: AbstractDynamics,
    states: Float[np.ndarray, "series latent"],
    inputs: Float[np.ndarray, "series input"],
    clock: Float[np.ndarray, "series 2"],
    step: float,
    rng: np.random.Generator | None,
) -> tuple[Float[np.ndarray, "series latent"], Float[np.ndarray, "series channel"]]:
    """One step of each series, between two times on the clock. With `rng`, the model's own noise is drawn."""
    course = Course.over(plant, clock, step)
    draws = rng.standard_normal((len(states), len(course.elapsed), states.shape[1])) if rng else None
    states, (values, noise) = jax.device_get(_simulate(dynamics, states, course, inputs, draws))
    return states, values + np.sqrt(noise) * rng.standard_normal(values.shape) if rng else values


@program
def _simulate(
    dynamics: AbstractDynamics, states: Array, course: Course, inputs: Array, draws: Array | None
) -> tuple[State, tuple[Array, Array]]:
    return jax.vmap(_step, (None, 0, Course(None, 0, None), 0, 0))(dynamics, states, course, inputs, draws)  # type: ignore[arg-type]


@program
def jacobians(
    dynamics: AbstractDynamics, state: State, moment: Stretch, impulse: Bool[Array, " input"]
) -> tuple[Array, Array, Array, Array]:
    """A, B, C and D at the end of the stretch `moment`."""

    def at(state: State, inputs: Array) -> tuple[State, Array]:
        held, sure = inputs * ~impulse, jnp.zeros_like(state)

        def stretch(elapsed: Array) -> Stretch:
            return Stretch(elapsed, jnp.ones(()), held, held, elapsed * inputs * impulse, moment.waves)

        speed = jax.jacfwd(lambda elapsed: dynamics.move(state, sure, stretch(elapsed))[0])(jnp.zeros(()))
        return speed, dynamics.read(state, sure, stretch(jnp.zeros(())))[0]

    (a, b), (c, d) = jax.jacfwd(at, (0, 1))(state, moment.inputs)
    return a, b, c, d
