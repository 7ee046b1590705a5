"""What a convex mixture of group elements is and is not."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from lmos.model.discrete_flow import Mixture, Stage, clamp_norm
from lmos.model.equivariance import mixture_defect
from lmos.model.groups import Rotation, Scaling

matrix = jax.jit(lambda mixture, fraction=1.0: mixture.matrix(3, fraction))
defect = jax.jit(lambda mixture: mixture_defect(mixture, 3))


def turn_or_stretch(angle, ratios, weights=(0.5, 0.5)):
    turn = Rotation(np.eye(2, 3, dtype=np.float32)[None], np.float32([angle]))
    return Mixture(np.float32(weights), (Stage(turn, (0,)), Stage(Scaling(np.log(np.float32([ratios]))), (1,))))


def test_mixing_a_turn_with_the_identity_damps():
    step = np.asarray(matrix(turn_or_stretch(0.6, (1, 1, 1))))
    assert_allclose(np.linalg.svd(step[:2, :2]).S, np.cos(0.3), rtol=1e-6)


def test_two_half_steps_of_a_mixture_are_not_one_step():
    mixture = turn_or_stretch(0.6, (1, 1, 1))
    half = np.asarray(matrix(mixture, 0.5))
    assert np.linalg.norm(half @ half - np.asarray(matrix(mixture))) == pytest.approx(0.0316, abs=1e-4)


def test_the_defect_is_zero_if_the_open_experts_commute():
    assert defect(turn_or_stretch(0.5, (1.2, 1.2, 0.7))) < 1e-6
    assert defect(turn_or_stretch(0.5, (1.2, 0.8, 1), weights=(1, 0))) < 1e-6


def test_the_defect_of_a_turn_and_an_uneven_stretch_has_its_closed_form():
    commutator, turn, stretch = np.sqrt(2) * np.sin(0.5) * 0.4, np.sqrt(8) * np.sin(0.25), np.sqrt(2) * 0.2
    expected = commutator / np.hypot(turn, stretch) * (1 / turn + 1 / stretch) / 2
    assert defect(turn_or_stretch(0.5, (1.2, 0.8, 1))) == pytest.approx(expected, rel=1e-5)


def test_small_steps_do_not_pass_for_equivariant():
    assert defect(turn_or_stretch(0.005, (1.002, 0.998, 1))) > 0.5


@pytest.mark.parametrize(("length", "clamped"), [(0.1, 0.5), (1.2, 1.2), (4.0, 1.5), (0.0, 0.0)])
def test_the_clamp_changes_only_the_length(length, clamped):
    direction = np.float32([0.6, -0.8])
    assert_allclose(jax.jit(clamp_norm)(length * direction), clamped * direction, rtol=1e-6)
