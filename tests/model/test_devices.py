import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp

from lmos.model.devices import in_full_precision

ON_TWO_DEVICES = """
import sys, numpy as np, pandas as pd, lmos
from lmos.training.statespace.likelihood import Likelihood
from lmos.training.statespace.windows import Cutter

model, table = lmos.load(sys.argv[1] + ".lmos"), pd.read_csv(sys.argv[1] + ".csv")
np.testing.assert_allclose(model.predict(table).level, table["expected level"], rtol=1e-3)

[block] = model.model_.blocks
windows, _ = Cutter((), block.clock, None, np.random.default_rng(0)).cut(model.schema_.read(table).series, 16, 256)
split = Likelihood.of(windows)
assert len(split.batches[0].weight.devices()) == 2
np.testing.assert_allclose(split.losses(block.linear)[1], Likelihood([windows]).losses(block.linear)[1], atol=1e-7)
"""


def test_two_devices_share_a_batch_and_give_the_answers_and_gradients_of_one():
    kept = Path(__file__).parents[1] / "kept" / "format-1"
    devices = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    subprocess.run([sys.executable, "-c", ON_TWO_DEVICES, kept], env=os.environ | devices, check=True)


def test_products_and_their_gradients_ask_for_full_precision():
    gradient = jax.jit(jax.grad(in_full_precision(lambda matrix: (matrix @ matrix).sum())))
    products = [line for line in gradient.lower(jnp.eye(2)).as_text().splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
