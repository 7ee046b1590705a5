"""The extended Kalman filter: one step for each reading, change of input or knot."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Complex, Float

from lmos.model.statespace.flow import Leg
from lmos.model.statespace.planes import Matrix, Planes, Spin, dot, to_planes
from lmos.model.statespace.programs import Array
from lmos.model.statespace.steps import Steps
from lmos.model.statespace.system import Belief, Sensor, System

TAILS = 30.0
"""Innovations are scored by Student's t with this many degrees of freedom, so that no one reading steers a fit."""
WIDEST = 100.0
"""The gated planes' variance stops growing near here, as the states themselves are bounded."""


class Anchor(NamedTuple):
    """Where a nonlinear part is linearised, and the gated planes' variance around there."""

    state: Planes
    spread: Float[Array, ""]

    @staticmethod
    def of(belief: Belief, gated: int) -> "Anchor":
        return Anchor(belief.mean[0], belief.covariance.variances()[:gated].sum())


class Guide(NamedTuple):
    """Anchors from an earlier pass of the smoother, for the two ends of a step. Where `trusted` is 0 there are none."""

    before: Anchor
    after: Anchor
    trusted: Float[Array, ""]


class Setting(NamedTuple):
    """What a step takes from the system whatever the state. It is worked out for all steps at once."""

    sensor: Sensor
    leg: Leg
    kick: Planes


class Trace(NamedTuple):
    """What the likelihood and the smoother need of a step."""

    response: Matrix | Spin
    row: Planes
    gain: Planes
    innovation: Float[Array, " column"]
    variance: Float[Array, ""]
    """Of the innovation."""
    loss: Float[Array, ""]
    """The negative log-likelihood of the first column's reading, up to a constant."""


def setting(system: System, step: Steps) -> Setting:
    channel = jax.nn.one_hot(step.channel, system.shape.channels, dtype=float)
    return Setting(
        system.decoder(channel, step.inputs, step.waves),
        system.leg(step),
        to_planes(system.flow.drive @ step.impulses),
    )


def transition(system: System, mean: Planes, anchor: Anchor, leg: Leg) -> tuple[Planes, Matrix | Spin, Planes]:
    """The means after the step's elapsed time, their response, and the variance per plane that linearising hides."""
    moved, response = system.flow.advance(anchor.state, leg)
    mean = moved + response(mean - anchor.state)
    if not isinstance(response, Matrix):
        return mean, response, jnp.zeros(system.shape.planes)
    rest = (0, system.shape.planes - system.shape.gated)
    brake = jnp.pad(
        jnp.full(system.shape.gated, jax.lax.rsqrt(1 + (anchor.spread / WIDEST) ** 4)), rest, constant_values=1
    )
    hidden = jnp.exp(system.log_curvature) * anchor.spread**2 / (1 + anchor.spread**2) * leg.elapsed * leg.knotted
    return mean, jax.tree.map(lambda part: brake[:, None] * part, response), jnp.pad(hidden, rest)


def read(
    system: System, sensor: Sensor, mean: Planes, anchor: Anchor
) -> tuple[Float[Array, " column"], Planes, Float[Array, ""]]:
    """The expected readings, their gradient in the state, and the variance that linearising hides."""
    expected = sensor.offset + dot(sensor.row, mean)
    if not system.shape.gated:
        return expected, sensor.row, jnp.zeros(())

    value, slope = sensor.bend(anchor.state)
    hidden = sensor.curvature * anchor.spread**2 / (1 + anchor.spread**2)
    return expected + value + dot(slope, mean - anchor.state), sensor.row + slope, hidden


class Readout(NamedTuple):
    """Every channel near an anchor."""

    expected: Float[Array, " channel"]
    rows: Complex[Array, "channel plane"]
    hidden: Float[Array, " channel"]
    noise: Float[Array, " channel"]


def read_all(system: System, anchor: Anchor, step: Any) -> Readout:
    """Under the step's `inputs` and `waves`."""

    def channel(one_hot: Float[Array, " channel"]) -> Readout:
        sensor = system.decoder(one_hot, step.inputs, step.waves)
        return Readout(*read(system, sensor, anchor.state, anchor), sensor.noise)

    return jax.vmap(channel)(jnp.eye(system.shape.channels))


def filter_step(
    system: System, stirred: Matrix | None, belief: Belief, step: Steps, fixed: Setting, guide: Guide | None
) -> tuple[Belief, Trace]:
    def anchor(belief: Belief, given: Anchor | None) -> Anchor:
        own = Anchor.of(belief, system.shape.gated)
        return own if guide is None else jax.tree.map(lambda a, b: jnp.where(guide.trusted, a, b), given, own)

    mean, response, hidden = transition(system, belief.mean, anchor(belief, guide and guide.before), fixed.leg)
    belief = Belief(mean + fixed.kick, response.around(belief.covariance) + fixed.leg.covariance(stirred, hidden))

    expected, row, hidden = read(system, fixed.sensor, belief.mean, anchor(belief, guide and guide.after))
    lean = belief.covariance(row)
    variance = jnp.abs(dot(row, lean)) + fixed.sensor.noise + hidden
    innovation = step.values - expected
    loss = (jnp.log(variance) + (TAILS + 1) * jnp.log1p(innovation[0] ** 2 / variance / TAILS)) / 2
    if step.below is not None:
        restated = _censored(innovation, variance)
        innovation, variance, loss = jax.tree.map(
            partial(jnp.where, step.below), restated, (innovation, variance, loss)
        )
    gain = lean * (step.taken / variance)
    belief = Belief(belief.mean + innovation[:, None] * gain, belief.covariance - Matrix.outer(lean, gain))
    return belief, Trace(response, row, gain, innovation, variance, loss)


def _censored(innovation: Array, variance: Array) -> tuple[Array, Array, Array]:
    """Restate "under the limit" as the plain reading that would move the mean and the variance alike, with its loss."""
    limit = jnp.clip(innovation[0] * jax.lax.rsqrt(variance), -30, 6)
    log_share = jax.scipy.special.log_ndtr(limit)
    hazard = jnp.exp(-(limit**2) / 2 - log_share) / math.sqrt(2 * math.pi)
    shrink = hazard * (limit + hazard)
    return innovation - innovation[0] - jnp.sqrt(variance) * hazard / shrink, variance / shrink, -log_share


def run_filter(
    system: System, belief: Belief, steps: Steps, guides: Guide | None = None
) -> tuple[Belief, tuple[Belief, Trace]]:
    """The last belief and, for each step, the belief that it began with and its trace."""

    def body(belief: Belief, parts: tuple[Steps, Setting, Guide | None]) -> tuple[Belief, tuple[Belief, Trace]]:
        after, trace = filter_step(system, stirred, belief, *parts)
        return after, (belief, trace)

    settings, stirred = jax.vmap(setting, (None, 0))(system, steps), system.flow.stirred()
    # Redoing a step in the backward pass is several times cheaper than storing what it computed.
    return jax.lax.scan(jax.checkpoint(body, prevent_cse=False), belief, (steps, settings, guides))
