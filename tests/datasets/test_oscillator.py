import numpy as np

from lmos.datasets import predator_prey


def test_each_cycle_conserves_its_own_energy():
    table = predator_prey(5)
    energy = sum(table[name] - np.log(table[name]) for name in ("prey", "predators")).groupby(table["id"])
    assert energy.std().max() < 1e-6
    assert energy.mean().std() > 0.01
