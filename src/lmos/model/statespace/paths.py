"""A block's inner workings along a series: its smoothed state, and the gates and the flow's derivative there."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lmos.model.statespace.block import Block
from lmos.model.statespace.flow import Flow
from lmos.model.statespace.mixture import context
from lmos.model.statespace.planes import to_planes, to_real
from lmos.model.statespace.programs import program
from lmos.model.statespace.system import System
from lmos.model.statespace.templates import Templates
from lmos.series import Query, Series


class Path(NamedTuple):
    states: Float[np.ndarray, "query latent"]
    weights: Float[np.ndarray, "query expert"]
    jacobians: Float[np.ndarray, "query latent latent"]
    """Of the state's velocity."""
    frozen: Float[np.ndarray, "query latent latent"]
    """The same with the rates held, as they are between knots."""


def paths(block: Block, series: Sequence[Series], queries: Sequence[Query]) -> list[Path]:
    """The series hold this block's channels only."""
    system, channels = block.system, block.system.shape.channels
    open_ = _with_state_read_out(system)
    probe = replace(
        block,
        linear=open_,
        gated=None if block.gated is None else open_,
        templates=Templates.blank(open_.shape.channels, 0, 0),
    )
    guesses = None if block.gated is None else block.guess_starts(series)[0]
    found = sorted(probe.posteriors(series, queries, guesses), key=itemgetter(0))
    results = []
    for (_, posterior), each, query in zip(found, series, queries, strict=True):
        states = np.asarray(posterior.answer.mean[:, channels:, 0])
        inputs = each.inputs[np.maximum(np.searchsorted(each.times, query.times, "right") - 1, 0)]
        inputs[:, block.spec.impulses] = 0
        results.append(
            Path(states, *map(np.asarray, _local(system.flow, states, inputs, block.clock.waves(query.clock))))
        )
    return results


def _with_state_read_out(system: System) -> System:
    """With one more channel for each coordinate of the state. These have no readings, so they change no answer."""
    channels, latent = system.decoder.rows.shape
    blank = System(replace(system.shape, channels=channels + latent))

    def padded(leaf: np.ndarray, zeros: np.ndarray) -> np.ndarray:
        wider = np.array(zeros)
        wider[tuple(map(slice, np.shape(leaf)))] = leaf
        return wider

    wider = jax.tree.unflatten(jax.tree.structure(blank), map(padded, jax.tree.leaves(system), jax.tree.leaves(blank)))
    wider.decoder.rows[channels:] = np.eye(latent)
    return wider


@program
def _local(flow: Flow, states: Any, inputs: Any, waves: Any) -> tuple[Any, Array, Array]:
    def at(state: Array, inputs: Array, waves: Array) -> tuple[Any, Array, Array]:
        def velocity(moved: Array, asked: Array) -> Any:
            rate, drift = flow.generator(to_planes(asked), inputs, waves)
            return to_real(rate * to_planes(moved) + drift)

        frozen, feedback = jax.jacfwd(velocity, (0, 1))(state, state)
        logits = jnp.asarray(flow.mixture.resting_logits)
        if flow.gated:
            logits += flow.mixture.gate @ flow.features(to_real(to_planes(state)[: flow.gated]), context(inputs, waves))
        return flow.mixture.weights(logits), frozen + feedback, frozen

    return jax.vmap(at)(states, inputs, waves)
