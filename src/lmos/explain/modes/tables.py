"""Modes as tables, in the user's names and units."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd
import scipy

from lmos.data.clock import Clock
from lmos.data.panel import Panel
from lmos.data.scaling import Angle
from lmos.explain.modes.base import Mode
from lmos.explain.modes.finding import Finding

Z = NormalDist().inv_cdf(0.95)
COLUMNS = [
    *("frequency", "frequency_lo", "frequency_hi", "unit", "period"),
    *("damping_ratio", "damping_ratio_lo", "damping_ratio_hi", "half_life", "share"),
    *("amplitude_trend", "time_trend", "source", "note"),
]


def frequency_unit(clock: Clock) -> str:
    return "Hz" if clock.in_seconds else "cycles per time unit"


@dataclass(frozen=True)
class ModeTables:
    finding: Finding
    panel: Panel

    def modes(self) -> pd.DataFrame:
        rows = [self._row(index, mode) for index, mode in enumerate(self.finding.modes)]
        return pd.DataFrame(rows, columns=COLUMNS).rename_axis("mode")

    def shapes(self) -> pd.DataFrame:
        """An angle's amplitude is that of its sine, which is the angle's own while it only sways."""
        scalings = self.panel.scalings
        columns = np.cumsum([scaling.width for scaling in scalings]) - 1
        scales = [s.sine.scale * s.period / (2 * np.pi) if isinstance(s, Angle) else s.standard.scale for s in scalings]
        rows = [
            (index, label, abs(value) * scale, np.angle(value, deg=True))
            for index, mode in enumerate(self.finding.modes)
            for label, value, scale in zip(self.panel.roles.channels, mode.shape[columns], scales, strict=True)
        ]
        return pd.DataFrame(rows, columns=["mode", "channel", "amplitude", "phase"])

    def variation(self) -> pd.DataFrame:
        rows = []
        for part, index, mode in self.finding.local:
            start = part.keys(self.panel, np.zeros(1)).iloc[0, -1]
            rows.append((index, self.panel.rows.ids[part.source], start, _size(mode), *_rates(mode.rate)))
        return pd.DataFrame(rows, columns=["mode", "series", "start", "amplitude", "frequency", "damping_ratio"])

    def _row(self, index: int, mode: Mode) -> dict[str, object]:
        (frequency, damping), decay, size = _rates(mode.rate), -mode.rate.real, abs(mode.rate)
        spread = Z * mode.error.imag / (2 * np.pi)
        slack = Z * np.hypot(mode.error.real * mode.rate.imag**2, mode.error.imag * mode.rate.imag * decay) / size**3
        local = [(part, own) for part, which, own in self.finding.local if which == index]
        frequencies = np.array([_rates(own.rate)[0] for _, own in local])
        starts = [part.offset for part, _ in local] if len({part.source for part, _ in local}) == 1 else []
        return {
            "frequency": frequency,
            "frequency_lo": np.maximum(frequency - spread, 0),
            "frequency_hi": frequency + spread,
            "unit": frequency_unit(self.panel.clock),
            "period": 1 / frequency if frequency else np.inf,
            "damping_ratio": damping,
            "damping_ratio_lo": np.maximum(damping - slack, -1),
            "damping_ratio_hi": np.minimum(damping + slack, 1),
            "half_life": np.log(2) / decay if decay > 0 else np.inf,
            "share": mode.share,
            "amplitude_trend": _trend([_size(own) for _, own in local], frequencies),
            "time_trend": _trend(starts, frequencies),
            "source": self.finding.source,
            "note": "; ".join(self._notes(index, mode)),
        }

    def _notes(self, index: int, mode: Mode) -> list[str]:
        sampling, frequency = self.finding.sampling, _rates(mode.rate)[0]
        assert sampling is not None
        if not frequency:
            return []
        notes = []
        if frequency * sampling.span < 2:
            notes.append("the frequency is poorly identified, since a series holds under two cycles")
        if sampling.even and frequency * sampling.step > 0.4:
            notes.append(f"the sampling cannot tell this frequency from {1 / sampling.step - frequency:.4g}")
        for number, other in enumerate(self.finding.modes[:index]):
            times = round(mode.rate.imag / other.rate.imag) if other.rate.imag else 0
            gap = abs(mode.rate.imag - times * other.rate.imag)
            if 2 <= times <= 8 and gap < 3 * np.hypot(mode.error.imag, times * other.error.imag):
                return [*notes, f"perhaps harmonic {times} of mode {number}"]
        return notes


def _rates(rate: complex) -> tuple[float, float]:
    """The damped frequency and the damping ratio."""
    return rate.imag / (2 * np.pi), -rate.real / abs(rate)


def _size(mode: Mode) -> float:
    return float(np.sqrt(np.nanmean(np.abs(mode.shape) ** 2)))


def _trend(causes: list[float], frequencies: np.ndarray) -> float:
    """The frequency's relative change from the least cause to the greatest, or NaN if it could be chance."""
    if len(causes) < 5 or not np.ptp(causes) > 0 or not np.ptp(frequencies) > 1e-4 * frequencies.mean():
        return np.nan
    line = scipy.stats.linregress(causes, frequencies)
    return line.slope * np.ptp(causes) / frequencies.mean() if line.pvalue < 0.005 else np.nan
