"""How wrong the network tends to be, learned from its residuals on held-out windows."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Bool, Float

DOF = 5.0
"""Residuals have heavy tails: now and then a few readings are mistaken for another trajectory."""
COVERAGE = 0.9
CLUES = 3
FLOOR = 1e-8
FEWEST_RESIDUALS = 5


def clues(
    times: Float[np.ndarray, " time"], shown: Bool[np.ndarray, "time channel"], at: Float[np.ndarray, " query"]
) -> Float[np.ndarray, "query channel clue"]:
    """What the error depends on: the rows shown, the channel's own readings, and the distance to the nearest row.

    Times are fractions of a window. Counts enter as reciprocals, since the error levels off however many there are.
    """
    seen = np.concatenate([[-np.inf], times[shown.any(axis=1)], [np.inf]])
    after = np.searchsorted(seen, at)
    distance = np.minimum(np.minimum(at - seen[after - 1], seen[after] - at), 1.0)
    parts = 1 / (1 + shown.any(axis=1).sum()), 1 / (1 + shown.sum(axis=0)), distance[:, None]
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


class Spread(eqx.Module):
    """Student's t residuals, whose log squared scale is linear in the clues."""

    slopes: Float[Array, "channel clue"]
    """The same for every channel that had residuals, and zero for the rest."""
    log_variance: Float[Array, " channel"]
    noise: Float[Array, " channel"]
    """The part of the squared scale that neighbouring readings do not share."""

    @classmethod
    def uninformed(cls, channels: int) -> "Spread":
        return cls(*(jnp.asarray(np.zeros(size, np.float32)) for size in ((channels, CLUES), channels, channels)))

    @classmethod
    def fit(cls, errors: Float[np.ndarray, "row channel"], clues: Float[np.ndarray, "row channel clue"]) -> "Spread":
        """From residuals in time order, NaN where there is none. Each channel is scaled to cover 90% of its own."""
        known = ~np.isnan(errors)
        channels = np.flatnonzero(known.sum(axis=0) >= FEWEST_RESIDUALS)
        if len(channels) == 0:
            return cls.uninformed(errors.shape[1])
        own = {channel: (errors[known[:, channel], channel], clues[known[:, channel], channel]) for channel in channels}
        logs = np.concatenate([_centred(np.log(error**2 + FLOOR)) for error, _ in own.values()])
        design = np.concatenate([_centred(clue) for _, clue in own.values()])
        slopes = np.zeros((errors.shape[1], CLUES))
        slopes[channels] = np.linalg.solve(design.T @ design + np.eye(CLUES), design.T @ logs)
        log_variance, noise = np.zeros((2, errors.shape[1]))
        limit = scipy.stats.t.ppf((1 + COVERAGE) / 2, DOF)
        for channel, (error, clue) in own.items():
            reach = np.quantile((error**2 + FLOOR) / np.exp(clue @ slopes[channel]), COVERAGE)
            log_variance[channel] = np.log(reach / limit**2)
            noise[channel] = np.median(np.diff(error) ** 2) / 2 / scipy.stats.t.ppf(0.75, DOF) ** 2
        return cls(*(jnp.asarray(part.astype(np.float32)) for part in (slopes, log_variance, noise)))

    def __call__(self, clues: Float[np.ndarray, "query channel clue"]) -> Float[np.ndarray, "query channel"]:
        """The squared scale of a new reading's residual."""
        modelled = np.exp(np.vecdot(clues, np.asarray(self.slopes)) + np.asarray(self.log_variance))
        return np.maximum(modelled, np.asarray(self.noise))


def _centred(array: np.ndarray) -> np.ndarray:
    return array - array.mean(axis=0)
