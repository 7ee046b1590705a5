import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.optimize import approx_fprime

from lmos.bench.control.feedback import GAINS, feedback
from lmos.bench.control.scores import fixed_case, summary
from lmos.control import power_grid as grid
from lmos.control.episodes import play


def test_passes_the_gymnasium_checker():
    check_env(grid.PowerGrid(), skip_render_check=True)


def test_governors_and_damping_share_a_load_in_the_steady_state():
    state = np.zeros((5, 3))
    for _ in range(600):
        state = grid.advance(state, np.array([-0.1, 0, 0]))
    frequency = -60 * 0.1 / (3 * grid.DAMPING + 3 / grid.DROOP)
    np.testing.assert_allclose(grid.measure(state), [*[frequency] * 3, -0.2 / 3, 0.1 / 3, 0.1 / 3], atol=1e-5)


def test_is_stable_but_for_the_reference_angle_and_has_two_swing_modes():
    step = approx_fprime(np.zeros(15), lambda state: grid.advance(state.reshape(5, 3), np.zeros(3)).ravel(), 1e-7)
    rates = np.log(np.linalg.eigvals(step)) / grid.STEP
    assert (abs(rates) < 1e-6).sum() == 1
    assert (rates.real < -0.1).sum() == 14
    swings = rates[rates.imag > np.pi]
    np.testing.assert_allclose(np.sort(swings.imag) / (2 * np.pi), [0.82, 0.92], atol=0.01)


@pytest.mark.parametrize(
    ("name", "cost", "peak", "final"),
    [("none", 2.387, 0.296, 0.095), ("droop", 0.467, 0.083, 0.026), ("pi", 0.070, 0.083, 0.0001)],
)
def test_feedback_matches_an_independent_simulation(name, cost, peak, final):
    found = summary(fixed_case(grid.ROOM, feedback(*GAINS[name])))
    assert [found["cost"], found["peak"], found["final"]] == pytest.approx([cost, peak, final], abs=6e-4)


def test_the_load_arrives_after_five_steps_and_an_episode_has_a_hundred():
    readings, actions = play(grid.PowerGrid(), lambda _: np.zeros(3), seed=0)
    assert len(actions) == 100
    assert readings.any(1).tolist() == [False] * 6 + [True] * 95


def test_actions_are_clipped_and_scaled_by_the_room():
    def first_readings(room, action):
        env = grid.PowerGrid(room)
        env.reset(seed=0)
        return env.step(np.full(3, action))[0]

    np.testing.assert_allclose(first_readings(0.02, 7.0), first_readings(0.05, 0.4))


def test_a_batch_moves_as_its_members_do():
    rng = np.random.default_rng(0)
    states, powers = rng.normal(0, 0.01, (5, 3, 3)), rng.normal(0, 0.1, (3, 3))
    each = [grid.measure(grid.advance(states[:, member], powers[member])) for member in range(3)]
    np.testing.assert_allclose(grid.measure(grid.advance(states, powers)), each)
