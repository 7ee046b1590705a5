"""Which column of a table plays which part."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from lmos.data.files.names import folded, names_label, words
from lmos.data.frames import Label, find, listed, require
from lmos.errors import InputError

_SERIES_NAMES = (["culture"], ["episode"], ["run"], ["trial"], ["trajectory"])


def looks_like_ids(column: pd.Series) -> bool:
    """Whether a column is named as labels are, and has no fractions: `Id` is also a current."""
    named = names_label(column.name) or words(column.name) in _SERIES_NAMES
    return named and not (column.dtype.kind == "f" and (column % 1).any())


@dataclass(frozen=True)
class Roles:
    time: Label
    series: Label | None
    channels: tuple[Label, ...]
    inputs: tuple[Label, ...] = ()
    """All of them, the impulses too."""
    impulses: tuple[int, ...] = ()
    """Positions in `inputs`."""
    origin: Label | None = None
    quality: tuple[Label | None, ...] = ()
    """The column of flags for each channel, if there are any."""
    ignored: tuple[Label, ...] = ()

    def __post_init__(self) -> None:
        if repeated := [label for label, count in Counter(self.used).items() if count > 1]:
            raise InputError(f"Column {listed(repeated)} is given more than one role. Give each column one.")

    @property
    def used(self) -> list[Label]:
        labels = (self.time, self.series, *self.channels, *self.inputs, self.origin, *dict.fromkeys(self.quality))
        return [label for label in labels if label is not None]

    def describe(self) -> dict[str, str]:
        parts: dict[str, Sequence[Label | None]] = {
            "time": [self.time],
            "series": [self.series],
            "channels": self.channels,
            "inputs": [label for at, label in enumerate(self.inputs) if at not in self.impulses],
            "impulses": [self.inputs[at] for at in self.impulses],
            "origin": [self.origin],
            "quality": list(dict.fromkeys(self.quality)),
            "ignored": self.ignored,
        }
        present = {role: [label for label in labels if label is not None] for role, labels in parts.items()}
        return {role: listed(labels, most=40) for role, labels in present.items() if labels}

    def locate(self, table: pd.DataFrame, *, replicates: bool) -> "Roles":
        """These roles in a table other than the one they were chosen for, spelled as it spells them.

        A lone series needs no id, and a simulation needs no channels. But a column that is absent while an unknown one
        is present has more likely been renamed, and going on would leave its values unread. Likewise, repeated times
        point to a lost id, unless `replicates` are to be expected.
        """
        labels = list(table.columns)
        known = {folded(label) for label in (*self.used, *self.ignored)}
        strangers = [label for label in labels if folded(label) not in known]
        time = require(self.time, labels, "the time")

        if self.series is None:
            ids = (label for label in strangers if looks_like_ids(table[label]) and table[label].duplicated().any())
            series = next(ids, None)
        elif strangers or (not replicates and table[time].dropna().duplicated().any()):
            series = require(self.series, labels, "the series")
        else:
            series = find(self.series, labels)

        simulation = self.inputs and not strangers and all(find(name, labels) is None for name in self.channels)
        role = "a channel of the model (add it empty if it was not measured)"
        return replace(
            self,
            time=time,
            series=series,
            channels=self.channels if simulation else tuple(require(name, labels, role) for name in self.channels),
            inputs=tuple(require(name, labels, "an input of the model") for name in self.inputs),
            origin=None if self.origin is None else require(self.origin, labels, "the origin"),
            quality=tuple(None if name is None else require(name, labels, "quality flags") for name in self.quality),
        )
