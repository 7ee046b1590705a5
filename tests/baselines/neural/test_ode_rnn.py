import equinox as eqx
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm

from lmos.baselines.neural.flows import SPAN
from lmos.baselines.neural.layers import Dense
from lmos.baselines.neural.ode_rnn import OdeRnn

TIMES = 64
states = jax.jit(lambda network, shown: network.states(shown))


@pytest.fixture(scope="module")
def with_field(network_of):
    network = network_of(OdeRnn(latent_size=2, width=5), scale=0.6)
    linear = Dense(2, 2, key=jax.random.key(0))
    return lambda matrix: eqx.tree_at(lambda n: n.field, network, eqx.tree_at(lambda d: d.weight, linear, matrix.T))


def test_a_linear_field_carries_the_state_across_a_gap_by_its_exponential(with_field, show, scatter):
    matrix = np.array([[-0.1, -1.0], [1.0, -0.1]])
    network = with_field(matrix)
    path = np.asarray(states(network, show(network, scatter([3, 30], TIMES))))
    assert np.linalg.norm(path[4]) > 0.05
    assert_allclose(path[30], expm(matrix * 26 * SPAN / TIMES) @ path[4], atol=2e-4)


def test_with_no_field_it_is_a_masked_gru_that_never_sees_its_own_row(with_field, show, scatter):
    network, observed = with_field(np.zeros((2, 2))), scatter([0, 5, 6, 40], TIMES)
    observed[5, 1], observed[6] = np.nan, 0.0
    jump, state, expected = jax.jit(lambda *arguments: network.jump(*arguments)), np.zeros((2, 2)), []
    for reading in observed:
        expected.append(state[0])
        if (mask := ~np.isnan(reading)).any():
            state = np.asarray(jump(state, np.hstack([np.nan_to_num(reading), mask])))
    assert_allclose(states(network, show(network, observed)), expected, atol=1e-6)
