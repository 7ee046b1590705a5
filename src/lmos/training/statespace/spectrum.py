"""The spectral start. Descent refines a frequency, but does not find one."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Complex, Float

from lmos.series import DAY
from lmos.training.statespace.windows import Windows

FREQUENCIES = 400
MOST_LANES = 192
DAMPINGS = (0.0, 0.03, 0.1, 0.3)


class Survey(NamedTuple):
    """What the readings look like once the clock's mean curves are taken off."""

    rates: Complex[np.ndarray, " peak"]
    """Of the strongest oscillations, strongest first."""
    shares: Float[np.ndarray, " peak"]
    mean_curve: Float[np.ndarray, "channel wave"]
    offset: Float[np.ndarray, " channel"]
    between: Float[np.ndarray, " channel"]
    """The deviation of the windows' levels."""
    within: Float[np.ndarray, " channel"]
    rough: Float[np.ndarray, " channel"]
    """The deviation of a reading from the line between its neighbours."""
    gap: float
    """The usual time from a channel's reading to its next."""
    span: float
    """Of the longer windows."""
    run: float
    """The usual number of one channel's readings in a window."""
    kicks: Bool[np.ndarray, " input"]
    """Which inputs act as impulses."""


def survey(windows: Windows, channels: int, peaks: int, step: float, *, flat: bool) -> Survey:
    """With `flat`, the mean curves are taken to be zero."""
    steps = windows.steps
    times, values = np.cumsum(steps.elapsed, 1), steps.values[..., 0].copy()
    masks = [(windows.weight > 0) & (steps.channel == channel) for channel in range(channels)]
    offset, curve = np.zeros(channels), np.zeros((channels, steps.waves.shape[-1]))
    for channel, mask in enumerate(masks):
        if mask.any():
            offset[channel] = values[mask].mean()
            curve[channel] = 0 if flat else _mean_curve(steps.waves, values - offset[channel], mask)
            values[mask] -= offset[channel] + steps.waves[mask] @ curve[channel]

    # A lane is one channel of one window.
    lanes = [
        (c, times[w, row], values[w, row]) for c, mask in enumerate(masks) for w, row in enumerate(mask) if row.any()
    ]
    between, within, rough = np.array([_spreads([lane for lane in lanes if lane[0] == c]) for c in range(channels)]).T
    usable = [(t - t[0], (y - y.mean()) / within[c]) for c, t, y in lanes if t[-1] > t[0]]
    # Two readings show no cycle, but they do show the scale of time.
    usable = [lane for lane in usable if len(lane[0]) > 2] or usable or [(step * np.arange(3), np.zeros(3))]
    usable = [usable[index] for index in np.unique(np.linspace(0, len(usable) - 1, MOST_LANES).astype(int))]
    span = float(np.quantile([t[-1] for t, _ in usable], 0.9))
    gap = float(np.quantile([t[-1] / (len(t) - 1) for t, _ in usable], 0.15))
    rates, shares = _pursue(usable, np.geomspace(2 / span, max(np.pi / step, 4 / span), FREQUENCIES), peaks)
    run = float(np.median([len(t) for _, t, _ in lanes] or [0]))
    return Survey(rates, shares, curve, offset, between, within, rough, gap, span, run, steps.impulses.any((0, 1)))


def with_daily_harmonics(seen: Survey, peaks: int, count: int) -> Survey:
    """The strongest peaks, and then harmonics of the day. Their planes let the day's shape drift with the season."""
    harmonics = np.arange(1, count + 1)
    rates = np.concatenate([seen.rates[:peaks], (2j * np.pi * harmonics - 0.05) / DAY])
    return seen._replace(rates=rates, shares=np.concatenate([seen.shares[:peaks], 0.05 / harmonics]))


def _mean_curve(waves: np.ndarray, values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The part of the least-squares curve that the windows agree on: each weight shrunk by its standard error."""
    if not waves.shape[-1]:
        return np.zeros(0)
    counts = np.maximum(mask.sum(1, keepdims=True), 1)
    values = (values - (values * mask).sum(1, keepdims=True) / counts * (counts > 3)) * mask
    inverse = np.linalg.inv(waves[mask].T @ waves[mask] + np.eye(waves.shape[-1]))
    weights = inverse @ (values[mask] @ waves[mask])
    errors = np.einsum("wt,wtk->wk", (values - waves @ weights) * mask, waves) @ inverse
    return weights * np.clip(1 - 6 * (errors**2).sum(0) / (weights**2 + 1e-300), 0, 1)


def _spreads(lanes: list[tuple[int, np.ndarray, np.ndarray]]) -> tuple[float, float, float]:
    """One channel's `between`, `within` and `rough`."""
    if not lanes:
        return 1.0, 1.0, 1.0
    between = np.sqrt(np.mean([y.mean() ** 2 for *_, y in lanes]))
    freedom = sum(len(y) - 1 for *_, y in lanes)
    within = np.sqrt(sum(len(y) * y.var() for *_, y in lanes) / freedom) if freedom else between
    within = max(within, 1e-4 * between, 1e-6)
    bends = [np.diff(y, 2).var() for *_, y in lanes if len(y) > 4]
    return between, within, np.clip(np.sqrt(np.quantile(bends, 0.2) / 6) if bends else within, within / 100, within)


def _pursue(lanes: list[tuple[np.ndarray, np.ndarray]], grid: np.ndarray, peaks: int) -> tuple[np.ndarray, np.ndarray]:
    """Matching pursuit on the pooled periodogram: fit the strongest damped wave to each lane, take it off, repeat."""
    if not peaks:
        return np.zeros(0, complex), np.zeros(0)
    width = max(len(t) for t, _ in lanes)
    times, values = np.stack([np.pad(lane, ((0, 0), (0, width - len(lane[0])))) for lane in lanes], 1)
    counts = np.array([len(t) for t, _ in lanes])
    mask = np.arange(width) < counts[:, None]
    angles = (times[:, None, :] * grid[:, None]).astype(np.float32)
    waves = np.stack([np.cos(angles), np.sin(angles)]) * mask[:, None].astype(np.float32)
    waves -= waves.sum(-1, keepdims=True) / counts[:, None, None].astype(np.float32) * mask[:, None]
    total, open_ = (values**2).sum() + 1e-300, np.ones(len(grid), bool)

    def leftover(rate: complex) -> np.ndarray:
        wave = np.exp(rate * times)
        basis = np.stack([np.ones_like(times), wave.real, wave.imag], -1) * mask[..., None]
        gram = basis.mT @ basis
        gram += 0.02 * np.eye(3) * (gram[:, 1:2, 1:2] + gram[:, 2:, 2:])
        return values - (basis @ np.linalg.solve(gram, basis.mT @ values[..., None]))[..., 0]

    rates, shares = [], []
    for _ in range(peaks):
        power = ((waves @ values[..., None].astype(np.float32))[..., 0] ** 2).sum(0).T @ (1 / counts)
        peak = grid[np.argmax(power * open_)]
        trials = [peak * (1j * tune - damping) for damping in DAMPINGS for tune in (0.96, 0.99, 1, 1.01, 1.04)]
        rate = min(trials, key=lambda rate: (leftover(rate) ** 2).sum())
        before, values = (values**2).sum(), leftover(rate)
        rates.append(rate)
        shares.append((before - (values**2).sum()) / total)
        open_ &= np.abs(np.log(grid / peak)) > max(0.15, 0.5 * grid[0] / peak)
    return np.array(rates), np.array(shares)
