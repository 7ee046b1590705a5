"""What the flow misses but series on a shared clock have in common: the training series' own covariance.

A series is taken to be the system's process plus a combination of templates, the training series' departures from
their mean. The combination has a Gaussian prior about each template in turn, so a series borrows most from those that
it resembles. The filter is linear in the readings, so one more column for each template gives all that this needs.
"""

from dataclasses import replace
from typing import NamedTuple

import equinox as eqx
import numpy as np
import scipy
from jaxtyping import Float

from lmos.model.statespace.clock import Clock

SCALE_READINGS = 6.0
"""A series' own innovations set its scale, starting from the usual one as if that were this many readings."""
WORST_MISFIT = 25.0
"""Squared. One surprise moves that scale only so far."""


def own_scale(misfits: Float[np.ndarray, " reading"]) -> float:
    """The factor on a series' variances: some series are calm and some are rough."""
    return (SCALE_READINGS + np.minimum(misfits**2, WORST_MISFIT).sum()) / (SCALE_READINGS + len(misfits))


class Blend(NamedTuple):
    """The posterior of the templates' coefficients, and the series' own scale of variance."""

    mean: Float[np.ndarray, " template"]
    factor: Float[np.ndarray, "template rank"]
    """Its product with its transpose is the coefficients' covariance."""
    scale: float


class Overlap(NamedTuple):
    """A series' whitened readings against the templates', in the eigenbasis of the templates' Gram matrix."""

    readings: int
    energy: float
    spectrum: Float[np.ndarray, " template"]
    basis: Float[np.ndarray, "template template"]
    projection: Float[np.ndarray, " template"]

    @staticmethod
    def of(misfits: Float[np.ndarray, "reading column"]) -> "Overlap":
        own, templates = misfits[:, 0], misfits[:, :1] - misfits[:, 1:]
        spectrum, basis = np.linalg.eigh(templates.T @ templates)
        return Overlap(len(own), float(own @ own), np.maximum(spectrum, 0), basis, own @ templates @ basis)

    def blend(self, weight: float, affinity: float) -> Blend:
        """`weight` is that of the templates' covariance beside the system's. Each prior is centred on `affinity` times
        its template."""
        count, usual = len(self.spectrum), SCALE_READINGS / np.sqrt(1 + weight)
        variance = weight / max(count, 1)
        kept = 1 / (1 + variance * self.spectrum)
        distance = max(self.energy - variance * kept @ self.projection**2, 0)
        mean, factor = self.basis @ (variance * kept * self.projection), self.basis * np.sqrt(variance * kept)
        if not affinity:
            scale = (usual + distance) / (SCALE_READINGS + self.readings)
            return Blend(mean, factor * np.sqrt(scale), scale)
        toward, apart = self.basis @ (kept * self.projection), self.basis**2 @ (kept * self.spectrum)
        distances = np.maximum(distance - 2 * affinity * toward + affinity**2 * apart, 0)
        # The square root of Student's density: with few templates, none is as close as the density takes it to be.
        shares = scipy.special.softmax(-(SCALE_READINGS + self.readings) / 4 * np.log(usual + distances))
        scale = (usual + shares @ distances) / (SCALE_READINGS + self.readings)
        centres = affinity * (self.basis * kept) @ self.basis.T
        centre = centres @ shares
        spread = (centres - centre[:, None]) * np.sqrt(shares)
        return Blend(mean + centre, np.hstack([factor * np.sqrt(scale), spread]), scale)


class Templates(eqx.Module):
    curves: Float[np.ndarray, "time channel template"]
    """On an even grid over the clock's span."""
    variance: Float[np.ndarray, " channel"]
    """Of a template about the series that it stands for."""
    weight: Float[np.ndarray, ""]
    affinity: Float[np.ndarray, ""]

    @staticmethod
    def blank(channels: int, count: int = 0, times: int = 0) -> "Templates":
        return Templates(np.zeros((times, channels, count)), np.zeros(channels), np.zeros(()), np.zeros(()))

    def blended(self, coefficients: Float[np.ndarray, " template"]) -> "Templates":
        """Their combination, as the only template."""
        return replace(self, curves=self.curves @ coefficients[:, None])

    def at(
        self, clock: Clock, times: Float[np.ndarray, "*time"], channel: np.ndarray
    ) -> Float[np.ndarray, "*time template"]:
        """Outside the span nothing is known of them, and they fade."""
        assert clock.start is not None
        position = (times - clock.start) / clock.span
        inside = np.clip(position, 0, 1)
        place = inside * (len(self.curves) - 1)
        low = np.minimum(place.astype(int), len(self.curves) - 2)
        fade = np.exp(-10 * np.abs(position - inside))[..., None]
        upper = (place - low)[..., None]
        return fade * (1 - upper) * self.curves[low, channel] + fade * upper * self.curves[low + 1, channel]
