"""How well a system of trees fits, and the tuning of their constants."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lmos.baselines.symbolic.evidence import Evidence
from lmos.baselines.symbolic.expressions import Tree, differentiate, shifted

PARSIMONY = 0.0016
"""What a node must take off the log of the loss."""
EXACT = 1e-6
"""A loss under this is not worth another node."""
TUNING_STEPS = 3

by_cost = attrgetter("cost")


class Individual(NamedTuple):
    trees: tuple[Tree, ...]
    outputs: Float[np.ndarray, "2 sample state"]
    """At the evidence's points."""
    cost: float


@dataclass(frozen=True)
class Fitness:
    """The loss is the mean of |h(x) - dx/dt|^2 + weight |defect|^2. The defect couples the components."""

    evidence: Evidence
    weight: float

    def assess(self, trees: Sequence[Tree]) -> Individual:
        outputs = np.stack([differentiate(tree, self._variables)[0] for tree in trees], axis=-1)
        return self._individual(trees, outputs)[0]

    def graft(self, parent: Individual, component: int, tree: Tree) -> Individual:
        """Put a tree in place of one component, and tune its constants by Gauss-Newton steps while they help."""
        best = parent._replace(cost=math.inf)
        for _ in range(1 + TUNING_STEPS):
            trees, outputs, rows = list(parent.trees), parent.outputs.copy(), differentiate(tree, self._variables)
            trees[component], outputs[..., component] = tree, rows[0]
            child, errors, defect = self._individual(trees, outputs)
            if len(rows) == 1 or child.cost >= best.cost - PARSIMONY / 10:
                return min(best, child, key=by_cost)
            best, tree = child, shifted(tree, self._step(component, rows[1:], errors[:, component], defect))
        return best

    def _individual(self, trees: Sequence[Tree], outputs: np.ndarray) -> tuple[Individual, np.ndarray, np.ndarray]:
        errors, defect = outputs[0] - self.evidence.rates, self.evidence.defect(outputs).ravel()
        loss = (np.vdot(errors, errors) + self.weight * defect @ defect) / len(errors)
        cost = math.log(loss + EXACT) + PARSIMONY * sum(map(len, trees)) if math.isfinite(loss) else math.inf
        return Individual(tuple(trees), outputs, cost), errors, defect

    def _step(self, component: int, slopes: np.ndarray, errors: np.ndarray, defect: np.ndarray) -> np.ndarray:
        of_errors, of_defect = slopes[:, 0], self.evidence.term_defects(component, slopes)
        curvature = of_errors @ of_errors.T + self.weight * (of_defect @ of_defect.T)
        gradient = of_errors @ errors + self.weight * (of_defect @ defect)
        # Trees often hold redundant constants, so the curvature is singular without damping.
        step = -np.linalg.solve(curvature + np.diag(1e-6 * curvature.diagonal() + 1e-9), gradient)
        return np.where(np.isfinite(step), step, 0)

    @cached_property
    def _variables(self) -> Float[np.ndarray, "variable 2 sample"]:
        return np.moveaxis(self.evidence.points, -1, 0).copy()
