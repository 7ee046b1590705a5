import random
from itertools import islice

import numpy as np
import pytest

from lmos.baselines.symbolic.evolution import evolve
from lmos.baselines.symbolic.expressions import System, Tree, differentiate, grammar, shifted
from lmos.baselines.symbolic.fitness import Fitness
from lmos.baselines.symbolic.regression import Regression, monomials

POINTS = np.random.default_rng(0).uniform(-1.5, 1.5, (64, 3))


def trees(*texts):
    return [Tree.from_string(text, grammar(3)) for text in texts]


def test_slopes_in_the_constants_match_finite_differences():
    (tree,) = trees("sub(mul(add(x0, 0.3), exp(mul(-0.7, x1))), mul(x2, 1.5))")
    value, *slopes = differentiate(tree, POINTS.T)
    x, y, time = POINTS.T
    np.testing.assert_allclose(value, (x + 0.3) * np.exp(-0.7 * y) - 1.5 * time)
    nudged = np.array([System([shifted(tree, step)] * 2)(POINTS)[:, 0] for step in 1e-7 * np.eye(3)])
    np.testing.assert_allclose(slopes, (nudged - value) / 1e-7, atol=1e-5)


def test_of_two_systems_with_equal_data_error_the_equivariant_one_wins(under_rotation):
    evidence = under_rotation(POINTS, np.zeros((64, 2)))
    rotation, shear = trees("mul(-1.0, x1)", "x0"), trees("mul(1.0, x1)", "x0")
    blind, penalised = Fitness(evidence, 0.0), Fitness(evidence, 0.01)
    assert blind.assess(rotation).cost == pytest.approx(blind.assess(shear).cost)
    assert penalised.assess(rotation).cost == pytest.approx(blind.assess(rotation).cost)
    assert penalised.assess(rotation).cost < penalised.assess(shear).cost - 0.01


@pytest.mark.parametrize(("weight", "expected"), [(0.0, -3.0), (1e6, -1.0)])
def test_constants_are_tuned_to_the_data_and_to_the_other_component(under_rotation, weight, expected):
    fitness = Fitness(under_rotation(POINTS, POINTS[:, [1, 0]] * [-3, 1]), weight)
    child = fitness.graft(fitness.assess(trees("x1", "x0")), 0, *trees("mul(0.5, x1)"))
    assert child.trees[0][1].value == pytest.approx(expected, abs=1e-4)


def test_the_search_finds_a_nested_term_that_no_cubic_can_fit(under_rotation):
    def field(points):
        return np.column_stack([np.exp(points[:, 0] * points[:, 1]), -points[:, 0]])

    evidence, fresh = under_rotation(POINTS, field(POINTS)), np.random.default_rng(1).uniform(-2, 2, (100, 3))
    champions = islice(evolve(evidence, [0.0], 64, 15, np.random.default_rng(0)), 30)
    assert any(np.allclose(champion(fresh), field(fresh), rtol=0.01, atol=0.01) for champion in champions)
    assert np.abs(Regression(evidence, monomials(2, 3)).solve(0.01, 0.0)(fresh) - field(fresh)).max() > 1


def test_the_seed_alone_decides_and_the_global_generator_is_left_as_it_was(under_rotation):
    def champion(seed):
        search = evolve(under_rotation(POINTS, np.sin(POINTS[:, :2])), [0.01], 16, 9, np.random.default_rng(seed))
        return next(search).trees

    first = champion(0)
    random.random()
    state = random.getstate()
    assert champion(0) == first != champion(1)
    assert random.getstate() == state
    assert max(map(len, first)) <= 9
