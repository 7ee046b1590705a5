import numpy as np
from scipy.linalg import expm

from lmos.baselines.symbolic.symmetry import learn_symmetry
from lmos.training.loop import Budget


def commutator(a, b):
    return np.linalg.norm(a @ b - b @ a) / (np.linalg.norm(a) * np.linalg.norm(b))


def test_the_learned_generator_is_not_zero_and_nearly_commutes_with_the_true_matrix(spiral, noisy, symmetry):
    untrained = learn_symmetry(noisy, Budget(0), np.random.default_rng(0))
    assert np.linalg.norm(symmetry.generator) > 1
    assert commutator(np.asarray(symmetry.generator), spiral.matrix) < 0.1
    assert commutator(np.asarray(untrained.generator), spiral.matrix) > 0.3


def test_the_learned_field_is_a_symmetry_of_the_true_equation(spiral, noisy, symmetry):
    field, jacobian = symmetry.linearise(noisy.states)
    bracket = np.einsum("nij,nj->ni", jacobian, noisy.states @ spiral.matrix.T) - field @ spiral.matrix.T
    assert np.linalg.norm(field) > 0.5 * np.linalg.norm(noisy.states)
    assert np.linalg.norm(bracket) < 0.15 * np.linalg.norm(field)


def test_the_group_acts_by_the_exponential_of_its_generator(symmetry):
    np.testing.assert_allclose(symmetry.act(0.9, np.eye(2)).T, expm(0.9 * np.asarray(symmetry.generator)), atol=1e-4)
