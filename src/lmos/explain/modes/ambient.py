"""Modes of a record that noise keeps exciting: resonances fitted to its periodogram by Whittle's likelihood.

The periodogram's expectation is taken under the record's own pattern of gaps, so neither the gaps nor the finite
length bias a peak's place or width.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float

from lmos.explain.modes.base import CELLS, FALSE_ALARM, MOST_MODES, Mode, phased
from lmos.series import Series

SEGMENT_CELLS = 2_000_000
LEAST_CELLS = 32
STEADY = 2
"""A wave is steady if it fades by fewer powers of e than this within a segment."""


class Periodogram:
    """Pooled over segments and channels. Time is counted in cells, and the readings of one cell are averaged."""

    def __init__(self, series: Sequence[Series], cell: float) -> None:
        self.cell, channels = cell, series[0].values.shape[1]
        longest = max(round(each.times[-1] / cell) for each in series) + 1
        self.size = size = scipy.fft.next_fast_len(max(LEAST_CELLS, -(-longest // -(-longest // CELLS))))
        pieces: list[tuple[np.ndarray, np.ndarray]] = []
        for each in series:
            segment, cells = np.divmod(np.round(each.times / cell).astype(int), size)
            edges = np.flatnonzero(np.diff(segment)) + 1
            pieces += zip(np.split(cells, edges), np.split(each.values, edges), strict=True)
        pieces = pieces[:: -(-len(pieces) * size * channels // SEGMENT_CELLS)]
        sums, counts = np.zeros((2, len(pieces), size, channels))
        for number, (cells, values) in enumerate(pieces):
            np.add.at(sums[number], cells, np.nan_to_num(values))
            np.add.at(counts[number], cells, ~np.isnan(values))
        mask, means = counts > 0, sums / np.maximum(counts, 1)
        centred = mask * (means - means.sum(1, keepdims=True) / np.maximum(mask.sum(1, keepdims=True), 1))
        self.readings, self.variance = np.maximum(mask.sum((0, 1)), 1), (centred**2).sum() / mask.sum() + 1e-300
        self.variances = (centred**2).sum((0, 1)) / self.readings
        self.centred, self.seen = centred, min(1.0, self.variance / _within(series))
        """`seen` is the share of the variance that is neither finer than a cell nor slower than a segment."""
        self.bins = slice(1, (size + 1) // 2)
        self.angular = 2 * np.pi * np.arange(size)[self.bins] / size
        self.transform = scipy.fft.rfft(centred, axis=1)[:, self.bins]
        self.power = (np.abs(self.transform) ** 2).sum((0, 2)) / mask.sum() / self.variance + 1e-12
        self.pairs = (
            scipy.fft.irfft((np.abs(scipy.fft.rfft(mask, 2 * size, axis=1)) ** 2).sum((0, 2)))[:size] / mask.sum()
        )
        self.lanes = int(mask.any(1).sum())
        self.resonance = lru_cache(64)(self._resonance)

    def peak_near(self, at: float) -> float:
        """In bins, to a fraction of one. For a steady wave this is the better estimate, as it uses the phases too."""
        places = at + np.linspace(-1.5, 1.5, 151)
        waves = np.exp(2j * np.pi * np.outer(places, np.arange(self.size)) / self.size)
        return float(places[(np.abs(waves @ self.centred) ** 2).sum((0, 2)).argmax()])

    def _resonance(self, decay: float, angular: float) -> Float[np.ndarray, "2 frequency"]:
        """The expected periodograms of a noise-driven oscillator's position and velocity, each of variance 1."""
        lags = np.arange(self.size)
        wave = np.exp((1j * angular - decay) * lags) * self.pairs
        lean = decay / angular * wave.imag if angular else 0
        return np.maximum(2 * scipy.fft.rfft([wave.real + lean, wave.real - lean]).real[:, self.bins] - 1, 0)


class Fit(NamedTuple):
    """`point` is the floor's log and, for each part, the log of its decay, its frequency in bins, the log of its
    variance, and how much of that is velocity. A frequency of zero stays zero."""

    data: Periodogram
    point: np.ndarray

    @property
    def parts(self) -> Float[np.ndarray, "part 4"]:
        return self.point[1:].reshape(-1, 4)

    @property
    def spectra(self) -> list[Float[np.ndarray, " frequency"]]:
        return [
            np.exp(size)
            * np.array([1 - mix, mix])
            @ self.data.resonance(np.exp(decay), 2 * np.pi * at / self.data.size)
            for decay, at, size, mix in self.parts
        ]

    @property
    def expected(self) -> Float[np.ndarray, " frequency"]:
        return np.exp(self.point[0]) + sum(self.spectra, np.zeros(len(self.data.power)))

    @property
    def residual(self) -> Float[np.ndarray, " frequency"]:
        """Its squares sum to the deviance."""
        ratio = self.data.power / self.expected
        return np.sign(ratio - 1) * np.sqrt(np.maximum(2 * (ratio - 1 - np.log(ratio)), 0))

    @property
    def deviance(self) -> float:
        return float(self.residual @ self.residual)

    @property
    def dispersion(self) -> float:
        """What the deviance is divided by to be chi-squared. Gaps tie neighbouring bins together, which raises it."""
        tied = 1 + 2 * np.sum(self.data.pairs[1:] ** 2) / self.data.size
        thinned = (self.data.pairs[0] + 2 * self.data.pairs[1:].sum()) / self.data.size
        scatter = max(np.mean((self.data.power / self.expected - 1) ** 2), 1 / self.data.lanes)
        return float(scatter * max(1.0, min(tied, 1 / max(thinned, 1e-9)) ** 0.5))

    def refined(self, steps: int = 20) -> tuple["Fit", np.ndarray]:
        """And the standard errors of `point`."""
        size = self.data.size
        free = np.append(True, np.where(self.parts[:, 1:2] > 0, True, [True, False, True, False]))
        low = np.append(-25, np.tile([np.log(0.01 / size), 0.5, -25, 0], len(self.parts)))[free]
        high = np.append(3, np.tile([0.5, size / 2, 5, 1], len(self.parts)))[free]

        def at(values: np.ndarray) -> Fit:
            point = self.point.copy()
            point[free] = values
            return Fit(self.data, point)

        start = np.clip(self.point[free], low, high)
        found = scipy.optimize.least_squares(
            lambda x: at(x).residual, start, bounds=(low, high), x_scale="jac", ftol=1e-4, max_nfev=steps
        )
        fit, errors = at(found.x), np.zeros(len(free))
        errors[free] = np.sqrt(
            fit.dispersion * np.diag(np.linalg.inv(found.jac.T @ found.jac + 1e-6 * np.eye(len(low))))
        )
        return fit, errors

    def with_part(self, decay: float, at: float, variance: float) -> "Fit":
        return Fit(self.data, np.append(self.point, [np.log(decay), at, np.log(max(variance, 1e-9)), 0.2 * (at > 0)]))

    def without(self, part: int) -> "Fit":
        return Fit(self.data, np.append(self.point[0], np.delete(self.parts, part, 0)))

    def beats(self, simpler: "Fit") -> bool:
        gain = (simpler.deviance - self.deviance) / self.dispersion
        return scipy.stats.chi2.sf(gain, 2) * len(self.data.power) < FALSE_ALARM

    def modes(self, errors: np.ndarray) -> list[Mode]:
        data, expected, modes = self.data, self.expected, []
        total = np.exp(self.point[0]) + sum(spectrum.mean() for spectrum in self.spectra)
        for (log_decay, at, *_), error, spectrum in zip(
            self.parts, errors[1:].reshape(-1, 4), self.spectra, strict=True
        ):
            decay, per_bin, share = np.exp(log_decay), 2 * np.pi / data.size, spectrum.mean() / total
            at = data.peak_near(at) if at > 2 and decay * data.size < STEADY else at
            # Where the mode stands out, the channels' transforms are its own.
            own = (data.transform * (spectrum / expected)[:, None]).reshape(-1, len(data.readings))
            cross = own.T @ own.conj()
            power = cross.diagonal().real / data.readings**2
            variances = share * data.variances.sum() * power / (power.sum() + 1e-300)
            shape = phased(np.sqrt((2 if at else 1) * variances), cross if at else cross.real)
            spread = complex(decay * min(error[0], 1e3), per_bin * max(error[1], 0.1 * (at > 0)))
            modes.append(Mode(complex(-decay, per_bin * at) / data.cell, spread / data.cell, share * data.seen, shape))
        return modes


def search(series: Sequence[Series], cell: float) -> list[Mode]:
    """Add decays and resonances while they pass the likelihood-ratio test, and drop those that later ones replace."""
    data = Periodogram(series, cell)
    if data.variance < 1e-20:
        return []
    fit = Fit(data, np.log([data.power.mean()]))
    while len(fit.parts) < MOST_MODES + 2:
        decay, wave = (min(starts, key=lambda each: each.deviance).refined(8)[0] for starts in _extensions(fit))
        richer = wave if wave.beats(decay) or not decay.beats(fit) else decay
        if not richer.beats(fit):
            break
        fit = richer
    for part in reversed(range(len(fit.parts))):
        if not fit.beats(simpler := fit.without(part).refined(8)[0]):
            fit = simpler
    fit, errors = fit.refined()
    return fit.modes(errors)


def refit(series: Sequence[Series], cell: float, modes: Sequence[Mode]) -> list[Mode]:
    """The same modes in other data."""
    data = Periodogram(series, cell)
    fit = Fit(data, np.log([np.median(data.power)]))
    for mode in modes:
        at = mode.rate.imag * cell * data.size / (2 * np.pi)
        fit = fit.with_part(max(-mode.rate.real * cell, 0.3 / data.size), at, mode.share)
    fit, errors = fit.refined(10)
    return fit.modes(errors)


def _within(series: Sequence[Series]) -> float:
    """The variance of the readings about their own series' and channel's mean."""
    readings = [np.ma.masked_invalid(each.values) for each in series]
    return (
        sum((own.anom(0).compressed() ** 2).sum() for own in readings) / sum(own.count() for own in readings) + 1e-300
    )


def _extensions(fit: Fit) -> tuple[list[Fit], list[Fit]]:
    """Starts with one more decay, and with one more resonance where the periodogram most exceeds its expectation."""
    data, expected = fit.data, fit.expected
    ratio, waves = data.power / expected, []
    for width in (width for width in (1, 3, 9, 27, 81, 243) if width < len(ratio) / 3):
        peak = int(scipy.ndimage.uniform_filter1d(ratio, width).argmax())
        excess = scipy.ndimage.uniform_filter1d(data.power - expected, width)[peak] * width / len(ratio)
        waves.append(fit.with_part(np.pi * width / data.size / 2, peak + 1, excess))
    lower = Fit(data, np.append(fit.point[0] - 0.5, fit.parts))
    decays = [
        lower.with_part(rate, 0, size) for rate in np.geomspace(3 / data.size, 0.5, 5) for size in (0.01, 0.1, 0.7)
    ]
    return decays, waves
