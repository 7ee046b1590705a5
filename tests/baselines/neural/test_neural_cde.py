import diffrax
import equinox as eqx
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lmos.baselines.neural.neural_cde import NeuralCde

states = jax.jit(lambda network, path: network.states(path))


@pytest.fixture(scope="module")
def network(network_of):
    return network_of(NeuralCde(latent_size=3, width=5))


@pytest.fixture(scope="module")
def path(network, show, scatter):
    return show(network, scatter([2, 9, 11, 20], 32))


def test_the_path_holds_time_values_and_counts_and_only_time_outlasts_the_readings(path, scatter):
    rows, moves = [2, 9, 11, 20], np.diff(path, axis=0)
    assert_allclose(path[rows, 1:3], scatter(rows, 32)[rows])
    assert_array_equal(np.flatnonzero(moves[:, 3]) + 1, rows)
    assert (moves[:, 0] > 0).all()
    assert not moves[20:, 1:].any()


def test_a_constant_field_moves_the_state_in_proportion_to_the_path(network, path):
    constant = eqx.tree_at(lambda n: n.field.weights[-1], network, replace_fn=np.zeros_like)
    solved, matrix = np.asarray(states(constant, path)), np.tanh(network.field.biases[-1]).reshape(5, 3)
    assert_allclose(solved - solved[0], (path - path[0]) @ matrix, atol=1e-5)


def test_the_speed_along_the_path_does_not_matter(network, path):
    slower = np.insert(path, np.arange(1, 16), (path[:15] + path[1:16]) / 2, axis=0)
    assert_allclose(np.asarray(states(network, slower))[-1], np.asarray(states(network, path))[-1], atol=1e-3)


def test_the_states_match_diffrax(network, path):
    times, start = np.arange(32, dtype=np.float32), network.initial(path[0]).astype(np.float32)
    term = diffrax.ControlTerm(lambda _, z, __: network.matrix(z).T, diffrax.LinearInterpolation(times, path))
    exact = diffrax.diffeqsolve(term, diffrax.Heun(), 0, 31, 1 / 64, start, saveat=diffrax.SaveAt(ts=times))
    assert_allclose(states(network, path), exact.ys, atol=1e-3)
