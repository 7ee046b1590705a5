"""Subspace identification, on a plant whose equations are known."""

import numpy as np
import pytest
from scipy.signal import cont2discrete

from lmos.model.statespace.planes import to_planes
from lmos.model.statespace.spec import Shape
from lmos.training.statespace.realisation import Record, realise

STEP = 0.2
A = np.array([[-0.3, -2.0, 0], [2.0, -0.3, 0], [0, 1.0, -0.7]])
B, C = np.array([[1.0], [0], [0.5]]), np.array([[1.0, 0, 0], [0, 0.3, 1.0]])
SHAPE = Shape(channels=2, inputs=1, planes=1)


def record(rows, feedback, rng):
    a, b, *_ = cont2discrete((A, B, C, 0), STEP)
    state, held, found = rng.normal(size=3), np.zeros(1), []
    for _ in range(rows):
        values = 3 + C @ state + 1e-3 * rng.normal(size=2)
        found.append(np.r_[values, held])
        held = rng.normal(size=1) - feedback * values[0]
        state = a @ state + b @ held + 3e-3 * rng.normal(size=3)
    return Record(*np.split(np.array(found), [2], 1))


@pytest.mark.parametrize("feedback", [0.0, 1.5])
def test_the_frequency_response_is_found_with_or_without_feedback(feedback):
    rng = np.random.default_rng(0)
    system = realise([record(200, feedback, rng) for _ in range(10)], STEP, SHAPE)
    rates = -np.exp(system.flow.log_decay) + 1j * system.flow.frequency
    rows, drive = to_planes(system.decoder.rows), to_planes(system.flow.drive.T)[0]
    for s in (0, 1j, 2j, 4j):
        found = (rows.conj() @ (drive / (s - rates)) + rows @ (drive.conj() / (s - rates.conj()))) / 2
        np.testing.assert_allclose(found, (C @ np.linalg.solve(s * np.eye(3) - A, B))[:, 0], atol=0.03)


def test_a_few_rows_give_no_system():
    assert realise([record(10, 0, np.random.default_rng(0))], STEP, SHAPE) is None
