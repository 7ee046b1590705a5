import numpy as np
import pytest

from lmos.datasets import dataset

FIELDS = {
    "spiral": lambda x, y: (-0.1 * x - y, x - 0.1 * y),
    "glycolytic": lambda x, y: (0.75 - 0.1 * x - x * y**2, 0.1 * x - y + x * y**2),
    "lotka": lambda x, y: (0.1 * x - 0.02 * x * y, 0.01 * x * y - 0.3 * y),
}


@pytest.mark.parametrize(
    ("name", "shape"), [("spiral", (80, 60, 2)), ("glycolytic", (100, 200, 2)), ("lotka", (100, 200, 2))]
)
def test_each_system_has_the_papers_size_and_equations(name, shape):
    data = dataset(name)
    paths = np.concatenate([data.train, data.test])
    assert paths.shape == shape
    velocity = np.stack(FIELDS[name](*np.moveaxis(paths, 2, 0)), axis=2)
    simpson = (velocity[:, :-2] + 4 * velocity[:, 1:-1] + velocity[:, 2:]) * data.time[1] / 3
    np.testing.assert_allclose(paths[:, 2:] - paths[:, :-2], simpson, atol=5e-3 * paths.std())


def test_the_mean_curve_is_no_answer_to_the_glycolytic_oscillator():
    paths = dataset("glycolytic").train
    assert paths.var(axis=0).mean() > 0.9 * paths.var(axis=(0, 1)).mean()


def test_the_events_obey_the_law_of_power():
    data = dataset("events")
    assert (data.train.shape, data.test.shape) == ((80, 100, 10), (20, 100, 10))
    voltage, voltage_angle, current, current_angle, *_, active, reactive = np.moveaxis(data.train, 2, 0)
    power = 100 * voltage * current * np.exp(1j * np.radians(voltage_angle - current_angle))
    np.testing.assert_allclose(power, active + 1j * reactive, rtol=1e-3)
