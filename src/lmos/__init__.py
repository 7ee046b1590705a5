"""Learn how a system moves from sparse, irregular measurements."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lmos.errors import FitError, InputError

if TYPE_CHECKING:
    from lmos.data.files import read
    from lmos.estimator import LatentMoS, load

__version__ = "0.2.2"
__all__ = ["FitError", "InputError", "LatentMoS", "load", "read"]

# pandas and JAX take a second or two to import, which `lmos --help` should not wait for.
_HOMES = {"LatentMoS": "lmos.estimator", "load": "lmos.estimator", "read": "lmos.data.files"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lmos' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
