"""Numbers that stand for "missing", such as -9999, told apart from real extremes, zeros and saturation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

FAR = 3.0
"""A value is far from the others when the gap to them is this many times their whole range."""
_ENOUGH = 8
"""The number of distinct values that make a range. Fewer may be the levels of a switch."""
_CUSTOMARY = re.compile(r"-?9{3,}(\.9+)?|-99(\.9+)?|-10{5,}|-?3276[78]|65535|-?214748364[78]|4294967295")


@dataclass(frozen=True)
class Codes:
    """One column's codes."""

    values: tuple[float, ...] = ()
    usual: tuple[float, float] | None = None
    """The range of the real readings, by which codes that first turn up in later tables are known. None where the
    user has settled the codes."""

    def mask(self, column: Float[np.ndarray, " row"], series: Int[np.ndarray, " row"]) -> Bool[np.ndarray, " row"]:
        """Where `column` holds a code. Each series is judged by its own rows, which must be adjacent."""
        coded = np.isin(column, self.values)
        if self.usual is not None:
            low, high = self.usual
            far = np.flatnonzero(~coded & _is_far(column, low, high))
            for rows in np.split(far, np.flatnonzero(np.diff(series[far])) + 1) if len(far) else ():
                values, counts = np.unique(column[rows], return_counts=True)
                readings = np.diff(np.searchsorted(series, [series[rows[0]], series[rows[0]] + 1]))[0]
                coded[rows] = np.isin(column[rows], _far_codes(values, counts, readings, low, high))
        return coded


def find_codes(columns: Float[np.ndarray, "row column"], named: Sequence[Sequence[float] | None]) -> list[Codes]:
    """Each column's codes: those named for it, or else those that its values give away.

    A logger uses one code for all its columns, so a code that is plain in one also counts in the others, wherever it
    lies outside their readings.
    """
    tallies = [np.unique(column[~np.isnan(column)], return_counts=True) for column in columns.T]
    found = [_own_codes(*tally) if given is None else [] for tally, given in zip(tallies, named, strict=True)]
    shared = sorted({code for codes in found for code in codes})
    result = []
    for (values, _), own, given in zip(tallies, found, named, strict=True):
        rest = values[~np.isin(values, shared)]
        if given is not None or not len(rest):
            result.append(Codes(tuple(shared if given is None else given)))
            continue
        low, high = bulk(rest)
        margin = _spacing(rest)
        codes = [code for code in shared if code in own or not low - margin <= code <= high + margin]
        result.append(Codes(tuple(codes), (low, high)))
    return result


def bulk(values: Float[np.ndarray, " distinct"]) -> tuple[float, float]:
    """The range of sorted, distinct values without the strays: their middle half, grown until a far gap stops it."""
    if len(values) < _ENOUGH:
        ordinary = [value for value in values.tolist() if not _is_customary(value)] or values.tolist()
        return ordinary[0], ordinary[-1]
    first, last = len(values) // 4, len(values) - 1 - len(values) // 4
    while True:
        reach = FAR * (values[last] - values[first])
        grown = (
            np.searchsorted(values, values[first] - reach),
            np.searchsorted(values, values[last] + reach, "right") - 1,
        )
        if grown == (first, last):
            return float(values[first]), float(values[last])
        first, last = map(int, grown)


def _is_far(values: np.ndarray, low: float, high: float, times: float = FAR) -> np.ndarray:
    return (values < low - times * (high - low)) | (values > high + times * (high - low))


def _is_customary(value: float) -> bool:
    return abs(value) >= 1e20 or _CUSTOMARY.fullmatch(f"{value:.10g}") is not None


def _spacing(values: np.ndarray) -> float:
    """A gap that neighbouring readings do not leave: five times their usual spacing at the low end."""
    return 5 * float(np.median(np.diff(values[:12]))) if len(values) > 1 else 0.0


def _own_codes(values: np.ndarray, counts: np.ndarray) -> list[float]:
    if not len(values):
        return []
    low, high = bulk(values)
    far = _is_far(values, low, high)
    codes = _far_codes(values[far], counts[far], counts.sum(), low, high)
    codes += [value for value in values.tolist() if value < -9000 and _is_customary(value)] if len(values) == 1 else []
    # Where readings span thousands, -200 is not far. It shows as the one negative value, whole and repeated.
    values, counts = values[~far], counts[~far]
    if len(values) > _ENOUGH and values[0] < 0 <= values[1] and values[0] % 1 == 0 and counts[0] > 1:
        codes += [float(values[0])] if values[1] - values[0] > _spacing(values[1:]) else []
    return codes


def _far_codes(values: np.ndarray, counts: np.ndarray, readings: int, low: float, high: float) -> list[float]:
    """The codes among the sorted values that lie far outside the range from `low` to `high`."""
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    alone = np.minimum(gaps[:-1], gaps[1:]) > np.maximum(high - low, 0.01 * np.abs(values))
    # A signal that rests near zero and saturates looks much like a code, so a high value must meet stricter terms.
    repeated_low = (values <= -99) & (values < 2 * low)
    repeated_high = (values > max(100, 2 * high)) & _is_far(values, low, high, 10) & (4 * counts < readings)
    repeated = (counts > 1) & (high > low) & (repeated_low | repeated_high)
    return [
        value
        for value, sure in zip(values[alone].tolist(), repeated[alone], strict=True)
        if sure or _is_customary(value)
    ]
