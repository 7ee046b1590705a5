"""One suite of laws for every group, and the paper's theory (Section 3.1)."""

from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import expm, logm

from lmos.model.experts import PRIMITIVES
from lmos.model.groups import MAX_ANGLE, MAX_RATIO, MAX_SPEED, Rotation, Scaling, Translation

SIZE = 4
IDENTITY = np.eye(SIZE + 1)
every_group = pytest.mark.parametrize("group", PRIMITIVES.values())
quick = settings(max_examples=20, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32)
scales = st.sampled_from([1e-3, 1.0, 30.0])
fractions = st.floats(0, 1)


@partial(jax.jit, static_argnums=0)
def _matrix(group, raw, fraction):
    return group.bounded(raw).matrix(SIZE, fraction)


def matrix(group, raw, fraction=1.0):
    return np.asarray(_matrix(group, np.float32(raw), float(fraction)), float)


def draw(group, seed, scale=1.0):
    return scale * np.random.default_rng(seed).normal(size=group.freedom(SIZE))


def two_of_one_subgroup(group, seed):
    """Rotations form a commuting subgroup only within one plane."""
    first, second = draw(group, seed), draw(group, seed + 1)
    if group is Rotation:
        second[1:] = first[1:]
    return matrix(group, first), matrix(group, second)


@every_group
@quick
@given(seeds, scales, fractions, fractions)
def test_partial_steps_form_a_one_parameter_group(group, seed, scale, s, t):
    step = partial(matrix, group, draw(group, seed, scale))
    assert_allclose(step(0), IDENTITY, atol=1e-7)
    assert_allclose(step(s) @ step(t), step(s + t), atol=1e-5)
    assert_allclose(step(s) @ step(-s), IDENTITY, atol=1e-5)


@every_group
@quick
@given(seeds, fractions)
def test_a_partial_step_is_the_exponential_of_the_logarithm(group, seed, fraction):
    raw = draw(group, seed)
    assert_allclose(matrix(group, raw, fraction), expm(fraction * logm(matrix(group, raw))).real, atol=1e-5)


@every_group
def test_the_matrix_is_the_action_in_homogeneous_coordinates(group):
    raw, z = np.float32(draw(group, 0)), np.float32([0.3, -1.0, 0.5, 2.0])
    moved = jax.jit(lambda raw, z: group.bounded(raw).act(z))(raw, z)
    assert_allclose(matrix(group, raw) @ [*z, 1], [*moved, 1], atol=1e-6)


@every_group
def test_zero_outputs_give_the_identity_and_finite_gradients(group):
    zero = np.zeros(group.freedom(SIZE), np.float32)
    assert_allclose(matrix(group, zero), IDENTITY)
    assert np.isfinite(jax.jit(jax.grad(lambda raw: _matrix(group, raw, 1.0).sum()))(zero)).all()


@quick
@given(seeds, scales)
def test_steps_keep_the_bounds_of_appendix_d(seed, scale):
    turn, stretch, shift = (matrix(group, draw(group, seed, scale)) for group in (Rotation, Scaling, Translation))
    assert_allclose(turn @ turn.T, IDENTITY, atol=1e-5)
    assert np.linalg.matrix_rank(turn - IDENTITY, tol=1e-5) <= 2
    assert np.abs(np.angle(np.linalg.eigvals(turn))).max() <= MAX_ANGLE + 1e-5
    assert np.abs(np.log(np.diag(stretch))).max() <= np.log(MAX_RATIO) + 1e-6
    assert np.linalg.norm(shift[:-1, -1]) <= MAX_SPEED * (1 + 1e-5)


def test_the_plane_does_not_flip_when_an_entry_changes_sign():
    above, below = draw(Rotation, 0), draw(Rotation, 0)
    above[1], below[1] = 1e-9, -1e-9
    assert_allclose(matrix(Rotation, above), matrix(Rotation, below), atol=1e-6)


@every_group
@quick
@given(seeds)
def test_corollaries_1_and_2_each_group_meets_the_conditions_of_proposition_1(group, seed):
    g, h = two_of_one_subgroup(group, seed)
    (a_g, b_g), (a_h, b_h) = ((each[:-1, :-1], each[:-1, -1]) for each in (g, h))
    assert_allclose(a_g @ a_h, a_h @ a_g, atol=1e-5)
    assert_allclose(a_g @ b_h, b_h, atol=1e-8)
    assert_allclose(a_h @ b_g, b_g, atol=1e-8)


@every_group
@quick
@given(seeds)
def test_lemma_1_the_centraliser_maps_trajectories_to_trajectories(group, seed):
    g, h = two_of_one_subgroup(group, seed)
    z, ten_steps = [*np.random.default_rng(seed).normal(size=SIZE), 1], np.linalg.matrix_power(h, 10)
    assert_allclose(ten_steps @ g @ z, g @ ten_steps @ z, rtol=1e-4, atol=1e-4)


_matrix_in_3d = jax.jit(lambda element: element.matrix(3))


def turn(angle=0.5, axes=(0, 1)):
    return np.asarray(_matrix_in_3d(Rotation(np.eye(3, dtype=np.float32)[list(axes)], np.float32(angle))), float)


def stretch(*ratios):
    return np.asarray(_matrix_in_3d(Scaling(np.log(np.float32(ratios)))), float)


def shift(*velocity):
    return np.asarray(_matrix_in_3d(Translation(np.float32(velocity))), float)


def gap(a, b):
    return np.linalg.norm(a @ b - b @ a)


@quick
@given(*[st.floats(-1, 1)] * 4)
def test_proposition_1_screw_motions_about_one_axis_commute(first_angle, second_angle, first_rise, second_rise):
    assert gap(turn(first_angle) @ shift(0, 0, first_rise), turn(second_angle) @ shift(0, 0, second_rise)) < 1e-6


def test_proposition_1_is_not_necessary_turns_about_one_centre_commute_but_move_each_others_offsets():
    g, h = (shift(1, 0, 0) @ turn(angle) @ shift(-1, 0, 0) for angle in (0.5, 1.0))
    assert gap(g, h) < 1e-6
    assert np.linalg.norm(g[:3, :3] @ h[:3, 3] - h[:3, 3]) > 0.4


@quick
@given(st.floats(-3, 3), st.tuples(*[st.floats(0.5, 1.5)] * 3), st.tuples(*[st.floats(-1, 1)] * 3))
def test_corollary_3_holds_exactly_where_these_closed_forms_vanish(angle, ratios, velocity):
    q, d, t = turn(angle), stretch(*ratios), shift(*velocity)
    assert_allclose(gap(q, d), np.sqrt(2) * abs(np.sin(angle) * (ratios[0] - ratios[1])), atol=1e-5)
    assert_allclose(gap(q, t), 2 * abs(np.sin(angle / 2)) * np.hypot(*velocity[:2]), atol=1e-5)
    assert_allclose(gap(d, t), np.linalg.norm((np.array(ratios) - 1) * velocity), atol=1e-5)


def test_corollary_3_fails_and_holds_on_known_pairs():
    uneven = stretch(1.2, 0.8, 1)
    fails = [(turn(), uneven), (turn(), shift(1, 0, 0)), (uneven, shift(1, 0, 0)), (turn(), turn(axes=(1, 2)))]
    holds = [(turn(), stretch(1.2, 1.2, 0.7)), (turn(), shift(0, 0, 1)), (uneven, shift(0, 0, 1)), (turn(), turn(1))]
    assert_allclose([gap(*pair) for pair in fails], [0.2712, 0.4948, 0.2, 0.3456], atol=1e-4)
    assert_allclose([gap(*pair) for pair in holds], 0, atol=1e-6)
    assert gap(turn(0.5) @ uneven, turn(0.2) @ uneven) == pytest.approx(0.1705, abs=1e-4)


def test_turns_in_orthogonal_planes_commute():
    first, second = (matrix(Rotation, [1.0, *np.eye(SIZE)[axes].ravel()]) for axes in ([0, 1], [2, 3]))
    assert gap(first, second) < 1e-6 < np.linalg.norm(first - second)
