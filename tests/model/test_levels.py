import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from lmos.model.levels import Course, Level, Stops, knots, share_out

STEPS, SUBINTERVALS, SIZE, TOP_K = 11, 3, 3, 2
EXPERTS = ("rotation", "scaling", "translation")


def test_fifteen_dimensions_split_into_eight_and_seven():
    assert share_out(15, 2) == [8, 7]


@pytest.mark.parametrize(("steps", "count"), [(199, 5), (59, 2), (23, 5), (5, 5)])
def test_step_i_lies_in_subinterval_floor_of_i_l_over_n(steps, count):
    owners = np.repeat(np.arange(count), np.diff(knots(steps, count)))
    assert owners.tolist() == [step * count // steps for step in range(steps)]


@pytest.mark.parametrize("clamp", [True, False])
def test_a_level_follows_algorithm_1_step_by_step(randomised, clamp):
    level = randomised(
        lambda key: Level(EXPERTS, SUBINTERVALS, size=SIZE, width=4, context=1, inputs=1, clamp=clamp, key=key)
    )
    rng = np.random.default_rng(1)
    course = Course(*rng.standard_normal((2, STEPS, 1), np.float32))
    first, nothing = np.float32([2.0, -1.0, 0.5]), np.zeros((STEPS, 1), np.float32)
    stops = Stops(np.arange(STEPS), np.full(STEPS, 0.25, np.float32), nothing, nothing)

    @jax.jit
    def run(level):
        path = level.roll(first, course, TOP_K)
        return path.states, level.read(path, stops)

    @jax.jit
    def frozen(z, context, fraction):
        return level.mixture(z, context, TOP_K).matrix(SIZE, fraction)[:-1]

    def limit(z):
        return z * np.clip(np.linalg.norm(z), 0.5, 1.5) / np.linalg.norm(z) if clamp else z

    on_grid, off_grid = [limit(first)], []
    for step in range(STEPS):
        if step in (0, 4, 8):
            whole, quarter = (np.asarray(frozen(np.float32(on_grid[-1]), course.context[step], s)) for s in (1.0, 0.25))
        off_grid.append(limit(quarter @ [*on_grid[-1], 1]))
        on_grid.append(limit(whole @ [*on_grid[-1], 1] + course.drive[step] @ level.input_map))

    states, read = run(level)
    assert_allclose(states, on_grid, rtol=1e-4, atol=1e-5)
    assert_allclose(read, off_grid, rtol=1e-4, atol=1e-5)
