"""A Gaussian process as a world model: from the recent readings and actions to the change in the readings."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from lmos.control.episodes import Action, Episode, Readings, States
from lmos.control.power_grid import CHANNELS, LOAD_STEP

POINTS = 500
"""The most transitions that are kept, drawn at random."""
LAGS = 3
"""Two readings reveal the load. With five, the kernel has more lengths than 500 points can settle."""

Points = Float[np.ndarray, "point feature"]


class GaussianProcess:
    """An RBF kernel with a length for each feature and a variance for each target, fitted by marginal likelihood."""

    def __init__(self, features: Points, targets: Float[np.ndarray, "point target"]) -> None:
        standard = (features - features.mean(0)) / features.std(0)
        count = features.shape[1]
        start, bounds = [*[np.log(30)] * count, -10], [*[(0, 9)] * count, (-16, 0)]
        logs = minimize(_loss, start, (standard, targets), jac=True, bounds=bounds, options={"maxiter": 30}).x
        self.lengths, self.noise = features.std(0) * np.exp(logs[:-1]), np.exp(logs[-1])
        self.points = features / self.lengths
        self.whitener = _whitener(_kernel(self.points, self.points), self.noise)
        self.whitened = self.whitener @ targets

    def predict(self, features: Points) -> tuple[np.ndarray, np.ndarray]:
        """The targets' means and standard deviations."""
        cross = _kernel(features / self.lengths, self.points) @ self.whitener.T
        share = np.maximum(1 - (cross**2).sum(1, keepdims=True), 0) + self.noise
        return cross @ self.whitened, np.sqrt(share * (self.whitened**2).mean(0))


class GaussianModel:
    """A state is the latest readings, each with the action before it, newest first."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def fit(self, episodes: Sequence[Episode]) -> None:
        """Leaves out the load's arrival, which no history foretells."""
        features = np.hstack([self.states(episodes), np.concatenate([episode.actions for episode in episodes])])
        changes = np.concatenate([np.diff(episode.readings, axis=0) for episode in episodes])
        steps = np.concatenate([np.arange(len(episode.actions)) for episode in episodes])
        kept = self.rng.permutation(np.flatnonzero(steps != LOAD_STEP))[:POINTS]
        self.process = GaussianProcess(features[kept], changes[kept])

    def states(self, episodes: Sequence[Episode]) -> States:
        return np.concatenate([_histories(episode) for episode in episodes])

    def step(self, states: States, actions: Action, rng: np.random.Generator | None) -> tuple[States, Readings]:
        change, spread = self.process.predict(np.hstack([states, actions]))
        readings = states[:, : len(CHANNELS)] + (change if rng is None else rng.normal(change, spread))
        return np.hstack([readings, actions, states])[:, : states.shape[1]], readings


def _histories(episode: Episode) -> States:
    """Before an episode the plant is at rest."""
    frames = np.hstack([episode.readings, np.pad(episode.actions, [(1, 0), (0, 0)])])[:-1]
    return np.hstack([np.pad(frames, [(lag, 0), (0, 0)])[: len(frames)] for lag in range(LAGS)])


def _kernel(left: Points, right: Points) -> np.ndarray:
    return np.exp(-cdist(left, right, "sqeuclidean") / 2)


def _whitener(kernel: np.ndarray, noise: float) -> np.ndarray:
    """The inverse of the covariance's Cholesky factor."""
    identity = np.eye(len(kernel))
    return solve_triangular(cholesky(kernel + noise * identity, lower=True), identity, lower=True)


def _loss(logs: np.ndarray, features: Points, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """Minus the log likelihood of a reading at the best variances, and its gradient in the log lengths and noise.

    The gradient is Equation 5.9 of Rasmussen and Williams, Gaussian Processes for Machine Learning.
    """
    points, noise = features / np.exp(logs[:-1]), np.exp(logs[-1])
    kernel = _kernel(points, points)
    whitener = _whitener(kernel, noise)
    variances = ((whitener @ targets) ** 2).mean(0)
    precision = whitener.T @ whitener
    weights = precision @ targets / np.sqrt(variances)
    slope = (precision - weights @ weights.T / len(variances)) / (2 * len(points))
    weighted = slope * kernel
    by_length = 2 * (weighted.sum(1) @ points**2 - (points * (weighted @ points)).sum(0))
    loss = np.log(variances).mean() / 2 - np.log(whitener.diagonal()).mean()
    return loss, np.append(by_length, noise * slope.trace())
