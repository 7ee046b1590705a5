"""Shares a batch out over several devices."""

from typing import TypeVar

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

Tree = TypeVar("Tree")


def split_over_devices(batch: Tree) -> Tree:
    """Along its first axis, if the local devices divide that evenly. A program that gets it then runs on them all."""
    devices = jax.local_devices()
    if len(devices) == 1 or len(jax.tree.leaves(batch)[0]) % len(devices):
        return batch
    return jax.device_put(batch, NamedSharding(Mesh(devices, "batch"), PartitionSpec("batch")))
