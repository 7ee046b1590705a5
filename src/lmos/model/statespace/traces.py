"""Keeps traced programs on disk. JAX's own cache spares their compilation, but not their tracing."""

import hashlib
import pickle
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax

_folder: Path | None = None


def keep_in(folder: Path | None) -> None:
    """What is found there is run, so nobody else may be able to write to it."""
    global _folder
    _folder = folder


def recalled(function: Callable[..., Any], *arguments: Any, **static: Any) -> Any:
    """The function's result on tracers, by way of its kept trace if there is one."""
    if _folder is None or jax.local_device_count() > 1:
        return function(*arguments, **static)
    leaves, tree = jax.tree.flatten(arguments)
    key = _versions(), function.__module__, function.__name__, tree, list(map(jax.typeof, leaves)), static
    path = _folder / f"{function.__name__}-{hashlib.sha256(repr(key).encode()).hexdigest()}.trace"
    try:
        serialised, skeleton = pickle.loads(path.read_bytes())
    except (EOFError, OSError, pickle.UnpicklingError):
        serialised, skeleton = _trace(lambda *flat: function(*jax.tree.unflatten(tree, flat), **static), leaves)
        with suppress(OSError), tempfile.TemporaryDirectory(dir=_folder) as scratch:
            (whole := Path(scratch, path.name)).write_bytes(pickle.dumps((serialised, skeleton)))
            whole.replace(path)
    return jax.tree.unflatten(jax.tree.structure(skeleton), jax.export.deserialize(serialised).call(*leaves))


def _trace(function: Callable[..., Any], leaves: list[Any]) -> tuple[bytearray, Any]:
    """The program from and to flat arrays, and its result with a zero for each array."""
    skeletons = []

    def flat(*arrays: Any) -> list[Any]:
        result = function(*arrays)
        skeletons.append(jax.tree.map(lambda _: 0, result))
        return jax.tree.leaves(result)

    shapes = (jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
    return jax.export.export(jax.jit(flat))(*shapes).serialize(), skeletons[0]


@cache
def _versions() -> tuple[str, ...]:
    """Of all that a trace depends on. An edit to the source counts, as does a new release."""
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[2].rglob("*.py")))
    return hashlib.sha256(source).hexdigest(), jax.__version__, jax.default_backend()
