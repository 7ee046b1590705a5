import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from lmos.errors import InputError
from lmos.model.discrete_flow import Mixture
from lmos.model.experts import GAIN, PAPER_EXPERTS, Experts, factors_of, register_expert, schedule


def test_the_paper_has_three_primitives_and_their_six_ordered_products():
    assert len({factors_of(name) for name in PAPER_EXPERTS}) == 9
    assert sorted(len(set(factors_of(name))) for name in PAPER_EXPERTS) == [1] * 3 + [2] * 6


def test_the_stages_hold_each_factor_once_and_the_rightmost_first():
    names = (*PAPER_EXPERTS, "rotation*rotation*scaling")
    for index, name in enumerate(names):
        assert tuple(group for group, experts in schedule(names) if index in experts) == factors_of(name)[::-1]


def test_each_expert_is_the_matrix_product_of_its_own_networks_factors(randomised):
    names = ("scaling*translation", "translation*scaling", "scaling*scaling")
    experts = randomised(lambda key: Experts(names, 2, 4, 3, key=key), scale=1.0)
    for start in experts.starts:
        start[:] = 0

    @jax.jit
    def both(experts, features):
        outputs = GAIN * jax.vmap(lambda network: network(features))(experts.networks)
        expected = [
            left.bounded(raw[3:]).matrix(3) @ right.bounded(raw[:3]).matrix(3)
            for (left, right), raw in zip(map(factors_of, names), outputs, strict=True)
        ]
        return Mixture(jax.numpy.ones(3), experts(features)).expert_matrices(3), expected

    assert_allclose(*both(experts, np.float32([0.3, -0.7])), rtol=1e-4, atol=1e-8)


def test_an_unknown_expert_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"'twist'.*rotation, scaling, translation"):
        factors_of("rotation*twist")


@pytest.mark.parametrize("name", ["rotation", "a*b", ""])
def test_a_taken_or_ambiguous_name_cannot_be_registered(name):
    with pytest.raises(InputError, match="name"):
        register_expert(name)
