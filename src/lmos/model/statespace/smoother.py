"""The backward pass that lets each state learn from later readings, and the answers that it gives at any time.

This is the modified Bryson-Frazier smoother, which inverts no covariance and so holds for noiseless dynamics too.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Float

from lmos.model.statespace.flow import Generator
from lmos.model.statespace.kalman import Anchor, Trace, read, transition
from lmos.model.statespace.planes import Matrix, Planes, Spin, dot, to_planes, to_real
from lmos.model.statespace.programs import Array
from lmos.model.statespace.steps import Steps
from lmos.model.statespace.system import Belief, System


class Evidence(NamedTuple):
    """What later readings say of a state with belief (m, P): its mean is m + P pull, its covariance P - P weight P."""

    pull: Planes
    weight: Matrix

    def through(self, response: Matrix | Spin) -> "Evidence":
        """The same evidence, about the state one step earlier."""
        return Evidence(response.T(self.pull), response.T.around(self.weight))


class Interval(NamedTuple):
    """All that is known of one step's elapsed time."""

    belief: Belief
    """At its start, from earlier readings."""
    anchor: Anchor
    """At its start, from all readings."""
    response: Matrix | Spin
    evidence: Evidence
    """At its end."""


class Answer(NamedTuple):
    mean: Float[Array, "*query channel column"]
    variance: Float[Array, "*query channel"]
    noise: Float[Array, "*query channel"]


def run_smoother(
    system: System, evidence: Evidence, beliefs: Belief, traces: Trace, taken: Float[Array, " step"]
) -> tuple[Evidence, Interval]:
    """From the evidence past the last step: the evidence before the first, and each step's interval."""

    def body(evidence: Evidence, parts: tuple[Trace, Array]) -> tuple[Evidence, tuple[Evidence, Evidence]]:
        (response, row, gain, innovation, variance, _), taken = parts
        pull, weight = evidence
        lean = weight(gain)
        lean = lean - row * (dot(gain, lean) + taken / variance) / 2
        at_end = Evidence(
            pull + (taken * innovation / variance - dot(gain, pull))[:, None] * row,
            weight - Matrix.outer(row, lean) - Matrix.outer(lean, row),
        )
        at_start = at_end.through(response)
        return at_start, (at_end, at_start)

    def anchor(belief: Belief, evidence: Evidence) -> Anchor:
        if not system.shape.gated:
            return Anchor.of(belief, 0)
        return Anchor.of(smoothed(belief, evidence), system.shape.gated)

    evidence, both = jax.lax.scan(body, evidence, (traces, taken), reverse=True)
    at_end, at_start = both
    return evidence, Interval(beliefs, jax.vmap(anchor)(beliefs, at_start), traces.response, at_end)


def smoothed(belief: Belief, evidence: Evidence) -> Belief:
    mean, covariance = belief
    return Belief(mean + covariance(evidence.pull), covariance - covariance.around(evidence.weight))


def answer_within(system: System, interval: Interval, step: Steps, remaining: Float[Array, ""]) -> Answer:
    """At `step.elapsed` into an interval, which goes on for `remaining`. The query is no step of the filter's, so it
    changes no other answer."""
    (mean, covariance), anchor, response, (pull, weight) = interval
    leg = system.leg(step)
    moved, so_far, _ = transition(system, jnp.vstack([anchor.state, mean]), anchor, leg)
    anchor, mean = anchor._replace(state=moved[0]), moved[1:]
    onward = jnp.exp(system.flow.base * remaining)

    def channel(one_hot: Float[Array, " channel"]) -> Answer:
        sensor = system.decoder(one_hot, step.inputs, step.waves)
        expected, row, hidden = read(system, sensor, mean, anchor)
        earlier = so_far.T(row)
        with_start, with_noise = covariance(earlier), leg.noise * row + leg.skewed_noise * row.conj()
        if (stirred := system.flow.stirred()) is not None:
            with_noise = leg.covariance(stirred)(row)
        with_end = response(with_start) + onward * with_noise
        variance = dot(earlier, with_start) + dot(row, with_noise) - dot(with_end, weight(with_end))
        return Answer(expected + dot(with_end, pull), jnp.maximum(variance, 0) + hidden, sensor.noise)

    return jax.vmap(channel)(jnp.eye(system.shape.channels))


def answer_before(system: System, first: Interval, step: Steps) -> Answer:
    """At `step.elapsed` before the series starts, from the regression of a state on the one that follows it."""
    known = smoothed(first.belief, first.evidence)
    rate, velocity = system.flow.generator(known.mean[0], step.held, step.waves)
    back = Generator(jnp.minimum(rate.real, system.flow.base.real) + 1j * rate.imag, velocity)
    prior = system.start(step.held, jnp.ones(()))
    spin = Spin(jnp.exp(back.rate * step.elapsed))
    leg = system.leg(step)
    ahead = spin.around(prior.covariance) + leg.covariance(system.flow.stirred())
    joint = (Matrix.diagonal(spin.factor) @ prior.covariance).to_real()
    gain = jnp.linalg.solve(ahead.to_real() + 1e-9 * jnp.eye(len(joint)), joint).T
    mean = prior.mean + to_planes(to_real(known.mean - back.move(prior.mean, step.elapsed)) @ gain.T)
    covariance = prior.covariance + Matrix.from_real(gain).around(known.covariance - ahead)
    belief = Belief(mean, covariance)
    now = Interval(
        belief, Anchor.of(belief, system.shape.gated), first.response, jax.tree.map(jnp.zeros_like, first.evidence)
    )
    return answer_within(system, now, step._replace(elapsed=jnp.zeros(())), jnp.zeros(()))
