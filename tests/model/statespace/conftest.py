from dataclasses import replace

import equinox as eqx
import jax
import numpy as np
import pytest

from lmos.model.statespace.block import Block
from lmos.model.statespace.clock import Clock
from lmos.model.statespace.spec import BlockSpec, GatedSpec, Shape
from lmos.model.statespace.system import System
from lmos.series import Series

LINEAR = Shape(channels=2, inputs=2, planes=2)
GATED = replace(LINEAR, gated=1)
KICK = 1


@pytest.fixture
def double():
    with jax.enable_x64():
        yield


def random_system(shape, seed=0):
    rng = np.random.default_rng(seed)
    system = jax.tree.map(lambda leaf: 0.4 * rng.normal(size=leaf.shape), System(shape))
    return eqx.tree_at(
        lambda s: (s.flow.log_decay, s.flow.mixture, s.flow.features.reach, s.decoder.log_noise, s.decoder.least_noise),
        system,
        (
            system.flow.log_decay - 1,
            eqx.tree_at(lambda m: m.sparsity, jax.tree.map(lambda leaf: leaf / 8, system.flow.mixture), np.ones(())),
            np.array(6.0),
            system.decoder.log_noise - 3,
            np.zeros(shape.channels),
        ),
    )


def reshaped(block, **sizes):
    shape = replace(LINEAR, **sizes)
    return replace(block, linear=random_system(shape), spec=replace(block.spec, linear=shape))


@pytest.fixture
def linear():
    """A block with random weights, one held input and one impulse."""
    return replace(Block.blank(BlockSpec((0, 1), (KICK,), Clock(), LINEAR)), linear=random_system(LINEAR))


@pytest.fixture
def shocked(linear):
    return reshaped(linear, shocks=2)


@pytest.fixture
def wide(linear):
    return reshaped(linear, planes=6)


@pytest.fixture
def gated(linear):
    spec = replace(linear.spec, gated=GatedSpec(GATED, spacing=0.2, encoder_step=0.1))
    return replace(Block.blank(spec), linear=linear.linear, gated=random_system(GATED))


@pytest.fixture
def record():
    """Makes a series with uneven times, a replicate, holes, steps in the held input and impulses."""

    def make(rows, seed=0):
        rng = np.random.default_rng(seed)
        gaps = rng.exponential(0.3, rows) * (np.arange(rows) != 3)
        times = np.cumsum(gaps) - gaps[0]
        values = np.where(rng.random((rows, 2)) < 0.6, 0.5 * rng.normal(size=(rows, 2)), np.nan)
        inputs = np.c_[np.repeat(rng.normal(size=rows), 5)[:rows], rng.normal(size=rows) * (rng.random(rows) < 0.1)]
        return Series(times, times, values, inputs)

    return make
