"""The Spiral, dx/dt = A x, whose solutions and symmetries are known exactly."""

import numpy as np
import pytest

from lmos.baselines.symbolic.evidence import Evidence
from lmos.baselines.symbolic.smoothing import smooth
from lmos.baselines.symbolic.states import Motion
from lmos.baselines.symbolic.symmetry import learn_symmetry
from lmos.training.loop import Budget


class Spiral:
    matrix = np.array([[-0.1, -1.0], [1.0, -0.1]])
    time = np.arange(60) / 3

    def series(self, count, seed):
        """At a deviation of about 1."""
        rng = np.random.default_rng(seed)
        starts = rng.uniform(1, 4, (count, 1)) * np.exp(2j * np.pi * rng.random((count, 1)))
        z = starts * np.exp((-0.1 + 1j) * self.time)
        return np.stack([z.real, z.imag], axis=-1)

    def motion(self, values):
        rng = np.random.default_rng(0)
        return Motion.of(smooth(values, rng), 0, rng)


@pytest.fixture(scope="session")
def spiral():
    return Spiral()


@pytest.fixture(scope="session")
def clean(spiral):
    return spiral.motion(spiral.series(16, seed=0))


@pytest.fixture(scope="session")
def noisy(spiral):
    values = spiral.series(64, seed=0)
    return spiral.motion(values + 0.1 * np.random.default_rng(1).normal(size=values.shape))


@pytest.fixture(scope="session")
def symmetry(noisy):
    return learn_symmetry(noisy, Budget(), np.random.default_rng(0))


@pytest.fixture
def under_rotation():
    """Makes the evidence of some rates at some points of the plane, with rotation as the symmetry."""
    generator = np.array([[0.0, -1.0], [1.0, 0.0]])
    return lambda points, rates: Evidence.of(
        points, rates, points[:, :2] @ generator.T, np.tile(generator, (len(points), 1, 1))
    )
