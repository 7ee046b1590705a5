import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from lmos.model.encoders import ENCODERS, MESH, OdeRnn, Posterior, Readings, runge_kutta

encode = jax.jit(lambda encoder, readings: encoder(readings))


def readings(rows=12):
    rng = np.random.default_rng(0)
    values, inputs = rng.standard_normal((rows, 2), np.float32), rng.standard_normal((rows, 1), np.float32)
    return Readings(np.sort(rng.random(rows, np.float32)), values, rng.random((rows, 2)) < 0.5, inputs)


def test_a_runge_kutta_step_has_fourth_order():
    field, state = np.array([[-0.1, -1.0], [1.0, -0.1]]), np.array([1.0, 0.0])
    coarse, fine = (np.linalg.norm(runge_kutta(field.dot, state, h) - expm(h * field) @ state) for h in (0.2, 0.1))
    assert coarse / fine == pytest.approx(2**5, rel=0.02)


def test_the_ode_rnn_solves_backwards_and_updates_at_each_reading(randomised):
    encoder, given = randomised(lambda key: OdeRnn(2, 1, 4, key=key), scale=0.4), readings()
    field, absorb, head = (
        jax.jit(part) for part in (lambda h: encoder.field(h), OdeRnn.absorb, lambda h: encoder.head(h))
    )
    rows = np.flatnonzero(given.mask.any(axis=1))[::-1]
    state, features = np.zeros(4, np.float32), np.hstack([given.values * given.mask, given.mask, given.inputs])
    for row, earlier in zip(rows, [*given.times[rows[1:]], 0.0], strict=True):
        span = 0, MESH * (given.times[row] - earlier)
        state = np.asarray(absorb(encoder, state, features[row]))
        state = np.float32(solve_ivp(lambda _, h: field(np.float32(h)), span, state, rtol=1e-6).y[:, -1])
    assert_allclose(encode(encoder, given).mean, np.asarray(head(state))[:4], atol=1e-4)


@pytest.mark.parametrize("name", ENCODERS)
def test_only_the_cells_under_the_mask_count(randomised, name):
    encoder, given = randomised(lambda key: ENCODERS[name](2, 1, 4, key=key)), readings()
    measured = given.mask.any(axis=1)
    junk = given._replace(
        times=np.where(measured, given.times, np.float32(7)),
        values=np.where(given.mask, given.values, np.float32(np.nan)),
        inputs=np.where(measured[:, None], given.inputs, np.float32(9)),
    )
    assert not measured.all()
    assert_allclose(encode(encoder, junk), encode(encoder, given))
    assert not np.allclose(encode(encoder, given._replace(values=-given.values)).mean, encode(encoder, given).mean)
    assert np.isfinite(encode(encoder, given._replace(mask=np.zeros_like(given.mask)))).all()


def test_the_divergence_from_the_prior_matches_quadrature():
    posterior = stats.norm(0.7, 0.3)
    expected = posterior.expect(lambda z: posterior.logpdf(z) - stats.norm.logpdf(z))
    assert Posterior(np.float32([0.7]), np.float32([0.3])).divergence() == pytest.approx(expected, rel=1e-5)
