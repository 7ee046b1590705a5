"""Modes of a free response: damped waves with shared rates, fitted to the readings by variable projection.

A lane is one channel of one series. Each has its own level, amplitudes and phases, which are solved for exactly, so
only the rates are searched (Golub and Pereyra's method, with Kaufman's Jacobian).
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import scipy
from jaxtyping import Complex, Float

from lmos.explain.modes.base import FALSE_ALARM, MOST_MODES, Mode, Sampling, phased
from lmos.series import Series

READINGS = 20_000
EXACT = 1e-7
"""A fit that leaves this share of the variance has nothing more to find."""
Rates = Complex[np.ndarray, " mode"]


class Lanes:
    """Padded to one length. `weight` is 0 on the padding."""

    def __init__(self, series: Sequence[Series], sampling: Sampling) -> None:
        self.sampling, self.count, self.channels = sampling, len(series), series[0].values.shape[1]
        found = [(each, np.flatnonzero(~np.isnan(column))) for each in series for column in each.values.T]
        width = max(1, min(max(len(rows) for _, rows in found), max(READINGS // len(found), 100)))
        self.times, self.values, self.weight = np.zeros((3, len(found), width))
        self.source, self.channel = np.divmod(np.arange(len(found)), self.channels)
        rng = np.random.default_rng(0)
        for lane, (each, rows) in enumerate(found):
            rows = np.sort(rng.permutation(rows)[:width])  # Even thinning would fold fast waves onto slow ones.
            own = lane, slice(len(rows))
            self.times[own], self.values[own] = each.times[rows], each.values[rows, self.channel[lane]]
            self.weight[own] = 1
        self.sizes = (self.weight > 0).sum(1)

    def reweigh(self, fit: "Fit") -> None:
        """Let each channel count by the inverse of its noise, within a factor of ten."""
        noise = np.sqrt(np.bincount(self.channel, (fit.residual**2).sum(1)) / (np.bincount(self.channel, fit.free) + 1))
        usual = np.sqrt(fit.noise)
        self.weight = self.weight / np.clip(noise / usual, 0.3, 3)[self.channel, None]


class Fit:
    """The least-squares fit at given rates."""

    def __init__(self, lanes: Lanes, rates: Rates) -> None:
        self.lanes, self.rates, self.turning = lanes, rates, rates.imag != 0
        self.waves = np.exp(lanes.times[..., None] * rates) * lanes.weight[..., None]
        self.basis = np.dstack([lanes.weight, self.waves.real, -self.waves.imag[..., self.turning]])
        self.gram = gram = _gram(self.basis)
        target = (lanes.values * lanes.weight)[..., None]
        solved = np.linalg.solve(self.gram, self.basis.mT @ target)
        self.residual = (target - self.basis @ solved)[..., 0]
        self.amplitudes = solved[:, 1 : 1 + len(rates), 0] + 0j
        self.amplitudes[:, self.turning] += 1j * solved[:, 1 + len(rates) :, 0]
        self.free = np.maximum(lanes.sizes - gram.shape[-1], 0)
        self.dof = int(self.free.sum()) - (gram.shape[-1] - 1)
        self.loss = float((self.residual**2).sum()) + 1e-300
        self.noise = self.loss / max(self.dof, 1)

    @property
    def jacobian(self) -> Float[np.ndarray, "lane time parameter"]:
        """Of the residual, by the rates' real parts and then the imaginary parts that are not zero."""
        slopes = self.lanes.times[..., None] * self.waves * self.amplitudes[:, None]
        slopes = np.dstack([slopes.real, -slopes.imag[..., self.turning]])
        return self.basis @ np.linalg.solve(self.gram, self.basis.mT @ slopes) - slopes

    def refined(self) -> "Fit":
        sampling, count, last = self.lanes.sampling, len(self.rates), [self]

        def move(point: np.ndarray) -> np.ndarray:
            rates = point[:count] + 0j
            rates[self.turning] += 1j * point[count:]
            last[0] = Fit(self.lanes, rates / sampling.span)
            return last[0].residual.ravel()

        def jacobian(point: np.ndarray) -> np.ndarray:
            return last[0].jacobian.reshape(-1, len(point)) / sampling.span

        steps, turning = sampling.span / sampling.step, self.turning.sum()
        low, high = np.repeat([[-steps, 0.1], [8, np.pi * steps + 1]], [count, turning], axis=1)
        start = np.clip(np.append(self.rates.real, self.rates.imag[self.turning]) * sampling.span, low, high)
        move(scipy.optimize.least_squares(move, start, jacobian, (low, high), ftol=1e-6, max_nfev=25).x)
        return last[0]

    def spectrum(self, decay: float = 0.0) -> tuple[Float[np.ndarray, " frequency"], Float[np.ndarray, " frequency"]]:
        """Angular frequencies, and the residual's power under a decaying window. White noise has its variance."""
        lanes, sampling = self.lanes, self.lanes.sampling
        cell = sampling.step / (1 if sampling.even else 2)
        window = np.exp(-decay * lanes.times) * (lanes.weight > 0)
        grid = np.zeros((len(window), scipy.fft.next_fast_len(int(4 * lanes.times.max() / cell) + 16)), np.float32)
        cells = np.arange(len(window))[:, None], np.round(lanes.times / cell).astype(int)
        np.add.at(grid, cells, window * self.residual / np.sqrt((window**2).sum(1, keepdims=True) + 1e-12))
        power = (np.abs(scipy.fft.rfft(grid)) ** 2).sum(0) / max((self.free / np.maximum(lanes.sizes, 1)).sum(), 1e-9)
        angular = 2 * np.pi * scipy.fft.rfftfreq(grid.shape[1], cell)
        sought = (angular >= np.pi / sampling.span) & (angular < np.pi / sampling.step)
        return angular[sought], power[sought]

    @cached_property
    def white(self) -> bool:
        return abs((self.residual[:, 1:] * self.residual[:, :-1]).sum()) < 0.2 * self.loss

    def noise_near(self, rate: complex) -> float:
        """The residual's level about a frequency."""
        angular, power = self.spectrum()
        near = np.argsort(np.abs(angular - rate.imag))[:40]
        return max(self.noise, float(power[near].mean())) if len(near) else self.noise

    @cached_property
    def coloured_loss(self) -> float:
        """The loss under the likeliest noise, from white to a random walk, scaled to rank as likelihoods do.

        Slow waves can follow any wandering signal, so they must be judged against noise that wanders too.
        """
        lanes, sampling, real = self.lanes, self.lanes.sampling, self.lanes.weight > 0
        columns = np.dstack([self.basis, lanes.values * lanes.weight])
        gaps, losses = np.maximum(np.diff(lanes.times), sampling.step), [self.loss]
        for memory in np.geomspace(sampling.step, sampling.span, 5):
            carried = np.pad(np.exp(-gaps / memory), ((0, 0), (1, 0))) * real
            spread = np.sqrt(1 - carried**2)
            whitened = (columns - carried[..., None] * np.roll(columns, 1, axis=1)) / spread[..., None]
            basis, target = whitened[..., :-1], whitened[..., -1:]
            left = target - basis @ np.linalg.solve(_gram(basis), basis.mT @ target)
            losses.append((left**2).sum() * np.exp(2 * np.log(spread).sum() / real.sum()))
        return min(losses) + 1e-300

    def beats(self, simpler: "Fit") -> bool:
        """An F test, corrected for the number of rates that the search could have picked."""
        added, sampling = simpler.dof - self.dof, self.lanes.sampling
        if added <= 0 or self.dof < 2:
            return False
        chance = scipy.stats.f.sf((simpler.coloured_loss / self.coloured_loss - 1) * self.dof / added, added, self.dof)
        return chance * sampling.span / sampling.step < FALSE_ALARM

    def without(self, mode: int) -> "Fit":
        return Fit(self.lanes, np.delete(self.rates, mode))

    @property
    def explained(self) -> float:
        """The share of the variance, less what as many arbitrary terms would take."""
        return 1 - self.noise / Fit(self.lanes, self.rates[:0]).noise

    def modes(self) -> list[Mode]:
        if not len(self.rates):
            return []
        lanes = self.lanes
        parts = (self.waves * self.amplitudes[:, None]).real
        shown = (lanes.weight > 0)[..., None]
        parts = (parts - parts.sum(1, keepdims=True) / np.maximum(lanes.sizes, 1)[:, None, None]) * shown
        energy = (parts[self.free > 0] ** 2).sum((0, 1))
        shares = max(self.explained, 0) * energy / (energy.sum() + 1e-300)
        amplitudes = np.ma.array(self.amplitudes, mask=np.repeat(self.free[:, None] == 0, len(self.rates), 1))
        modes = []
        for rate, error, share, own in zip(self.rates, self._errors(), shares, amplitudes.T, strict=True):
            own = own.reshape(lanes.count, lanes.channels)
            # A lane with few readings can have a wild amplitude, so it gets a median and only half a say in phase.
            size, softened = np.ma.median(np.abs(own), axis=0).filled(np.nan), own.filled(0)
            softened = softened / np.sqrt(np.abs(softened) + 1e-12)
            modes.append(Mode(rate, error, share, phased(size, softened.T @ softened.conj())))
        return modes

    def _errors(self) -> Rates:
        """The larger of what the residual's spectrum implies, and what the series' disagreement does."""
        jacobian, count, series = self.jacobian, len(self.rates), self.lanes.count
        inverse = np.linalg.pinv((jacobian.mT @ jacobian).sum(0))
        noise = np.array([self.noise if self.white else self.noise_near(rate) for rate in self.rates])
        variance = np.diag(inverse) * np.append(noise, noise[self.turning])
        if series >= 5:
            pulls = (self.residual[:, None] @ jacobian).reshape(series, self.lanes.channels, -1).sum(1) @ inverse
            variance = np.maximum(variance, (pulls**2).sum(0) * series / (series - 1))
        errors = np.sqrt(np.abs(variance[:count])) + 0j
        errors[self.turning] += 1j * np.sqrt(np.abs(variance[count:]))
        return errors


def search(series: Sequence[Series], sampling: Sampling, hints: Sequence[complex] = ()) -> Fit:
    """Add modes while they pass the test, then drop those that the others account for."""
    lanes = Lanes(series, sampling)
    fit = Fit(lanes, np.zeros(0, complex))
    total = fit.loss
    while len(fit.rates) < MOST_MODES and fit.loss > EXACT * total:
        richer = [each for each in _extensions(fit, hints) if _distinct(each) and each.beats(fit)]
        if not richer:
            break
        fit = min(richer, key=lambda each: each.noise / each.dof)
    while doubtful := [mode for mode in range(len(fit.rates)) if not fit.beats(fit.without(mode))]:
        fit = min((fit.without(mode) for mode in doubtful), key=lambda each: each.loss)
        fit = fit.refined() if len(fit.rates) else fit
    if not len(fit.rates):
        return fit
    lanes.reweigh(fit)
    return fit.refined()


def refit(series: Sequence[Series], sampling: Sampling, modes: Sequence[Mode]) -> list[Mode]:
    """The same modes in other data, or none if it has too few readings."""
    fit = Fit(Lanes(series, sampling), np.array([mode.rate for mode in modes]))
    return fit.refined().modes() if fit.dof >= 4 else []


def _extensions(fit: Fit, hints: Sequence[complex]) -> Iterator[Fit]:
    """The fit with the most promising oscillation added, with the best one well away from the others, and a decay."""
    span, step = fit.lanes.sampling.span, fit.lanes.sampling.step
    waves, apart = [rate for rate in hints if np.pi / span < rate.imag < np.pi / step], []
    for decay in np.array([0, 3, 12]) / span:
        angular, power = fit.spectrum(decay)
        if len(angular):
            far = (np.abs(angular[:, None] - fit.rates.imag) > 4 * np.pi / span).all(1)
            waves.append(-decay + 1j * angular[power.argmax()])
            apart.append(-decay + 1j * angular[(power * far).argmax()])
    tried = []
    for starts in (waves, apart, -np.array([0.5, 2, 8, 30]) / span):
        fits = [Fit(fit.lanes, np.append(fit.rates, rate)) for rate in starts]
        if fits and (best := min(fits, key=lambda each: each.loss)).dof >= 2 and best.rates[-1] not in tried:
            tried.append(best.rates[-1])
            yield best.refined()


def _distinct(fit: Fit) -> bool:
    """Rates that the span does not resolve count only if they leave white noise. Else they mimic one that drifts."""
    rates = fit.rates * fit.lanes.sampling.span
    closest = np.abs(rates[:, None] - rates)[np.triu_indices(len(rates), 1)].min(initial=np.inf)
    turns = (rates.imag[fit.turning] > np.maximum(np.pi, -0.5 * rates.real[fit.turning])).all()
    return bool(turns and (closest > 3 * np.pi or (closest > 1 and (fit.white or fit.explained > 0.9999))))


def _gram(basis: Float[np.ndarray, "lane time term"]) -> Float[np.ndarray, "lane term term"]:
    """With enough of a ridge for a lane that has fewer readings than terms."""
    gram = basis.mT @ basis
    return gram + np.eye(gram.shape[-1]) * (1e-10 * gram + 1e-14)
