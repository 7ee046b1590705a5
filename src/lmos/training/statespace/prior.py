"""A Gaussian prior over a system's weights, in coordinates where it is standard."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from lmos.model.statespace.system import System


class Weight(NamedTuple):
    """The prior of one array of a system. Each part is broadcast to the array's shape."""

    centre: Any = 0.0
    width: Any = 0.0
    """At 0 the weight is fixed."""
    group: Any = ""
    """Weights with the same name here have their widths scaled together, by the evidence."""
    start: Any = None
    """Where training starts, if not at the centre."""
    widest: float = 3.0
    """The most that the evidence may scale the width by."""


@dataclass(frozen=True)
class Prior:
    template: System
    centre: Float[np.ndarray, " weight"]
    free: Int[np.ndarray, " free"]
    width: Float[np.ndarray, " free"]
    groups: Int[np.ndarray, " free"]
    """0 for a weight in no group."""
    start: Float[np.ndarray, " free"]
    least_precision: Float[np.ndarray, " free"]

    @staticmethod
    def of(template: System, weights: Mapping[str, Weight]) -> "Prior":
        """From weights named by their path in the system. The others are fixed at zero."""
        rows = []
        for name, leaf in _named(template):
            weight = weights.get(name, Weight())
            weight = weight._replace(start=weight.centre) if weight.start is None else weight
            rows.append([np.broadcast_to(part, leaf.shape).ravel() for part in weight])
        centre, width, names, start, widest = map(np.concatenate, zip(*rows, strict=True))
        free = np.flatnonzero(width)
        groups = np.unique(np.append(names[free], ""), return_inverse=True)[1][:-1]
        return Prior(
            template, centre, free, width[free], groups, (start - centre)[free] / width[free], widest[free] ** -2.0
        )

    @staticmethod
    def resuming(system: System, weights: Mapping[str, Weight]) -> "Prior":
        """From a system's present weights. Those in a group are still drawn to their centre, and the others stay."""
        resumed = {}
        for name, leaf in _named(system):
            weight = weights.get(name, Weight())
            drawn = (np.asarray(weight.group) != "") & (np.asarray(weight.width) != 0)
            resumed[name] = weight._replace(centre=np.where(drawn, weight.centre, leaf), start=leaf)
        return Prior.of(system, resumed)

    def system(self, coordinates: Float[np.ndarray, " free"]) -> System:
        flat = self.centre.copy()
        flat[self.free] += self.width * coordinates
        leaves, tree = jax.tree.flatten(self.template)
        parts = np.split(flat, np.cumsum([leaf.size for leaf in leaves])[:-1])
        return jax.tree.unflatten(tree, [part.reshape(leaf.shape) for part, leaf in zip(parts, leaves, strict=True)])


def _named(system: System) -> list[tuple[str, np.ndarray]]:
    leaves = jax.tree.leaves_with_path(system)
    return [(jax.tree_util.keystr(path, simple=True, separator="."), leaf) for path, leaf in leaves]
