"""How the state-space model's functions are compiled and run."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np

Array = jax.Array | np.ndarray
"""Weights and beliefs are NumPy's between programs, which keeps their precision, and JAX's within one."""

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# On loops over small arrays, XLA's older CPU code generator compiles in half the time and runs twice as fast.
TUNING = {"xla_cpu_use_fusion_emitters": False, "xla_cpu_experimental_ynn_fusion_type": ""}


def program(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compiled, in double precision: on clean data a variance falls by more digits than single precision has."""
    compiled = cache(lambda: jax.jit(function, compiler_options=_tuning()))

    @wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with jax.enable_x64():
            return compiled()(*args, **kwargs)

    return run


def in_parallel(function: Callable[..., Result], *arguments: Iterable[Any]) -> Iterator[Result]:
    """`map` over all cores. XLA runs a loop over small arrays on one, and lets go of the interpreter meanwhile."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(function, *arguments)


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
