"""What the two ways of measuring modes have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Complex, Float

from lmos.evaluation.trials import measured_times
from lmos.series import Series

MOST_MODES = 6
FALSE_ALARM = 1e-3
"""The chance that noise passes for a mode anywhere in one search."""
CELLS = 8192
"""The longest transform, in steps of the sampling."""


@dataclass(frozen=True)
class Mode:
    """A part of the signal that goes as Re(shape * exp(rate * t)). A plain decay has a real rate."""

    rate: complex
    error: complex
    """The standard errors of the rate's two parts."""
    share: float
    """Of the variance within series, in standard units."""
    shape: Complex[np.ndarray, " channel"]
    """Each channel's amplitude, and its phase against the strongest channel."""


@dataclass(frozen=True)
class Sampling:
    step: float
    """Frequencies are sought up to half its inverse."""
    even: bool
    """Whether all times lie on a lattice of that step, so that a faster wave would pass for a slower one."""
    span: float

    @classmethod
    def of(cls, series: Sequence[Series]) -> "Sampling":
        times = [measured_times(each) for each in series]
        gaps = np.concatenate([np.diff(own) for own in times])
        span = max(float(np.ptp(own)) for own in times)
        finest = float(np.quantile(gaps, 0.02))
        for parts in (1, 2, 3):
            steps = gaps / finest * parts
            short = steps < 10.5
            if np.mean(np.abs(steps - np.round(steps))[short] < 0.15) > 0.95 and short.mean() > 0.3:
                return cls(float(gaps[short].sum() / np.round(steps[short]).sum()), True, span)
        return cls(float(np.median(gaps)) / 4, False, span)


def phased(amplitude: Float[np.ndarray, " channel"], cross: Complex[np.ndarray, "channel channel"]) -> np.ndarray:
    """A mode's shape, from the channels' mean products with each other's conjugates."""
    return amplitude * np.exp(1j * np.angle(cross[:, np.nan_to_num(amplitude).argmax()]))
