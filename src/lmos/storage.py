"""The model file: safetensors, with arrays keyed by their path in the model and all else in one JSON entry.

The file's SHA-256 stands in that entry, and is taken with its own 64 digits set to zero. Later formats must keep this
rule and the `format` field, so that any release can tell a damaged file from a newer one.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter
from safetensors import SafetensorError

from lmos import __version__
from lmos.data.durations import seconds_in
from lmos.data.files import replacing
from lmos.data.schema import Schema
from lmos.errors import FitError, InputError
from lmos.model.base import AbstractModel
from lmos.training.presets import PRESETS

FORMAT = 2
"""Format 1 has no shocks, and reads as it is."""
_CHECKSUM = re.compile(rb"lmos-sha256:([0-9a-f]{64})")
_BLANK = "0" * 64
_HEAD = 4096
"""The checksum lies within this many bytes of the start."""


@dataclass(frozen=True)
class Fitted:
    """All that is needed to answer without the training data."""

    settings: dict[str, Any]
    """The estimator's, as given."""
    preset: str
    schema: Schema
    model: AbstractModel
    fingerprint: tuple[int, ...] = ()
    """Of the training readings, so that scores on them are not taken for held out."""

    def __post_init__(self) -> None:
        if broken := [name for name, leaf in _leaves(self.model).items() if np.isnan(leaf).any()]:
            raise FitError(
                f"The fit diverged: {broken[0]} holds NaN. Check the data for extreme values, or try another seed."
            )


def save(fitted: Fitted, path: str | os.PathLike[str]) -> None:
    leaves = _leaves(fitted.model)
    header = {
        "checksum": f"lmos-sha256:{_BLANK}",
        "format": FORMAT,
        "written_by": __version__,
        "settings": fitted.settings,
        "preset": fitted.preset,
        "schema": asdict(fitted.schema),
        "spec": asdict(fitted.model.spec),
        "fingerprint": fitted.fingerprint,
        "on_device": [name for name, leaf in leaves.items() if isinstance(leaf, jax.Array)],
    }
    arrays = {name: np.asarray(leaf, order="C") for name, leaf in leaves.items()}
    content = safetensors.numpy.save(arrays, metadata={"lmos": json.dumps(header, default=np.generic.item)})
    with replacing(path) as file:
        file.write(seal(content))


def load(path: str | os.PathLike[str]) -> Fitted:
    content = _read(path)
    if seal(content) != content:
        raise InputError(f"{path} is damaged: its checksum does not match. Restore it from a copy, or fit again.")
    try:
        size = int.from_bytes(content[:8], "little")
        header = json.loads(json.loads(content[8 : 8 + size])["__metadata__"]["lmos"])
        if header["format"] <= FORMAT:
            return _rebuild(header, safetensors.numpy.load(content))
    except (FitError, LookupError, SafetensorError, TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path} holds no model that lmos {__version__} can use ({reason}). Fit again.") from error
    raise InputError(
        f"{path} has format {header['format']}, but lmos {__version__} reads up to {FORMAT}. Upgrade lmos."
    )


def seal(content: bytes) -> bytes:
    """A model file's bytes with the right checksum in place."""
    slot = _CHECKSUM.search(content, 0, _HEAD)
    assert slot is not None
    before, after = content[: slot.start(1)], content[slot.end(1) :]
    return before + hashlib.sha256(before + _BLANK.encode() + after).hexdigest().encode() + after


def plain(value: Any) -> Any:
    """A setting in the types that JSON has."""
    if isinstance(value, timedelta | np.timedelta64):
        return f"{seconds_in(value):.9f}s"
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if np.iterable(value) and not isinstance(value, str):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _read(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            if _CHECKSUM.search(head := file.read(_HEAD)):
                return head + file.read()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    raise InputError(f"{path} is not an lmos model, or is damaged. Expected a file written by `lmos fit` or `save`.")


def _rebuild(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Fitted:
    preset = PRESETS[header["preset"]]
    blank = preset.model(TypeAdapter(preset.spec).validate_python(header["spec"]), key=jax.random.key(0))  # type: ignore[call-arg]
    shapes = {name: np.shape(leaf) for name, leaf in _leaves(blank).items()}
    if misfits := shapes.items() ^ {name: array.shape for name, array in arrays.items()}.items():
        raise ValueError(f"the array {min(misfits)[0]} does not fit")

    def restore(name: str) -> Any:
        array = arrays[name]
        # Outside 64-bit mode, JAX would round a float64 array without a word.
        narrowed = jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype
        return jnp.asarray(array) if name in header["on_device"] and not narrowed else array

    model = jax.tree.unflatten(jax.tree.structure(blank), map(restore, shapes))
    schema = TypeAdapter(Schema).validate_python(header["schema"])
    fingerprint = TypeAdapter(tuple[int, ...]).validate_python(header.get("fingerprint", ()))
    return Fitted(dict(header["settings"]), header["preset"], schema, model, fingerprint)


def _leaves(model: AbstractModel) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in jax.tree.leaves_with_path(model)
    }
