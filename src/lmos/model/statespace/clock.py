"""The functions of the clock that mean curves and spreads are made of."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float


@dataclass(frozen=True)
class Clock:
    """Waves cos(frequency * (clock - start) - phase), the ones that matter most first."""

    frequencies: tuple[float, ...] = ()
    phases: tuple[float, ...] = ()
    start: float | None = None
    """Where series that share a clock begin, and their prior stands. None on a calendar, or with no clock."""
    span: float = 0.0
    """Outside it, a shared clock's waves hold their end values."""

    def waves(self, clock: Float[np.ndarray, "*time"]) -> Float[np.ndarray, "*time wave"]:
        if not self.frequencies:
            return np.zeros((*clock.shape, 0))
        position = clock if self.start is None else np.clip(clock - self.start, 0, self.span)
        # Cosines are slow, and times on a clock come round again.
        distinct, which = np.unique(position, return_inverse=True)
        return np.cos(distinct[:, None] * np.array(self.frequencies) - np.array(self.phases))[
            which.reshape(clock.shape)
        ]

    def first(self, count: int) -> "Clock":
        return replace(self, frequencies=self.frequencies[:count], phases=self.phases[:count])

    def lead(self, first: float) -> float:
        """How long before a series' first row, at clock time `first`, its prior stands."""
        return 0.0 if self.start is None or not 0 < first - self.start <= self.span else first - self.start

    def doubt(self, first: Float[np.ndarray, " series"]) -> Float[np.ndarray, " series"]:
        """1 for the routes that begin elsewhere than where a shared clock's series do, else 0."""
        return np.zeros(len(first)) if self.start is None else 1.0 * (np.abs(first - self.start) > 1e-6 * self.span)
