import numpy as np
import pytest

from lmos.model.statespace.planes import Matrix, Spin, dot, to_planes, to_real

pytestmark = pytest.mark.usefixtures("double")


@pytest.mark.parametrize("seed", range(3))
def test_the_complex_form_is_real_linear_algebra(seed):
    rng = np.random.default_rng(seed)
    (a, b), (x, y) = rng.normal(size=(2, 6, 6)), rng.normal(size=(2, 6))
    first, second, left, right = Matrix.from_real(a), Matrix.from_real(b), to_planes(x), to_planes(y)
    np.testing.assert_allclose(to_real(first(left)), a @ x)
    np.testing.assert_allclose((first @ second - first.T).to_real(), a @ b - a.T)
    np.testing.assert_allclose(Matrix.outer(left, right).to_real(), np.outer(x, y))
    np.testing.assert_allclose(first.variances(), np.diag(a).reshape(2, 3).sum(0))
    assert dot(left, right) == pytest.approx(x @ y)
    np.testing.assert_allclose(Spin(left).around(second).to_real(), Matrix.diagonal(left).around(second).to_real())
