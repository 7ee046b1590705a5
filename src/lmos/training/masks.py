"""Hiding readings from the encoder, so that one fit learns to fill and to forecast at any sparsity (Appendix B.1)."""

import numpy as np
from jaxtyping import Bool

from lmos.model.encoders import Readings

FEWEST = 6
"""The sparsest mask keeps about this many rows."""
FORECAST_SHARE = 0.5
PER_CHANNEL_SHARE = 0.2
BLIND_SHARE = 0.01


def hide(
    readings: Readings, density: float | np.ndarray, rng: np.random.Generator
) -> Bool[np.ndarray, "series time channel"]:
    """A random part of each stacked window's mask. A `density` of 1 keeps all the rows, and 0 only a few.

    Some masks also lose everything after a cut-off, some are thinned channel by channel, and a few are empty.
    """
    mask, times = np.asarray(readings.mask), np.asarray(readings.times)[..., None]
    measured = mask.any(axis=2, keepdims=True)
    cut, forecast, per_channel, blind = rng.random((4, len(mask), 1, 1))
    sparsest = FEWEST / np.maximum(measured.sum(axis=1, keepdims=True), 2 * FEWEST)
    luck = rng.random(mask.shape)
    luck = np.where(per_channel < PER_CHANNEL_SHARE, luck, luck[..., :1])
    last = np.max(times * measured, axis=1, keepdims=True)
    cut_off = np.where(forecast < FORECAST_SHARE, (0.3 + 0.5 * cut) * last, last)
    return (
        mask & (luck < sparsest ** (1 - np.reshape(density, (-1, 1, 1)))) & (times <= cut_off) & (blind >= BLIND_SHARE)
    )
