"""What the rest of lmos asks of a fitted model."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import equinox as eqx

from lmos.series import Prediction, Query, Series


class AbstractModel(eqx.Module):
    """A model that answers queries about series, and that can be rebuilt from a spec and named arrays.

    `spec` is a frozen dataclass of plain values (numbers, strings, tuples, other such dataclasses) that fixes every
    array's shape. A subclass is constructed as `Model(spec, key=key)`. All its leaves are arrays.
    """

    spec: eqx.AbstractVar[Any]

    @abstractmethod
    def predict(self, series: Sequence[Series], queries: Sequence[Query]) -> list[Prediction]:
        """Answer each query from all the rows of its own series, and from nothing else."""
