"""What it takes to get the same answers on any device, and on several."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

Tree = TypeVar("Tree")
Function = TypeVar("Function", bound=Callable[..., Any])


def in_full_precision(function: Function) -> Function:
    """Unless told otherwise, a GPU rounds the factors of a float32 matrix product to ten bits."""
    return jax.default_matmul_precision("highest")(function)


def one_by_one(routine: Callable[..., Any]) -> Callable[..., Any]:
    """A LAPACK routine that `vmap` calls in a loop.

    Given a batch, jaxlib 0.10 holds one of XLA's threads while it waits for the others to do the work. Once every
    thread holds such a batch, they wait for ever.
    """
    return jax.custom_batching.sequential_vmap(routine)


def split_over_devices(batch: Tree) -> Tree:
    """Along its first axis, if the local devices divide that evenly. A program that gets it then runs on them all."""
    devices = jax.local_devices()
    if len(devices) == 1 or len(jax.tree.leaves(batch)[0]) % len(devices):
        return batch
    return jax.device_put(batch, NamedSharding(Mesh(devices, "batch"), PartitionSpec("batch")))
