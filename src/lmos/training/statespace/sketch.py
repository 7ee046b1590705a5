"""A first sketch of the nonlinear flow, by regression on the curves that the linear limit draws through the readings.

It takes a fraction of a second. It says whether the data hold a nonlinear law at all, and in how many dimensions, and
it starts the likelihood's search next to the answer, where that search is quick and safe.
"""

from collections.abc import Sequence
from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
import scipy
from jaxtyping import Complex, Float

from lmos.model.statespace.block import STENCIL
from lmos.model.statespace.mixture import ROOM, Features, context
from lmos.model.statespace.planes import to_planes
from lmos.model.statespace.programs import Array, program
from lmos.model.statespace.spec import Shape
from lmos.training.statespace.curves import Curves
from lmos.training.statespace.regression import regress, with_one

FEWEST, SAMPLES = 60, 4096
FOLDS = 5
RIDGES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)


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
    """Of the held-out error in the speeds to that of a linear law. Near 1, nothing nonlinear was found."""
    lack: float
    """The share of the speeds that the law leaves, plus the share of the channels that the readout leaves."""


class _Law(NamedTuple):
    """Of one plane."""

    heads: Float[np.ndarray, "4 feature"]
    unexplained: float
    error: float
    linear_error: float


@program
def _features(features: Features, states: Array, inputs: Array, waves: Array) -> Array:
    return jax.vmap(features)(states, jax.vmap(context)(inputs, waves))


def sketch(curves: Curves, dimensions: int, shape: Shape, rng: np.random.Generator) -> Sketch | None:
    """None if the curves do not span that many dimensions."""
    if (states := _coordinates(curves.values, dimensions)) is None:
        return None
    states = np.pad(states, ((0, 0), (0, 0), (0, dimensions % 2)))
    speeds, middles = np.diff(states, axis=1) / curves.step, (states[:, 1:] + states[:, :-1]) / 2
    window, time = np.nonzero(np.isfinite(speeds.sum(-1) + curves.inputs[:, :-1].sum(-1)))
    if len(window) < FEWEST:
        return None
    chosen = np.linspace(0, len(window) - 1, SAMPLES).astype(int)
    at = window[chosen], time[chosen]
    folds = (FOLDS * curves.position[at]).astype(int)
    speeds, middles, inputs, waves = speeds[at], middles[at], curves.inputs[at], curves.waves[at]

    frame, rates = _planes(regress(np.c_[middles, inputs], speeds)[: middles.shape[1]].T, dimensions)
    rates = rates.real * (shape.has("scaling") or 1e-6) + 1j * rates.imag * shape.has("rotation")
    states, speeds, middles = states @ frame, speeds @ frame, middles @ frame
    features = _fresh_features(shape, states, rng)
    seen = np.asarray(_features(features, middles, inputs, waves[:, : shape.waves]))
    # Translation can imitate the other two. It is given less room, so that each motion goes to its own expert.
    rating = Features.families(shape) != "cube"
    moving = np.full(len(rating), 0.5 * shape.has("translation"))
    room = np.stack([rating * shape.has("rotation"), rating * shape.has("scaling"), moving, moving])
    linear, laws = with_one(np.c_[middles, inputs, waves]), []
    for plane, speed, rate in zip(to_planes(middles).T, to_planes(speeds).T, rates, strict=True):
        design = np.c_[1j * plane[:, None] * seen, plane[:, None] * seen, seen, 1j * seen] * room.ravel()
        law = _law(design, np.c_[linear, 1j * linear], speed - rate * plane, folds)
        laws.append(law._replace(heads=law.heads * room))
    heads, unexplained, errors, linear_errors = map(np.array, zip(*laws, strict=True))

    known = np.isfinite(states.sum(-1))
    readout = regress(with_one(states[known]), curves.values[known])
    misread = (curves.values[known] - with_one(states[known]) @ readout).std(0)
    stencils = np.lib.stride_tricks.sliding_window_view(curves.values, STENCIL, 1).swapaxes(2, 3)
    stencils, starts = with_one(stencils.reshape(*stencils.shape[:2], -1)), states[:, : 1 - STENCIL]
    known = np.isfinite(stencils.sum(-1) + starts.sum(-1))
    encoder = regress(stencils[known], starts[known], 1e-6)
    return Sketch(
        features=features,
        rates=rates,
        rotation=heads[:, 0],
        scaling=heads[:, 1],
        translation=np.concatenate([heads[:, 2], heads[:, 3]]),
        unexplained=unexplained,
        readout=readout.T,
        misread=misread,
        encoder=encoder.T,
        guesses=stencils[:, 0] @ encoder,
        ratio=float(errors.sum() / (linear_errors.sum() + 1e-300)),
        lack=float(unexplained.sum() / (speeds**2).sum(1).mean() + np.mean(misread**2)),
    )


def _coordinates(signal: Float[np.ndarray, "window time channel"], dimensions: int) -> np.ndarray | None:
    """Uncorrelated coordinates of unit size: the channels' main directions, then those of their derivatives.

    A law that is polynomial in the measured quantities and their derivatives stays so in these.
    """
    found = np.zeros((*signal.shape[:2], 0))
    for _ in range(dimensions):
        known = np.isfinite(signal.sum(-1))
        if known.sum() < FEWEST:
            return None
        scaled = signal / (signal[known].std(0) + 1e-12)
        fresh = scaled - with_one(found) @ regress(with_one(found)[known], scaled[known])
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
    frame[:dimensions, :dimensions] = scipy.linalg.schur(
        matrix[:dimensions, :dimensions], sort=lambda _, imag: imag != 0
    )[1]
    form = frame.T @ matrix @ frame
    first, second = np.arange(0, len(form), 2), np.arange(1, len(form), 2)
    growth, turn = (form[first, first] + form[second, second]) / 2, (form[second, first] - form[first, second]) / 2
    frame[:, second] *= np.where(turn < 0, -1, 1)
    least = 0.02 * np.abs(np.linalg.eigvals(matrix)).max() + 1e-300
    return frame[:, np.r_[first, second]], np.minimum(growth, -least) + 1j * np.abs(turn)


def _fresh_features(shape: Shape, states: np.ndarray, rng: np.random.Generator) -> Features:
    features = Features(shape)
    weight = rng.normal(size=features.weight.shape) / np.sqrt(features.weight.shape[1] / 2)
    usual, largest = np.nanquantile(np.linalg.norm(states, axis=-1), [0.98, 1])
    reach = np.array(ROOM * max(1.45 * usual, largest))
    return eqx.tree_at(lambda each: (each.weight, each.reach), features, (weight, reach))


def _law(design: np.ndarray, linear: np.ndarray, target: np.ndarray, folds: np.ndarray) -> _Law:
    """Ridge regression of a complex target on complex columns, with real weights."""
    design, linear, target = (np.concatenate([part.real, part.imag]) for part in (design, linear, target))
    folds = np.tile(folds, 2)
    # Where the curves are wrong, they are very wrong. Such samples are weighed down.
    misses = np.hypot(*np.split(target - design @ regress(design, target, 1e-3), 2))
    trust = np.tile(1 / np.hypot(1, misses / (3 * np.median(misses) + 1e-300)), 2)
    design, linear, target = design * trust[:, None], 10 * linear * trust[:, None], target * trust
    errors = _held_out(design, target, folds, RIDGES)
    best = int(np.argmin(errors * (1 - 0.02 * np.log10(RIDGES))))
    compared = (_held_out(each, target, folds, [RIDGES[best]])[0] for each in (np.c_[linear, design], linear))
    return _Law(regress(design, target, RIDGES[best]).reshape(4, -1), 2 * errors[best], *compared)


def _held_out(design: np.ndarray, target: np.ndarray, folds: np.ndarray, ridges: Sequence[float]) -> np.ndarray:
    """The mean squared error at each ridge, with each fold predicted from the others."""
    parts = [(design[folds == fold], target[folds == fold]) for fold in np.unique(folds)]
    grams, moments = np.array([x.T @ x for x, _ in parts]), np.array([x.T @ y[:, None] for x, y in parts])
    penalties = np.multiply.outer(ridges, len(design) * np.eye(design.shape[1]))[:, None]
    weights = np.linalg.solve(grams.sum(0) - grams + penalties, (moments.sum(0) - moments)[None])[..., 0]
    return np.sum([((y - weights[:, fold] @ x.T) ** 2).sum(1) for fold, (x, y) in enumerate(parts)], 0) / len(design)
