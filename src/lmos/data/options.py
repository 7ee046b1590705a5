"""What a user may say about a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lmos.data.frames import Label

Names = Label | Sequence[Label] | None


@dataclass(frozen=True)
class TableOptions:
    """The settings of `LatentMoS` that concern the table, as given. Whatever is None is inferred or absent."""

    time: Label | None = None
    series: Label | bool | None = None
    """False says that all rows are one series."""
    channels: Names = None
    inputs: Names = None
    impulses: Names = None
    origin: Label | None = None
    time_unit: str | None = None
    missing: float | Sequence[float] | Mapping[Label, float | Sequence[float]] | None = None
    quality: Label | Mapping[Label, Label] | None = None
    good: Any = None
    angles: Names | Mapping[Label, float | None] = None
    positive: Names = None


def several(items: Any) -> list[Any]:
    """A setting that takes nothing, one item or many, as a list of plain Python values."""
    if items is None:
        return []
    items = [items] if isinstance(items, str) or not np.iterable(items) else items
    return [item.item() if isinstance(item, np.generic) else item for item in items]
