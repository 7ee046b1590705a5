"""The choices that a user may make about a model. Whatever is left at None, the preset chooses."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, NoReturn

from lmos.errors import InputError
from lmos.model.encoders import ENCODERS
from lmos.training.losses import LOSSES


@dataclass(frozen=True)
class Settings:
    """Checked once, here. Lists become tuples and NumPy numbers become Python's, so settings hash and go into JSON."""

    latent_size: int | None = None
    """The paper's m, over all levels."""
    top_k: int | None = None
    """The paper's K0: how many experts each gate leaves open."""
    levels: tuple[int, ...] | None = None
    """The number of subintervals at each level, the paper's L."""
    experts: tuple[str, ...] | None = None
    """Names such as "rotation", or products such as "rotation*scaling"."""
    encoder: str | None = None
    loss: str | None = None
    knot_spacing: float | None = None
    """The length of the finest level's subintervals, in the series' time unit."""
    use_clock: bool | None = None
    """Whether gates and experts see the time."""

    def __post_init__(self) -> None:
        checks: dict[str, Callable[[str, object], object]] = {
            "latent_size": lambda name, value: _count(name, value, least=2),
            "top_k": _count,
            "levels": _levels,
            "experts": _experts,
            "encoder": lambda name, value: _choice(name, value, tuple(ENCODERS)),
            "loss": lambda name, value: _choice(name, value, tuple(LOSSES)),
            "knot_spacing": _positive,
            "use_clock": lambda name, value: _choice(name, value, (True, False)),
        }
        for name, check in checks.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check(name, value))
        if self.latent_size and self.levels and self.latent_size < 2 * len(self.levels):
            _refuse("latent_size", self.latent_size, f"at least {2 * len(self.levels)}, two for each level")

    def over(self, defaults: "Settings") -> "Settings":
        """These settings, with each None taken from `defaults`."""
        return replace(defaults, **{name: value for name, value in vars(self).items() if value is not None})


def _refuse(name: str, value: object, expected: str) -> NoReturn:
    raise InputError(f"{name} must be {expected}, but got {value!r}. Leave it unset to let the preset choose.")


def _count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        _refuse(name, value, f"a whole number of at least {least}")
    return int(value)


def _positive(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        _refuse(name, value, "a positive, finite number")
    return float(value)


def _choice(name: str, value: object, choices: tuple[Any, ...]) -> Any:
    if value not in choices:
        _refuse(name, value, " or ".join(map(repr, choices)))
    return choices[choices.index(value)]


def _items(name: str, value: object, expected: str) -> tuple[Any, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable) or not (items := tuple(value)):
        _refuse(name, value, expected)
    return items


def _levels(name: str, value: object) -> tuple[int, ...]:
    counts = _items(name, value, "a list with the number of subintervals at each level, such as [2, 5]")
    return tuple(_count(f"each of {name}", count) for count in counts)


def _experts(name: str, value: object) -> tuple[str, ...]:
    expected = "a list of different names, such as ['rotation', 'rotation*scaling']"
    items = _items(name, value, expected)
    if not all(isinstance(item, str) for item in items):
        _refuse(name, value, expected)
    names = tuple(item.replace(" ", "") for item in items)
    if len(set(names)) < len(names) or not all(factor for each in names for factor in each.split("*")):
        _refuse(name, value, expected)
    return names
