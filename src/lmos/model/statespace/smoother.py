"""The backward pass that lets each state learn from later readings, and the answers that it gives at any time.

This is the modified Bryson-Frazier smoother, which inverts no covariance and so holds for noiseless dynamics too.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Float

from lmos.model.devices import one_by_one
from lmos.model.statespace.flow import Generator
from lmos.model.statespace.kalman import Anchor, Trace, read_all, transition
from lmos.model.statespace.planes import Matrix, Planes, Spin, dot, to_planes, to_real
from lmos.model.statespace.programs import Array
from lmos.model.statespace.steps import Steps
from lmos.model.statespace.system import Belief, System


class Evidence(NamedTuple):
    """What later readings say of a state with belief (m, P): its mean is m + P pull, its covariance P - P weight P."""

    pull: Planes
    weight: Matrix | None
    """None where no variance is wanted."""

    def through(self, response: Matrix | Spin) -> "Evidence":
        """The same evidence, about the state one step earlier."""
        return Evidence(response.T(self.pull), self.weight and response.T.around(self.weight))


class Interval(NamedTuple):
    """All that is known of one step's elapsed time."""

    belief: Belief
    """At its start, from earlier readings."""
    spread: Float[Array, ""] | None
    """Of the gated planes at its start, from all readings."""
    response: Matrix | Spin
    evidence: Evidence
    """At its end."""


class Answer(NamedTuple):
    mean: Float[Array, "*query channel column"]
    variance: Float[Array, "*query channel"]
    noise: Float[Array, "*query channel"]
    """These two are zero unless they were asked for."""


def run_smoother(
    system: System, evidence: Evidence, beliefs: Belief, traces: Trace, taken: Float[Array, " step"]
) -> tuple[Evidence, Evidence, Anchor | None]:
    """From the evidence past the last step: that before the first, that at each step's end, and a gated system's
    anchor at each step's start."""

    def body(evidence: Evidence, parts: tuple[Belief, Trace, Array]) -> tuple[Evidence, Any]:
        belief, (response, row, gain, innovation, variance, _), taken = parts
        pull, weight = evidence
        if weight is not None:
            lean = weight(gain)
            lean = lean - row * (dot(gain, lean) + taken / variance) / 2
            weight = weight - Matrix.outer(row, lean) - Matrix.outer(lean, row)
        at_end = Evidence(pull + (taken * innovation / variance - dot(gain, pull))[:, None] * row, weight)
        at_start, gated = at_end.through(response), system.shape.gated
        return at_start, (at_end, Anchor.of(smoothed(belief, at_start), gated) if gated else None)

    evidence, (at_end, anchors) = jax.lax.scan(body, evidence, (beliefs, traces, taken), reverse=True)
    return evidence, at_end, anchors


def smoothed(belief: Belief, evidence: Evidence) -> Belief:
    mean, covariance = belief
    less = evidence.weight and covariance - covariance.around(evidence.weight)
    return Belief(mean + covariance(evidence.pull), less or covariance)


def answer_within(
    system: System, interval: Interval, step: Steps, remaining: Float[Array, ""], *, spread: bool
) -> Answer:
    """At `step.elapsed` into an interval, which goes on for `remaining`. The query is no step of the filter's, so it
    changes no other answer."""
    (mean, covariance), doubt, response, (pull, weight) = interval
    leg, onward, stirred = system.leg(step), Spin(jnp.exp(system.flow.base * remaining)), system.flow.stirred()
    mean = mean + covariance(response.T(pull))
    anchor = Anchor(mean[0], jnp.zeros(()) if doubt is None else doubt)
    mean, so_far, _ = transition(system, mean, anchor, leg)
    anchor = anchor._replace(state=mean[0])
    expected, rows, hidden, noise = read_all(system, anchor, step)
    departures = mean - anchor.state + leg.noise_on(onward.T(pull), stirred)
    means = expected[:, None] + to_real(rows) @ to_real(departures).T
    if not spread:
        return Answer(means, jnp.zeros(()), jnp.zeros(()))
    assert weight is not None
    earlier = so_far.T(rows)
    with_start, with_noise = covariance(earlier), leg.noise_on(rows, stirred)
    with_end = response(with_start) + onward(with_noise)
    variance = dot(earlier, with_start) + dot(rows, with_noise) - dot(with_end, weight(with_end))
    return Answer(means, jnp.maximum(variance, 0) + hidden, noise)


def answer_before(system: System, first: Interval, step: Steps, *, spread: bool) -> Answer:
    """At `step.elapsed` before the series starts, from the regression of a state on the one that follows it."""
    known = smoothed(first.belief, first.evidence)
    rate, velocity = system.flow.generator(known.mean[0], step.held, step.waves)
    back = Generator(jnp.minimum(rate.real, system.flow.base.real) + 1j * rate.imag, velocity)
    prior = system.start(step.held, jnp.ones(()))
    spin = Spin(jnp.exp(back.rate * step.elapsed))
    leg = system.leg(step)
    ahead = spin.around(prior.covariance) + leg.covariance(system.flow.stirred())
    joint = (Matrix.diagonal(spin.factor) @ prior.covariance).to_real()
    gain = one_by_one(jnp.linalg.solve)(ahead.to_real() + 1e-9 * jnp.eye(len(joint)), joint).T
    mean = prior.mean + to_planes(to_real(known.mean - back.move(prior.mean, step.elapsed)) @ gain.T)
    covariance = prior.covariance + Matrix.from_real(gain).around(known.covariance - ahead)
    belief = Belief(mean, covariance)
    doubt, nothing = Anchor.of(belief, system.shape.gated).spread, jax.tree.map(jnp.zeros_like, first.evidence)
    now = Interval(belief, doubt, first.response, nothing)
    return answer_within(system, now, step._replace(elapsed=jnp.zeros(())), jnp.zeros(()), spread=spread)
