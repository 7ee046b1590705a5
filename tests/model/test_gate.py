import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from lmos.model.gate import top_k_weights

LOGITS = np.float32([0.5, 2.0, -1.0, 1.0])
weights = jax.jit(top_k_weights)


@pytest.mark.parametrize(("top_k", "opened"), [(1, [1]), (2, [1, 3]), (4, [0, 1, 2, 3]), (9, [0, 1, 2, 3])])
def test_the_open_experts_share_a_softmax(top_k, opened):
    expected = np.zeros(4)
    expected[opened] = softmax(LOGITS[opened])
    assert_allclose(weights(LOGITS, top_k), expected, rtol=1e-6)


def test_ties_open_no_extra_expert():
    assert_allclose(weights(np.zeros(4, np.float32), 2), [0.5, 0.5, 0, 0])


def test_a_single_open_expert_has_the_dense_gradient():
    jacobian, dense = jax.jit(jax.jacobian(top_k_weights)), softmax(LOGITS)
    assert_allclose(jacobian(LOGITS, 1), np.diag(dense) - np.outer(dense, dense), atol=1e-6)
    assert not np.asarray(jacobian(LOGITS, 2))[:, [0, 2]].any()
