from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from lmos.model.gate import top_k_weights
from lmos.model.statespace.flow import Generator
from lmos.model.statespace.mixture import Mixture
from lmos.model.statespace.planes import Matrix, to_planes, to_real

pytestmark = pytest.mark.usefixtures("double")

STATE, INPUTS, NO_WAVES = np.array([0.8 - 0.3j, 0.2 + 0.5j]), np.array([0.4, 0.0]), np.zeros(0)


def generator(seed, size=1.0):
    rate, velocity = to_planes(np.random.default_rng(seed).normal(size=(2, 4)))
    return Generator(size * rate, velocity)


@jax.jit
def advance(flow, state, elapsed):
    return flow.advance(state, flow.leg(elapsed, INPUTS, NO_WAVES, 1.0, 1.0))


@pytest.mark.parametrize("size", [0, 1e-7, 1e-4, 1, 3])
def test_the_flow_is_a_matrix_exponential(size):
    frozen = generator(0, size)
    affine = np.zeros((5, 5))
    affine[:4, :4], affine[:4, 4] = Matrix.diagonal(frozen.rate).to_real(), to_real(frozen.velocity)
    expected = expm(0.7 * affine) @ np.append(to_real(STATE), 1)
    np.testing.assert_allclose(to_real(frozen.move(STATE, 0.7)), expected[:4], rtol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_two_half_steps_equal_one(seed):
    frozen = generator(seed)
    np.testing.assert_allclose(frozen.move(frozen.move(STATE, 0.4), 0.4), frozen.move(STATE, 0.8))


@pytest.mark.parametrize("seed", range(3))
def test_the_frozen_flow_commutes_with_turning_and_scaling_about_its_centre(seed, gated):
    frozen = gated.gated.flow.generator(STATE, INPUTS, NO_WAVES)
    centre, element = -frozen.velocity / frozen.rate, np.exp(generator(seed).rate)

    def act(state):
        return centre + element * (state - centre)

    np.testing.assert_allclose(frozen.move(act(STATE), 0.6), act(frozen.move(STATE, 0.6)))


def test_gradients_are_exact_at_zero_rates():
    slope = jax.jacfwd(lambda rate: Generator(rate + 0j, jnp.array(2 + 0j)).move(3 + 0j, 0.5).real)
    backward = jax.grad(lambda rate: Generator(rate + 0j, jnp.array(2 + 0j)).move(3 + 0j, 0.5).real)
    assert [slope(0.0), backward(0.0)] == pytest.approx([3 * 0.5 + 2 * 0.5**2 / 2] * 2)


def test_silent_experts_leave_the_linear_limit(gated):
    flow = gated.gated.flow
    flow = eqx.tree_at(lambda each: each.mixture, flow, Mixture(flow.mixture.shape))
    np.testing.assert_allclose(advance(flow, STATE, 0.3)[0], flow.linear_limit(INPUTS).move(STATE, 0.3))


def test_far_from_the_data_the_flow_is_the_stable_linear_limit(gated):
    flow = gated.gated.flow
    np.testing.assert_allclose(flow.generator(100 * STATE, INPUTS, NO_WAVES).rate, flow.base, atol=1e-6)


def test_knots_follow_the_gated_law_to_second_order(gated):
    flow = gated.gated.flow

    @jax.jit
    def speed(_, state):
        rate, velocity = flow.generator(state, INPUTS, NO_WAVES)
        return rate * state + velocity

    def error(knots):
        state = STATE
        for _ in range(knots):
            state = advance(flow, state, 2 / knots)[0]
        return np.abs(state - exact).max()

    exact = solve_ivp(speed, (0, 2), STATE, rtol=1e-10, atol=1e-12).y[:, -1]
    assert error(10) / error(20) == pytest.approx(4, rel=0.15)


def test_the_response_is_the_steps_derivative(gated):
    flow = gated.gated.flow
    exact = jax.jit(jax.jacfwd(lambda real: to_real(advance(flow, to_planes(real), 0.1)[0])))(to_real(STATE))
    np.testing.assert_allclose(advance(flow, STATE, 0.1)[1].to_real(), exact, atol=2e-4)


@pytest.mark.parametrize("top_k", [1, 2, 4])
def test_the_gate_is_dense_in_the_warm_up_and_then_the_papers_top_k(top_k, gated):
    warming = Mixture(replace(gated.gated.shape, top_k=top_k))
    sparse = eqx.tree_at(lambda each: each.sparsity, warming, np.ones(()))
    rng = np.random.default_rng(0)
    apart, logits = rng.permuted(np.tile(0.6 * np.arange(6), (20, 1)), axis=1), rng.normal(size=(20, 6)).round()
    np.testing.assert_allclose(jax.vmap(sparse.weights)(apart), jax.vmap(top_k_weights, (0, None))(apart, top_k))
    np.testing.assert_allclose(jax.vmap(sparse.weights)(logits).sum(1), 1)
    np.testing.assert_allclose(jax.vmap(warming.weights)(logits), jax.nn.softmax(logits))
