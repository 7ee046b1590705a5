"""The `paper` preset's fitted model."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray

from lmos.errors import InputError
from lmos.model.base import AbstractModel
from lmos.model.experts import schedule
from lmos.model.levels import knots
from lmos.model.paper import rollout
from lmos.model.paper.intervals import DOF, Spread, clues
from lmos.model.paper.network import Network
from lmos.model.paper.rollout import Leg
from lmos.model.paper.spec import PaperSpec
from lmos.model.paper.windows import Track, Window, stack
from lmos.series import Prediction, Query, Series

REACH = 256
"""How many windows a trajectory is followed for. Further on, the answer is the data's mean and spread."""


class Share(NamedTuple):
    """A leg's part in the answers to one query."""

    leg: Leg
    indices: Int[np.ndarray, " query"]
    weights: Float[np.ndarray, "query 1"]


class PaperModel(AbstractModel):
    """A Latent Mixture of Symmetries as published. The readings reach the answer only through the encoder."""

    spec: PaperSpec = eqx.field(static=True)
    network: Network
    spread: Spread

    def __init__(self, spec: PaperSpec, *, key: PRNGKeyArray) -> None:
        self.spec = spec
        self.network = _initialise(spec, schedule(spec.experts), key)
        self.spread = Spread.uninformed(spec.layout.channels)

    def predict(self, series: Sequence[Series], queries: Sequence[Query]) -> list[Prediction]:
        # Each row starts as the prior, a mean of 0 and a variance of 1, and the windows that reach it take over.
        means = [np.zeros((len(query.times), self.spec.layout.channels)) for query in queries]
        totals = [np.ones_like(mean) for mean in means]
        pairs = enumerate(zip(series, queries, strict=True))
        shares = ((index, share) for index, (each, query) in pairs for share in self._shares(each, query))
        while batch := list(islice(shares, rollout.BATCH)):
            legs = [share.leg for _, share in batch]
            z = rollout.encode(self.network, self.spec.top_k, stack([leg.window.readings for leg in legs])).mean
            for (index, share), values in zip(batch, rollout.follow(self.network, self.spec, legs, z), strict=True):
                means[index][share.indices] += share.weights * values
                totals[index][share.indices] += share.weights * (self._squared_scale(share.leg, values) - 1)
        noises = [np.minimum(np.asarray(self.spread.noise), 0.9 * total) for total in totals]
        return [Prediction(m, total - noise, noise, DOF) for m, total, noise in zip(means, totals, noises, strict=True)]

    def sample(self, series: Series, query: Query, count: int, *, seed: int) -> Float[np.ndarray, "draw query channel"]:
        """Trajectories from the posterior over the first latent state (Eq. 4 and 5), without measurement noise."""
        if self.spec.loss != "elbo":
            raise InputError(f"A model trained on {self.spec.loss!r} has no posterior. Fit it with loss='elbo'.")
        noise = np.random.default_rng(seed).standard_normal((count, self.spec.latent_size), np.float32)
        draws = np.zeros((count, len(query.times), self.spec.layout.channels))
        for leg, indices, weights in self._shares(series, query):
            z = rollout.encode(self.network, self.spec.top_k, stack([leg.window.readings])).sample(noise)
            draws[:, indices] += weights * np.stack(rollout.follow(self.network, self.spec, [leg] * count, z))
        return draws

    def gates(self, series: Sequence[Series]) -> Float[np.ndarray, "level expert"]:
        """The gate weights, averaged over these series and over time. The columns are `spec.experts`."""
        z, windows = self._encoded(series)
        return self._over_time(rollout.cross(self.network, self.spec.top_k, z, windows.course, windows.stops)[2])

    def equivariance_defect(self, series: Sequence[Series]) -> Float[np.ndarray, " level"]:
        """The `mixture_defect` of the frozen mixtures that these series pass through, averaged over time."""
        z, windows = self._encoded(series)
        return self._over_time(rollout.defects(self.network, self.spec.top_k, z, windows.course))

    def _shares(self, series: Series, query: Query) -> Iterator[Share]:
        grid, track = self.spec.grid, Track(self.spec, series)
        positions = grid.locate(series, query.times)
        for start, indices, weights in grid.hand_over(grid.starts(series), positions):
            near = positions[indices] - start <= REACH * grid.steps
            if near.any():
                yield Share(Leg(track, start, positions[indices[near]] - start), indices[near], weights[near, None])

    def _squared_scale(
        self, leg: Leg, values: Float[np.ndarray, "query channel"]
    ) -> Float[np.ndarray, "query channel"]:
        """Outside its window nothing vouches for a leg, so its error grows to that of an unrelated guess."""
        grid, readings = self.spec.grid, leg.window.readings
        inside = np.clip(leg.offsets, 0, grid.steps)
        measured = self.spread(clues(np.asarray(readings.times), np.asarray(readings.mask), inside / grid.steps))
        doubt = -np.expm1(-np.abs(leg.offsets - inside) / grid.lead)[:, None]
        return measured + doubt * np.maximum(1 + values**2 - measured, 0.0)

    def _encoded(self, series: Sequence[Series]) -> tuple[Float[np.ndarray, "window latent"], Window]:
        tracks = [Track(self.spec, each) for each in series]
        windows = stack([track.window(start) for track in tracks for start in self.spec.grid.starts(track.series)])
        return rollout.encode(self.network, self.spec.top_k, windows.readings).mean, windows

    def _over_time(self, at_knots: Sequence[Float[np.ndarray, "window knot ..."]]) -> Float[np.ndarray, "level ..."]:
        lengths = [np.diff(knots(self.spec.grid.steps, count)) for count in self.spec.levels]
        return np.stack([np.average(a.mean(axis=0), 0, weights) for a, weights in zip(at_knots, lengths, strict=True)])


# Operation by operation, or with the optimiser on, compiling the random draws takes several times as long.
@partial(jax.jit, static_argnums=(0, 1), compiler_options={"xla_backend_optimization_level": 0})
def _initialise(spec: PaperSpec, stages: object, key: PRNGKeyArray) -> Network:
    """`stages` only keys the cache, for when a name is registered again with another class."""
    return Network(spec, key=key)
