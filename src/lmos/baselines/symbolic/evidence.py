"""What an equation dx/dt = h(x, t) is fitted to: rates at some points, and a symmetry's action on those points."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lmos.baselines.symbolic.states import Points, States

EPSILON = 0.01
"""How far the group element g = 1 + EPSILON v is from the identity."""
WEIGHTS = (1e-4, 0.01, 0.3)
"""The weights of the equivariance penalty that are tried."""

Field = Callable[[Points], States]
"""An equation's right-hand side, h."""


class Evidence(NamedTuple):
    points: Float[np.ndarray, "2 sample state+1"]
    """x, and g(x). The group leaves the time alone."""
    rates: Float[np.ndarray, "sample state"]
    jacobian: Float[np.ndarray, "sample state state"]
    """Of g, at x."""

    @classmethod
    def of(cls, points: Points, rates: States, field: States, jacobian: np.ndarray) -> "Evidence":
        """From the symmetry's vector field v and its Jacobian."""
        moved = points + EPSILON * np.pad(field, ((0, 0), (0, 1)))
        return cls(np.stack([points, moved]), rates, np.eye(rates.shape[1]) + EPSILON * jacobian)

    def first(self, count: int) -> "Evidence":
        return Evidence(self.points[:, :count], self.rates[:count], self.jacobian[:count])

    def defect(self, outputs: Float[np.ndarray, "2 sample state"]) -> Float[np.ndarray, "sample state"]:
        """(J_g h(x) - h(g x)) / EPSILON, from h at `points`. It is zero if h is equivariant."""
        return (np.einsum("nij,nj->ni", self.jacobian, outputs[0]) - outputs[1]) / EPSILON

    def term_defects(
        self, component: int, terms: Float[np.ndarray, "term 2 sample"]
    ) -> Float[np.ndarray, "term sample*state"]:
        """What each term would add to the defect, which is linear in h, if it were added to one component of h."""
        defects = terms[:, 0, :, None] * self.jacobian[:, :, component]
        defects[:, :, component] -= terms[:, 1]
        return defects.reshape(len(terms), -1) / EPSILON
