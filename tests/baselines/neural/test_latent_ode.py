import equinox as eqx
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

from lmos.baselines.neural.flows import SPAN
from lmos.baselines.neural.latent_ode import NOISE, LatentOde
from lmos.baselines.neural.network import Example


@pytest.fixture(scope="module")
def network(network_of):
    return network_of(LatentOde(latent_size=3, width=5))


def test_the_readings_reach_the_answer_only_through_the_first_state(network, ask, scatter):
    observed = scatter([2, 7, 12])
    deaf = eqx.tree_at(lambda n: n.encoder.head.weights[-1], network, replace_fn=np.zeros_like)
    assert (ask(network, observed) != ask(network, -observed)).any()
    assert_array_equal(ask(deaf, observed), ask(deaf, -observed))


def test_the_path_solves_one_autonomous_equation_from_wherever_it_is_restarted(network):
    times, field = np.linspace(0, SPAN, 150), jax.jit(lambda z: network.field(z))
    path, start = jax.jit(lambda z: network.path(z, len(times))), np.array([1.0, -1.0, 0.5])
    exact = solve_ivp(lambda _, z: field(z), (0, SPAN), start, t_eval=times, rtol=1e-7, atol=1e-8).y.T
    assert_allclose(path(start), exact, atol=1e-4)
    assert_allclose(np.asarray(path(exact[40]))[:-40], exact[40:], atol=1e-4)


def test_the_loss_is_the_likelihood_of_a_sample_and_after_ten_epochs_the_divergence(network, show, ask, scatter):
    observed, loss = scatter([2, 7, 12]), jax.jit(lambda example, epoch: network.loss(example, epoch))
    shown, targets = show(network, observed), ~np.isnan(observed)
    mean, scale = map(np.asarray, jax.jit(lambda readings: network.encoder(readings))(shown.readings))
    divergence = np.sum((mean**2 + scale**2 - 1) / 2 - np.log(scale))
    untargeted = Example(shown, observed, np.zeros_like(targets))
    assert [loss(untargeted, epoch) for epoch in (10, 110)] == pytest.approx([0, (1 - 0.99**100) * divergence])

    at_mean = Example(shown._replace(noise=0 * shown.noise), observed, targets)
    surprise = np.nansum((ask(network, observed) - observed) ** 2) / (2 * NOISE**2)
    assert loss(at_mean, 0) == pytest.approx(surprise, rel=1e-6)
    assert loss(at_mean._replace(shown=shown._replace(noise=100 * shown.noise)), 0) != pytest.approx(surprise, rel=1e-4)
