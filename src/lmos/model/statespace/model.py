"""The default preset's model: one block for each group of related channels."""

from collections.abc import Sequence

import equinox as eqx
import numpy as np
from jaxtyping import PRNGKeyArray

from lmos import progress
from lmos.model.base import AbstractModel
from lmos.model.statespace.block import Block
from lmos.model.statespace.spec import StateSpaceSpec
from lmos.series import Prediction, Query, Series


class StateSpaceModel(AbstractModel):
    """A step costs the square of a block's size, so blocks keep the cost linear in the channels."""

    blocks: tuple[Block, ...]
    spec: StateSpaceSpec = eqx.field(static=True)

    def __init__(self, spec: StateSpaceSpec, *, key: PRNGKeyArray | None = None, blocks: Sequence[Block] = ()) -> None:
        """Without `blocks` all weights are zero. Nothing is drawn from `key`."""
        self.blocks = tuple(blocks or map(Block.blank, spec.blocks))
        self.spec = spec

    def predict(self, series: Sequence[Series], queries: Sequence[Query]) -> list[Prediction]:
        parts = []
        for number, block in enumerate(self.blocks):
            with progress.part(number / len(self.blocks), (number + 1) / len(self.blocks)):
                parts.append(block.predict([each.channels(block.spec.channels) for each in series], queries))
        if len(parts) == 1:
            return parts[0]
        order = np.argsort(np.concatenate([block.channels for block in self.spec.blocks]))

        def joined(pieces: Sequence[Prediction], name: str) -> np.ndarray:
            return np.hstack([getattr(piece, name) for piece in pieces])[:, order]

        return [
            Prediction(joined(pieces, "mean"), joined(pieces, "variance"), joined(pieces, "noise"))
            for pieces in zip(*parts, strict=True)
        ]
