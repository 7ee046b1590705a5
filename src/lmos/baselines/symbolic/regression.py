"""Sparse regression of the rates on polynomials, with the equivariance penalty."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement, product

import numpy as np
from jaxtyping import Float, Int
from pysindy import STLSQ
from scipy.linalg import cholesky, solve_triangular

from lmos.baselines.symbolic.evidence import Evidence
from lmos.baselines.symbolic.states import Points, States

LEAST_RIDGE = 1e-8
MOST_UNKNOWNS = 800
"""A library with more is left out, unless it is linear. Ten channels get up to degree 2."""

Monomials = Int[np.ndarray, "term degree"]
"""Each term's factors, as places in (1, state..., time)."""


@dataclass(frozen=True)
class Polynomial:
    """h(x) = W Theta(x)."""

    monomials: Monomials
    coefficients: Float[np.ndarray, "state term"]

    def __call__(self, points: Points) -> States:
        return np.tensordot(_evaluate(self.monomials, points), self.coefficients, (0, 1))


def sweep(
    evidence: Evidence, degree: int, thresholds: Sequence[float], weights: Sequence[float]
) -> Iterator[Polynomial]:
    """The libraries change fastest, so that a short budget still sees them all."""
    size = evidence.rates.shape[1]
    libraries = (monomials(*shape) for shape in product((size, size + 1), range(1, degree + 1)))
    affordable = (terms for terms in libraries if terms.shape[1] == 1 or size * len(terms) <= MOST_UNKNOWNS)
    regressions = [Regression(evidence, terms) for terms in affordable]
    for threshold, weight, regression in product(thresholds, weights, regressions):
        yield regression.solve(threshold, weight)


def monomials(variables: int, degree: int) -> Monomials:
    return np.array(list(combinations_with_replacement(range(variables + 1), degree)))


class Regression:
    """The mean of |h(x) - dx/dt|^2 + weight |defect|^2 is quadratic in W, so its two matrices serve every setting.

    The penalty couples the components, so all of W is one vector of unknowns.
    """

    def __init__(self, evidence: Evidence, monomials: Monomials) -> None:
        terms, (count, size) = _evaluate(monomials, evidence.points), evidence.rates.shape
        defects = np.concatenate([evidence.term_defects(component, terms) for component in range(size)])
        self.monomials = monomials
        self.data = np.kron(np.eye(size), terms[:, 0] @ terms[:, 0].T / count)
        self.penalty = defects @ defects.T / count
        self.target = (terms[:, 0] @ evidence.rates / count).T.ravel()

    def solve(self, threshold: float, weight: float) -> Polynomial:
        """By sequentially thresholded least squares, on a square system with the same normal equations.

        The ridge grows with the threshold. Channels that move together would otherwise get huge coefficients of
        opposite signs, which no threshold removes.
        """
        ridge = max(threshold**2, LEAST_RIDGE) * np.eye(len(self.target))
        root = cholesky(self.data + weight * self.penalty + ridge)
        target = solve_triangular(root, self.target, trans="T")
        optimiser = STLSQ(threshold, alpha=0.0, initial_guess=solve_triangular(root, target)[None], unbias=False)
        with warnings.catch_warnings():
            # No terms at all, or a set that has not settled, is still a candidate for validation to judge.
            warnings.filterwarnings("ignore", "Sparsity parameter is too big|STLSQ did not converge")
            coefficients = optimiser.fit(root, target).coef_
        return Polynomial(self.monomials, np.reshape(coefficients, (-1, len(self.monomials))))


def _evaluate(monomials: Monomials, points: Points) -> Float[np.ndarray, "term ..."]:
    factors = np.concatenate([np.ones((1, *points.shape[:-1])), np.moveaxis(points, -1, 0)])
    return reduce(np.multiply, (factors[places] for places in monomials.T))
