import jax
import numpy as np
import pytest


@pytest.fixture(scope="session")
def randomised():
    """Builds a module with every array drawn at random on the host, which takes no compilation."""

    def build(constructor, scale=0.5):
        rng, shapes = np.random.default_rng(0), jax.eval_shape(constructor, jax.random.key(0))
        return jax.tree.map(lambda leaf: scale * rng.standard_normal(leaf.shape, np.float32), shapes)

    return build
