"""A column's values in the standard units that models work in, and a model's answers back in the column's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np
import scipy
from jaxtyping import Float

from lmos.data.codes import bulk

_FEW = 0.05
"""Strays are left out of a column's scale while they are at most this share of its readings."""


@dataclass(frozen=True)
class Standard:
    """A shift and a scale."""

    centre: float
    scale: float

    @classmethod
    def learn(cls, values: Float[np.ndarray, " reading"], *, flat_scale: float = 1.0) -> "Standard":
        """The mean and deviation without the strays. A constant gets `flat_scale` times its own size."""
        low, high = bulk(np.unique(values))
        usual = values[(low <= values) & (values <= high)]
        if len(values) - len(usual) > max(1, _FEW * len(values)):
            usual = values
        size = float(np.abs(usual).max()) or 1.0  # Squares of the values themselves could overflow.
        centre, deviation = size * float((usual / size).mean()), size * float((usual / size).std())
        if deviation <= 1e-13 * abs(centre):
            deviation = (abs(centre) or 1.0) * (flat_scale if len(values) > 2 else 1.0)
        return cls(centre, deviation)

    @classmethod
    def of_impulses(cls, values: Float[np.ndarray, " reading"]) -> "Standard":
        sizes = np.abs(values[values != 0])
        return cls(0.0, float(sizes.mean()) if len(sizes) else 1.0)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.scale

    def decode(self, values: np.ndarray) -> np.ndarray:
        return values * self.scale + self.centre


def _standard(values: np.ndarray) -> Standard:
    # A channel that never moved should be predicted not to: on a small scale the model's doubt is small too.
    return Standard.learn(values, flat_scale=1e-3)


@dataclass(frozen=True)
class Linear:
    """An ordinary channel."""

    standard: Standard
    kind: Literal["linear"] = "linear"
    width = 1

    @classmethod
    def learn(cls, values: Float[np.ndarray, " reading"]) -> "Linear":
        return cls(_standard(values))

    def encode(self, values: Float[np.ndarray, " row"]) -> list[np.ndarray]:
        return [self.standard.encode(values)]

    def decode(
        self, mean: np.ndarray, deviation: np.ndarray, quantile: float | np.ndarray
    ) -> Float[np.ndarray, " row"]:
        """The value `quantile` deviations above the mean. Both arrays are shaped (row, width)."""
        return self.standard.decode(mean[:, 0] + quantile * deviation[:, 0])

    def slopes(self, mean: Float[np.ndarray, " width"]) -> list[float]:
        return [self.standard.scale]


@dataclass(frozen=True)
class Positive:
    """A channel that stays above zero: the softplus of what is modelled.

    That is a logarithm below `knee` and the identity above it, so most readings keep their linear dynamics.
    """

    standard: Standard
    knee: float
    kind: Literal["positive"] = "positive"
    width = 1

    @classmethod
    def learn(cls, values: Float[np.ndarray, " reading"]) -> "Positive":
        above = values[values > 0]
        knee = min(float(np.quantile(above, 0.1)) if len(above) else 1.0, 0.03 * _standard(values).scale)
        return cls(_standard(cls._unbend(values, knee)), knee)

    @staticmethod
    def _unbend(values: np.ndarray, knee: float) -> np.ndarray:
        ratio = np.maximum(values / knee, 0.01)  # Zero has no logarithm.
        return knee * (ratio + np.log(-np.expm1(-ratio)))

    def encode(self, values: Float[np.ndarray, " row"]) -> list[np.ndarray]:
        return [self.standard.encode(self._unbend(values, self.knee))]

    def decode(
        self, mean: np.ndarray, deviation: np.ndarray, quantile: float | np.ndarray
    ) -> Float[np.ndarray, " row"]:
        unbent = self.standard.decode(mean[:, 0] + quantile * deviation[:, 0])
        return self.knee * np.logaddexp(0, np.maximum(unbent / self.knee, -60))

    def slopes(self, mean: Float[np.ndarray, " width"]) -> list[float]:
        return [self.standard.scale * scipy.special.expit(self.standard.decode(mean[0]) / self.knee)]


@dataclass(frozen=True)
class Angle:
    """A channel that wraps, modelled as its cosine and sine: sparse readings cannot be unwrapped."""

    period: float
    start: float
    """Results lie in the turn that starts here, as the readings did."""
    heading: float
    """The mean direction. Measured from it, an angle that only sways is all in the sine."""
    cosine: Standard
    sine: Standard
    kind: Literal["angle"] = "angle"
    width = 2

    @classmethod
    def learn(cls, values: Float[np.ndarray, " reading"], period: float | None) -> "Angle":
        """Without a period, the angle is in degrees if any reading is too large for radians."""
        if period is None:
            period = 360.0 if np.abs(values).max() > 6.3 else 2 * np.pi
        heading = float(np.angle(np.exp(2j * np.pi * values / period).sum())) * period / (2 * np.pi)
        radians = 2 * np.pi * (values - heading) / period
        start = -period / 2 if values.min() < 0 else 0.0
        return cls(period, start, heading, _standard(np.cos(radians)), _standard(np.sin(radians)))

    def encode(self, values: Float[np.ndarray, " row"]) -> list[np.ndarray]:
        radians = 2 * np.pi * (values - self.heading) / self.period
        return [self.cosine.encode(np.cos(radians)), self.sine.encode(np.sin(radians))]

    def decode(
        self, mean: np.ndarray, deviation: np.ndarray, quantile: float | np.ndarray
    ) -> Float[np.ndarray, " row"]:
        """Bands are not wrapped, so that they enclose the prediction. They span a full turn at most."""
        cosine, sine = self.cosine.decode(mean[:, 0]), self.sine.decode(mean[:, 1])
        direction = np.arctan2(sine, cosine)
        across = np.hypot(
            np.sin(direction) * deviation[:, 0] * self.cosine.scale,
            np.cos(direction) * deviation[:, 1] * self.sine.scale,
        )
        spread = np.clip(quantile * across / np.maximum(np.hypot(cosine, sine), 1e-12), -np.pi, np.pi)
        per_radian = self.period / (2 * np.pi)
        return (direction * per_radian + self.heading - self.start) % self.period + self.start + spread * per_radian

    def slopes(self, mean: Float[np.ndarray, " width"]) -> list[float]:
        cosine, sine = self.cosine.decode(mean[0]), self.sine.decode(mean[1])
        per_square = self.period / (2 * np.pi) / max(cosine**2 + sine**2, 1e-24)
        return [-sine * self.cosine.scale * per_square, cosine * self.sine.scale * per_square]


Scaling = Linear | Positive | Angle
"""How one channel maps to `width` of a model's channels."""


def places(scalings: Sequence[Scaling]) -> list[slice]:
    """Where each channel lies among a model's."""
    return [slice(*ends) for ends in pairwise(accumulate((each.width for each in scalings), initial=0))]


def in_own_units(
    scalings: Sequence[Scaling], values: Float[np.ndarray, "*row width"]
) -> Float[np.ndarray, "*row channel"]:
    flat = values.reshape(-1, values.shape[-1])
    parts = zip(scalings, (flat[:, own] for own in places(scalings)), strict=True)
    return np.stack([each.decode(part, 0 * part, 0.0) for each, part in parts], -1).reshape(*values.shape[:-1], -1)


def extents(scalings: Sequence[Scaling], reach: float) -> Float[np.ndarray, "2 channel"]:
    """The lowest and highest values in own units, of standard ones up to `reach`."""
    ends = in_own_units(scalings, np.tile([[-reach], [reach]], places(scalings)[-1].stop))
    for at, each in enumerate(scalings):
        if isinstance(each, Angle):
            ends[:, at] = each.start, each.start + each.period
    return ends


def slopes(scalings: Sequence[Scaling], values: Float[np.ndarray, " width"]) -> Float[np.ndarray, "channel width"]:
    """The derivative of `in_own_units`."""
    return scipy.linalg.block_diag(
        *(each.slopes(values[own]) for each, own in zip(scalings, places(scalings), strict=True))
    )
