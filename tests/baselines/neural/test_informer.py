import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import maximum_filter1d
from scipy.special import softmax

from lmos.baselines.neural.informer import Informer, draw_sample, sparse_attention

attend = jax.jit(sparse_attention, static_argnames="causal")


@pytest.mark.parametrize(("length", "count", "causal"), [(40, 20, False), (40, 20, True), (12, 12, False)])
def test_the_most_peaked_queries_attend_in_full_and_the_rest_are_lazy(length, count, causal):
    rng = np.random.default_rng(0)
    heads, sample = rng.standard_normal((3, 2, length, 4)), draw_sample(length, rng)
    answers = np.asarray(attend(*heads, sample, causal=causal))
    for queries, keys, values, answer in zip(*heads, answers, strict=True):
        products = queries @ keys.T
        sampled = np.take_along_axis(products, sample, axis=1)
        chosen = np.argsort(sampled.max(axis=1) - sampled.sum(axis=1) / length)[-count:]
        expected = values.cumsum(axis=0) if causal else np.tile(values.mean(axis=0), (length, 1))
        allowed = np.tri(length) if causal else True
        expected[chosen] = softmax(np.where(allowed, products / 2, -np.inf), axis=1)[chosen] @ values
        assert_allclose(answer, expected, atol=1e-5)


@pytest.mark.parametrize(("length", "halved"), [(30, 15), (31, 16)])
def test_distilling_halves_the_length_by_pooling(network_of, length, halved):
    distil, tokens = network_of(Informer(width=4)).distil, np.random.default_rng(0).standard_normal((length, 4))
    pooled, whole = jax.jit(lambda x: (distil(x), jax.nn.elu(distil.norm(distil.convolution(x)))))(tokens)
    assert len(pooled) == halved
    assert_allclose(pooled, maximum_filter1d(whole, 3, axis=0)[::2], atol=1e-6)
