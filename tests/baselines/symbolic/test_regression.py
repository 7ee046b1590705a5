import numpy as np
import pysindy

from lmos.baselines.symbolic.evidence import Evidence
from lmos.baselines.symbolic.regression import Regression, monomials, sweep


def cloud(count, size=2):
    return np.random.default_rng(0).normal(size=(count, size + 1))


def test_the_defect_on_held_out_points_falls_as_the_weight_rises(noisy, symmetry):
    evidence = Evidence.of(noisy.points, noisy.rates, *symmetry.linearise(noisy.states))
    regression = Regression(evidence.first(40), monomials(2, 3))
    equations = [regression.solve(0.0, weight) for weight in (0.0, 0.01, 0.1, 1.0)]
    defects = [np.mean(evidence.defect(equation(evidence.points))[40:] ** 2) for equation in equations]
    assert np.all(np.diff(defects) < 0)
    assert defects[-1] < defects[0] / 5


def test_weight_zero_is_plain_sindy(under_rotation):
    points = cloud(300)
    x, y = points[:, :2].T
    rates = np.column_stack([0.5 - x + x * y**2, y - 0.02 * x - x**3]) + 0.01 * cloud(600)[300:, :2]
    ours = Regression(under_rotation(points, rates), monomials(2, 3)).solve(0.05, 0.0)
    optimiser = pysindy.STLSQ(0.05, alpha=300 * 0.05**2, unbias=False)
    plain = pysindy.SINDy(optimiser, pysindy.PolynomialLibrary(3)).fit(points[:, :2], t=1.0, x_dot=rates)
    np.testing.assert_allclose(ours.coefficients, plain.coefficients(), atol=1e-8)
    assert np.count_nonzero(ours.coefficients) == 5


def test_a_large_weight_leaves_the_equivariant_part_of_the_rates(under_rotation):
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    points = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    evidence = under_rotation(points, points[:, :2] @ np.array([[1.0, -3.0], [1.0, 0.0]]).T)
    equation = Regression(evidence, monomials(2, 1)).solve(0.0, 1e6)
    np.testing.assert_allclose(equation.coefficients, [[0, 0.5, -2], [0, 2, 0.5]], atol=1e-4)


def test_the_sweep_can_use_the_time(under_rotation):
    points = cloud(100)
    rates = points[:, :2] * points[:, 2:]
    equations = list(sweep(under_rotation(points, rates), 2, [0.001], [0.0]))
    assert [np.allclose(equation(points), rates, atol=1e-4) for equation in equations] == [False, False, False, True]
