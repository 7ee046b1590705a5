import jax
import numpy as np
import pytest

from lmos.baselines.neural.network import Question


@pytest.fixture(scope="session")
def network_of():
    """Builds a method's network with every array drawn at random on the host, which takes no compilation."""

    def build(method, channels=2, scale=0.3):
        rng = np.random.default_rng(0)
        shapes = jax.eval_shape(lambda key: method.build(channels, key=key), jax.random.key(0))
        return jax.tree.map(lambda leaf: scale * rng.standard_normal(leaf.shape, np.float32), shapes)

    return build


@pytest.fixture(scope="session")
def show():
    """What a network makes of one series of readings."""

    def prepare(network, observed, cut_off=None):
        question = Question(observed[None], np.array([cut_off or len(observed)]), np.random.default_rng(0))
        return jax.tree.map(lambda leaf: np.asarray(leaf)[0], network.prepare(question))

    return prepare


@pytest.fixture(scope="session")
def ask(show):
    """A network's answer for one series."""
    call = jax.jit(lambda network, shown: network(shown))
    return lambda network, *question: np.asarray(call(network, show(network, *question)))


@pytest.fixture(scope="session")
def scatter():
    """The same readings of two channels, in order, at whichever rows of a series."""

    def place(rows, times=16):
        observed = np.full((times, 2), np.nan)
        observed[rows] = np.random.default_rng(0).standard_normal((len(rows), 2))
        return observed

    return place
