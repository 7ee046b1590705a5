"""Natural cubic splines through scattered readings, for a whole batch in one banded solve."""

import numpy as np
from scipy.linalg import solve_banded

from lmos.baselines.base import Values


def fill_by_spline(observed: Values) -> Values:
    """Each channel's own spline, held before its first reading and after its last. With no readings it is zero."""
    curves = np.moveaxis(observed, 1, 2).reshape(-1, observed.shape[1])
    first = np.take_along_axis(curves, np.argmax(~np.isnan(curves), axis=1)[:, None], axis=1)
    # The curves are laid end to end, each behind a lone knot that holds its first reading and parts it from the last.
    line = np.hstack([np.nan_to_num(first), curves])
    knots = np.flatnonzero(~np.isnan(line))
    lone = knots % line.shape[1] == 0
    heights, gaps, joined = line.flat[knots], np.diff(knots, append=line.size), ~lone & ~np.roll(lone, -1)
    secants = joined * (np.roll(heights, -1) - heights) / gaps
    bends = _second_derivatives(gaps, secants, inner=joined & np.roll(joined, 1))
    next_bends = np.roll(bends, -1)
    pieces = [(next_bends - bends) / (6 * gaps), bends / 2, secants - gaps * (2 * bends + next_bends) / 6, heights]
    filled = np.polyval(np.repeat(pieces, gaps, axis=1), np.arange(line.size) - np.repeat(knots, gaps))
    return np.moveaxis(filled.reshape(len(observed), -1, line.shape[1])[..., 1:], 1, 2)


def _second_derivatives(gaps: np.ndarray, secants: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Those that make the slope continuous at the `inner` knots, and zero at the others."""
    coupling = gaps * (inner & np.roll(inner, -1))
    bands = [np.roll(coupling, 1), 2 * (np.roll(gaps, 1) + gaps), coupling]
    return solve_banded((1, 1), bands, 6 * inner * (secants - np.roll(secants, 1)))
