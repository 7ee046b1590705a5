"""A first sketch of the nonlinear flow, by regression on the curves that the linear limit draws through the readings.

It costs milliseconds. It says whether the data hold a nonlinear law at all, and in how many dimensions, and it starts
the likelihood's search next to the answer, where that search is quick and safe.
"""

from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Complex, Float
from scipy.linalg import schur

from lmos.model.statespace.block import STENCIL
from lmos.model.statespace.mixture import Features, context
from lmos.model.statespace.programs import program

SAMPLES = 4096
FOLDS = 4


class Curves(NamedTuple):
    """Smooth curves on an even grid, one for each window. They are NaN past its end."""

    values: Float[np.ndarray, "window time channel"]
    inputs: Float[np.ndarray, "window time input"]
    """Halfway to the next time, and NaN where an impulse comes first."""
    waves: Float[np.ndarray, "window time wave"]
    step: float


class Sketch(NamedTuple):
    features: Features
    rates: Complex[np.ndarray, " plane"]
    rotation: Float[np.ndarray, "plane feature"]
    scaling: Float[np.ndarray, "plane feature"]
    translation: Float[np.ndarray, "latent feature"]
    unexplained: Float[np.ndarray, " plane"]
    """The variance of each plane's speed that the law leaves."""
    readout: Float[np.ndarray, "channel latent+1"]
    misread: Float[np.ndarray, " channel"]
    """The deviation that the readout leaves."""
    encoder: Float[np.ndarray, "latent stencil*channel+1"]
    guesses: Float[np.ndarray, "window latent"]
    ratio: float
    """Of the held-out error in the speeds to that of a linear law. Near 1 nothing nonlinear was found."""
    closure: float


@program
def _features(features: Features, states: Array, inputs: Array, waves: Array) -> Array:
    return jax.vmap(features)(states, jax.vmap(context)(inputs, waves))


def sketch(curves: Curves, dimensions: int, features: Features, families: np.ndarray) -> Sketch | None:
    """None if the curves do not span that many dimensions."""
    states = _coordinates(curves, dimensions)
    if states is None:
        return None
    states = np.pad(states, ((0, 0), (0, 0), (0, dimensions % 2)))
    speeds, middles = np.diff(states, axis=1) / curves.step, (states[:, 1:] + states[:, :-1]) / 2
    window, time = np.nonzero(np.isfinite(speeds.sum(-1) + curves.inputs[:, :-1].sum(-1)))
    if len(window) < 60:
        return None
    chosen = np.linspace(0, len(window) - 1, SAMPLES).astype(int)
    at = window[chosen], time[chosen]
    speeds, middles, inputs, waves = speeds[at], middles[at], curves.inputs[at], curves.waves[at]

    frame, rates = _planes(_regress(np.c_[middles, inputs], speeds)[: middles.shape[1]].T, dimensions)
    states, speeds, middles = states @ frame, speeds @ frame, middles @ frame
    features = eqx.tree_at(
        lambda each: each.reach,
        features,
        np.max(np.nanquantile(np.linalg.norm(states, axis=-1), [0.98, 1]) * [1.9, 1.3]),
    )
    seen = np.asarray(
        _features(
            features, middles, inputs, waves[:, : features.weight.shape[1] - middles.shape[1] - inputs.shape[1] - 1]
        )
    )
    count, planes = len(rates), middles[:, : len(rates)] + 1j * middles[:, len(rates) :]
    rating = seen * (families != "cube")
    wanted = speeds[:, :count] + 1j * speeds[:, count:] - rates * planes
    linear = np.c_[np.ones(SAMPLES), middles, inputs, waves]
    folds = (
        (window[chosen] * FOLDS) // len(states) if len(states) >= FOLDS else time[chosen] * FOLDS // (time.max() + 1)
    )

    heads, unexplained, errors = [], [], np.zeros(2)
    for plane, target in zip(planes.T, wanted.T, strict=True):
        design = np.c_[1j * plane[:, None] * rating, plane[:, None] * rating, seen, 1j * seen]
        plain = np.c_[linear, 1j * linear] * 10
        design, plain, target = (np.concatenate([part.real, part.imag]) for part in (design, plain, target))
        # Where the curves are wrong, they are very wrong. Such samples are weighed down.
        errors_at = np.hypot(*np.split(target - design @ _regress(design, target, 1e-3), 2))
        trust = np.tile(1 / np.hypot(1, errors_at / (3 * np.median(errors_at) + 1e-300)), 2)
        design, plain, target = design * trust[:, None], plain * trust[:, None], target * trust
        scores = {
            ridge: _held_out(design, target, np.tile(folds, 2), ridge) for ridge in (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
        }
        ridge = min(scores, key=lambda ridge: scores[ridge] * (1 - 0.02 * np.log10(ridge)))
        heads.append(_regress(design, target, ridge).reshape(4, -1))
        unexplained.append(scores[ridge])
        errors += [_held_out(each, target, np.tile(folds, 2), ridge) for each in (np.c_[plain, design], plain)]
    rotation, scaling, across, up = np.stack(heads, 1)

    stencils = np.lib.stride_tricks.sliding_window_view(curves.values, STENCIL, 1).swapaxes(2, 3)
    stencils = _with_one(stencils.reshape(*stencils.shape[:2], -1))
    known = np.isfinite(stencils.sum(-1) + states[:, : stencils.shape[1]].sum(-1))
    encoder = _regress(stencils[known], states[:, : stencils.shape[1]][known], 1e-6).T
    known = np.isfinite(states.sum(-1))
    readout = _regress(_with_one(states[known]), curves.values[known])
    return Sketch(
        features,
        rates,
        rotation,
        scaling,
        np.concatenate([across, up]),
        2 * np.array(unexplained),
        readout.T,
        (curves.values[known] - _with_one(states[known]) @ readout).std(0),
        encoder,
        np.nan_to_num(stencils[:, 0] @ encoder.T),
        float(errors[0] / errors[1]),
        float(2 * sum(unexplained) / (speeds**2).sum(1).mean()),
    )


def _coordinates(curves: Curves, dimensions: int) -> Float[np.ndarray, "window time dimension"] | None:
    """Uncorrelated coordinates of unit size: the channels' main directions, then those of their derivatives.

    A law that is polynomial in the measured quantities and their derivatives stays so in these.
    """
    signal, found = curves.values, np.zeros((*curves.values.shape[:2], 0))
    for _ in range(dimensions):
        known = np.isfinite(signal.sum(-1))
        if known.sum() < 60:
            return None
        scaled = signal / (signal[known].std(0) + 1e-300)
        fresh = scaled - _with_one(found) @ _regress(_with_one(found)[known], scaled[known])
        variances, directions = np.linalg.eigh(fresh[known].T @ fresh[known] / known.sum())
        strong = np.flatnonzero(variances > 0.01)[::-1]
        found = np.concatenate([found, fresh @ directions[:, strong] / np.sqrt(variances[strong])], -1)
        if found.shape[-1] >= dimensions:
            return found[..., :dimensions]
        signal = np.gradient(signal, axis=1)
        signal[:, [0, -1]] = np.nan
    return None


def _planes(matrix: Float[np.ndarray, "latent latent"], dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """An orthonormal frame whose planes nearly decouple a linear law, real axes first, and each plane's stable rate."""
    frame = np.eye(len(matrix))
    frame[:dimensions, :dimensions] = schur(matrix[:dimensions, :dimensions], sort=lambda _, imag: imag != 0)[1]
    form = frame.T @ matrix @ frame
    first, second = np.arange(0, len(form), 2), np.arange(1, len(form), 2)
    growth, turn = (form[first, first] + form[second, second]) / 2, (form[second, first] - form[first, second]) / 2
    frame[:, second] *= np.where(turn < 0, -1, 1)
    least = 0.02 * np.abs(np.linalg.eigvals(matrix)).max() + 1e-300
    return frame[:, np.r_[first, second]], np.minimum(growth, -least) + 1j * np.abs(turn)


def _with_one(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values, np.ones((*values.shape[:-1], 1))], -1)


def _regress(design: np.ndarray, target: np.ndarray, ridge: float = 1e-9) -> np.ndarray:
    return np.linalg.solve(design.T @ design + ridge * len(design) * np.eye(design.shape[1]), design.T @ target)


def _held_out(design: np.ndarray, target: np.ndarray, folds: np.ndarray, ridge: float) -> float:
    """The mean squared error of ridge regression, with each fold predicted from the others."""
    parts = [(design[folds == fold], target[folds == fold]) for fold in np.unique(folds)]
    grams, moments = np.array([x.T @ x for x, _ in parts]), np.array([x.T @ y for x, y in parts])
    penalty = ridge * len(design) * np.eye(design.shape[1])
    weights = np.linalg.solve(grams.sum(0) - grams + penalty, (moments.sum(0) - moments)[..., None])[..., 0]
    return float(sum(((y - x @ each) ** 2).sum() for (x, y), each in zip(parts, weights, strict=True)) / len(design))
