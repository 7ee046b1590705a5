"""The paper preset's training and validation windows."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from lmos.model.paper import rollout
from lmos.model.paper.grid import ENOUGH_SERIES, measured_rows
from lmos.model.paper.intervals import Spread, clues
from lmos.model.paper.network import Network
from lmos.model.paper.spec import PaperSpec
from lmos.model.paper.windows import Track, Window, stack, take
from lmos.series import Series
from lmos.training.losses import misses
from lmos.training.masks import hide

HELD_OUT = 0.15
ENOUGH_ROWS = 20
TRAINING_WINDOWS = 2048
VALIDATION_WINDOWS = 64
CROPS = 16
"""How many sliding windows each reading appears in, on average."""


def split(series: Sequence[Series], rng: np.random.Generator) -> tuple[list[Series], list[Series]]:
    """Hold out whole series if there are enough, or else the end of each. A handful of rows must serve as both."""
    if len(series) >= ENOUGH_SERIES:
        shuffled = [series[index] for index in rng.permutation(len(series))]
        held = round(HELD_OUT * len(series))
        return shuffled[held:], shuffled[:held]
    training, validation = [], []
    for each in series:
        rows = np.flatnonzero(measured_rows(each))
        if len(rows) < ENOUGH_ROWS:
            training.append(each)
        else:
            cut = rows[round((1 - HELD_OUT) * len(rows))]
            training.append(each.rows(slice(cut)))
            validation.append(each.rows(slice(cut, None)))
    return training, validation or training


def training_windows(spec: PaperSpec, series: Sequence[Series], rng: np.random.Generator) -> Window:
    """Stacked, without the padding that none needs, and without partial steps if every reading is on the grid."""
    windows = _cut(spec, series, TRAINING_WINDOWS, rng)
    rows = -(-windows.readings.mask.any(axis=2).sum(axis=1).max() // 16) * 16
    readings, below, stops = jax.tree.map(lambda leaf: leaf[:, :rows], (windows.readings, windows.below, windows.stops))
    return Window(readings, below, windows.course, stops if stops.fraction.any() else stops._replace(fraction=None))


class Validation:
    """Held-out windows under fixed masks, from the sparsest to the fullest. The gate is always the sparse one."""

    def __init__(self, spec: PaperSpec, series: Sequence[Series], rng: np.random.Generator) -> None:
        windows = _cut(spec, series, VALIDATION_WINDOWS, rng)
        self.top_k = spec.top_k
        self.windows = take(windows, np.arange(VALIDATION_WINDOWS) % len(windows.below))
        self.shown = hide(self.windows.readings, np.linspace(0, 1, VALIDATION_WINDOWS) ** 2, rng)

    def errors(self, network: Network) -> Float[np.ndarray, "window time channel"]:
        """NaN where nothing was measured."""
        windows = self.windows
        z = rollout.encode(network, self.top_k, windows.readings._replace(mask=jnp.asarray(self.shown))).mean
        predicted, *_ = rollout.cross(network, self.top_k, z, windows.course, windows.stops)
        return np.where(windows.readings.mask, np.asarray(misses(predicted, windows), float), np.nan)

    def score(self, network: Network) -> float:
        return float(np.mean(self.errors(network)[np.asarray(self.windows.readings.mask)] ** 2))

    def spread(self, network: Network) -> Spread:
        """From the readings that the encoder did not see, and that are known exactly."""
        errors = np.where(self.shown | self.windows.below, np.nan, self.errors(network))
        times = np.asarray(self.windows.readings.times)
        every = [clues(own, shown, own) for own, shown in zip(times, self.shown, strict=True)]
        return Spread.fit(np.concatenate(errors), np.concatenate(every))


def _cut(spec: PaperSpec, series: Sequence[Series], most: int, rng: np.random.Generator) -> Window:
    """Up to `most` windows: one per series on a pinned grid, and random crops otherwise."""
    tracks = [Track(spec, each) for each in series]
    places = [(track, start) for track in tracks for start in _starts(track, rng)]
    chosen = (places[index] for index in rng.permutation(len(places))[:most])
    return stack([track.window(start) for track, start in chosen])


def _starts(track: Track, rng: np.random.Generator) -> np.ndarray:
    grid, readings = track.spec.grid, track.reading_positions
    starts = grid.starts(track.series)
    if grid.pinned:
        return starts
    count = CROPS * len(starts) // 2
    crops = np.ceil(rng.choice(readings, count)) - rng.integers(1, grid.steps - grid.lead, count)
    return np.maximum(crops, starts[0])
