"""Paths, gates and growth of models whose insides are known."""

from dataclasses import replace

import equinox as eqx
import jax
import numpy as np
import pytest

from lmos.explain.workings import workings
from lmos.model.paper.grid import Grid
from lmos.model.paper.model import PaperModel
from lmos.model.paper.spec import PaperSpec
from lmos.model.statespace.block import Block
from lmos.model.statespace.clock import Clock
from lmos.model.statespace.model import StateSpaceModel
from lmos.model.statespace.paths import _local
from lmos.model.statespace.spec import BlockSpec, Shape, StateSpaceSpec
from lmos.model.statespace.system import System
from lmos.series import Layout, Series

TIMES = np.arange(41) / 4
SPIRAL = Series(TIMES, TIMES, np.exp((-0.1 + 1j) * TIMES).real[:, None], np.zeros((41, 0)))


def test_a_known_spiral_is_recovered_from_one_coordinate():
    block = Block.blank(BlockSpec((0,), (), Clock(), Shape(channels=1, inputs=0, planes=1)))
    block = jax.tree.map(np.array, block)
    flow, decoder = block.linear.flow, block.linear.decoder
    flow.frequency[:], flow.log_decay[:], flow.log_noise[:] = 1, np.log(0.1), -30
    decoder.rows[0, 0], decoder.log_noise[:] = np.sqrt(2), -16
    found = workings(StateSpaceModel(StateSpaceSpec((block.spec,)), blocks=[block]), [SPIRAL])
    ((times, states, weights, growth),) = found.passages
    np.testing.assert_allclose(np.sqrt(2) * states @ [1, 1j], np.exp((-0.1 + 1j) * times), atol=1e-3)
    np.testing.assert_allclose(growth, -0.1)
    np.testing.assert_allclose(weights.sum(-1), 1)
    assert found.defects == pytest.approx([0]) and not found.gated


def test_the_jacobian_of_a_gated_flow_matches_finite_differences():
    rng = np.random.default_rng(0)
    flow = jax.tree.map(lambda leaf: 0.2 * rng.normal(size=leaf.shape), System(Shape(1, 0, 1, gated=1)).flow)
    flow = eqx.tree_at(lambda flow: flow.features.reach, flow, np.array(3.0))
    state, nothing = np.array([0.4, -0.7]), np.zeros(0)
    weights, jacobian, frozen = (
        np.asarray(part[0]) for part in _local(flow, state[None], nothing[None], nothing[None])
    )

    def velocity(at):
        rate, drift = flow.generator(at[:1] + 1j * at[1:], nothing, nothing)
        return np.asarray(rate * (at @ [1, 1j]) + drift).view(float)

    with jax.enable_x64():
        slopes = [(velocity(state + nudge) - velocity(state - nudge)) / 2e-5 for nudge in 1e-5 * np.eye(2)]
    np.testing.assert_allclose(jacobian, np.transpose(slopes), atol=1e-6)
    assert weights.sum() == pytest.approx(1) and not np.allclose(jacobian, frozen, atol=1e-3)


def test_the_paper_models_rotations_hold_and_commute():
    spec = PaperSpec(Layout(1), Grid(0.25, 40, pinned=True), latent_size=4, experts=("rotation",), top_k=1)
    found = workings(PaperModel(replace(spec, encoder="parallel"), key=jax.random.key(0)), [SPIRAL])
    ((times, states, weights, growth),) = found.passages
    np.testing.assert_allclose(times, TIMES[:-1])
    assert states.shape == (40, 4) and weights.shape == (40, 2, 1)
    np.testing.assert_allclose([*growth, *found.defects], 0, atol=1e-3)
