from lmos.bench.control import scores
from lmos.bench.control.feedback import GAINS, feedback
from lmos.bench.control.planning import true_planner
from lmos.control.power_grid import ROOM


def test_the_planner_finds_the_hidden_load_and_beats_pi():
    controllers = true_planner(ROOM, 300)(), feedback(*GAINS["pi"])
    planned, pi = (scores.summary(scores.fixed_case(ROOM, each)) for each in controllers)
    assert planned["cost"] < 0.6 * pi["cost"]
    assert planned["final"] < 1e-4
