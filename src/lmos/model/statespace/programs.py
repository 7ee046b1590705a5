"""How the state-space model's functions are compiled and run."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, partial, wraps
from importlib import import_module
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np
from threadpoolctl import ThreadpoolController

from lmos.model.devices import split_over_devices
from lmos.model.statespace import traces

Array = jax.Array | np.ndarray
"""Weights and beliefs are NumPy's between programs, which keeps their precision, and JAX's within one."""

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Tree = TypeVar("Tree")

# On loops over small arrays, XLA's older CPU code generator compiles in half the time and runs twice as fast.
TUNING = {"xla_cpu_use_fusion_emitters": False, "xla_cpu_experimental_ynn_fusion_type": ""}


def program(function: Callable[Arguments, Result], static: Sequence[str] = ()) -> Callable[Arguments, Result]:
    """Compiled, in double precision: on clean data a variance falls by more digits than single precision has."""
    traced = wraps(function)(partial(traces.recalled, function))
    compiled = cache(lambda: jax.jit(traced, static_argnames=static, compiler_options=_tuning()))

    @wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with jax.enable_x64():
            return compiled()(*args, **kwargs)

    return run


def on_device(tree: Tree) -> Tree:
    """For an argument of many calls, which would otherwise be copied for each."""
    with jax.enable_x64():
        return jax.device_put(tree)


def sharded(batch: Tree) -> Tree:
    """Split along its first axis over the local devices."""
    with jax.enable_x64():
        return split_over_devices(batch)


def in_parallel(function: Callable[..., Result], *arguments: Sequence[Any]) -> Iterator[Result]:
    """`map` over all cores, a few results ahead. XLA runs a loop over small arrays on one core, and lets go of the
    interpreter meanwhile."""
    # Programs that span several devices must reach all of them in one order.
    workers = min(os.cpu_count() or 1, len(arguments[0])) if jax.local_device_count() == 1 else 1
    if workers <= 1:
        yield from map(function, *arguments)
        return
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Result]] = deque()
        for items in zip(*arguments, strict=True):
            running.append(pool.submit(function, *items))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        yield from (each.result() for each in running)


def one_thread() -> AbstractContextManager[Any]:
    """Holds BLAS to one thread. The matrices here are too small for more, whose spinning would only take cores."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    import_module("scipy.linalg")  # It has a BLAS of its own, which must be loaded to be found.
    return ThreadpoolController()


@cache
def _tuning() -> dict[str, Any]:
    """XLA's options come and go between releases, and it refuses one that it does not know."""

    def known(name: str) -> bool:
        try:
            jax.jit(lambda: (), compiler_options={name: TUNING[name]}).lower().compile()
        except jax.errors.JaxRuntimeError:
            return False
        return True

    return {name: value for name, value in TUNING.items() if known(name)}
