"""The sizes that fix a state-space model's arrays."""

from dataclasses import dataclass

from lmos.model.statespace.clock import Clock

EXPERTS = (
    "rotation",
    "scaling",
    "translation",
    "rotation*scaling",
    "rotation*translation",
    "scaling*translation",
)


@dataclass(frozen=True)
class Shape:
    """The sizes of one `System`. It holds no measured number, so like data share their compiled programs."""

    channels: int
    inputs: int
    planes: int
    gated: int = 0
    """How many planes, counted from the first, have rates that the experts set. With none the model is linear."""
    waves: int = 0
    """How many functions of the clock the mean curves are made of."""
    slow_waves: int = 0
    """How many of those, counted from the first, also shape the spread."""
    experts: tuple[str, ...] = EXPERTS
    top_k: int = 4
    shocks: int = 0
    """How many sources of noise act on all planes at once, as an unmeasured load does."""

    def has(self, primitive: str) -> bool:
        return any(primitive in expert.split("*") for expert in self.experts)


@dataclass(frozen=True)
class GatedSpec:
    shape: Shape
    spacing: float
    """Of the knots."""
    encoder_step: float


@dataclass(frozen=True)
class BlockSpec:
    channels: tuple[int, ...]
    impulses: tuple[int, ...]
    clock: Clock
    linear: Shape
    gated: GatedSpec | None = None
    templates: tuple[int, int] = (0, 0)
    """How many, and at how many times."""


@dataclass(frozen=True)
class StateSpaceSpec:
    blocks: tuple[BlockSpec, ...]
