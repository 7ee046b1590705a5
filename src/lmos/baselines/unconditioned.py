"""The default preset without its conditioning: as in the paper, the readings only set the first latent state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import equinox as eqx
import numpy as np

from lmos.baselines.base import Predictor, Readings, Task, Values
from lmos.baselines.latent_mos import Default, queries_of, series_of
from lmos.model.statespace.block import Block
from lmos.series import Query, Series
from lmos.training.loop import Budget

NOISES = (1e-6, 1e-4, 1e-2, 0.1, 1.0)
TUNING_SERIES = 32
NO_NOISE = -60.0
"""As a logarithm."""


@dataclass(frozen=True)
class Unconditioned(Default):
    """The default's own fit, run freely from its first state: no smoother, no process noise and no templates.

    A gated flow starts at its encoder's guess. A linear one has no encoder, so its start is a ridge fit to the
    readings, with the penalty chosen on hidden readings of the training series.
    """

    def fit(self, train: Readings, budget: Budget, *, seed: int) -> Predictor:
        model, rng = self.model(train, seed), np.random.default_rng(seed)
        blocks = [_tuned(block, train, rng) if block.gated is None else block for block in model.blocks]

        def predict(values: Values, task: Task) -> Values:
            answer = np.empty(values.shape)
            for block in blocks:
                answer[..., block.spec.channels] = free_run(block, train.time, values[..., block.spec.channels])
            return answer

        return predict


def free_run(block: Block, time: np.ndarray, values: Values) -> Values:
    """A linear block must be `deterministic`."""
    series = series_of(time, values)
    queries = queries_of(time, series)
    if block.gated is None:
        return np.stack([answer.mean for answer in block.predict(series, queries)])
    return _from_guesses(block, series, queries)


def deterministic(block: Block, noise: float) -> Block:
    """A linear block in which only the first state is unknown. What that leaves of a reading counts as `noise`."""
    linear = eqx.tree_at(
        lambda system: (system.flow.log_noise, system.decoder.log_noise),
        block.linear,
        (np.full(block.linear.shape.planes, NO_NOISE), np.full(block.linear.shape.channels, np.log(noise))),
    )
    return replace(block.without_templates(), linear=linear)


def _from_guesses(block: Block, series: Sequence[Series], queries: Sequence[Query]) -> Values:
    unread = [each.keeping(np.zeros((1, 1), bool)) for each in series]
    posteriors = sorted(block.posteriors(unread, queries, block.guess_starts(series)[0]), key=itemgetter(0))
    return np.stack([posterior.answer.mean[..., 0] for _, posterior in posteriors])


def _tuned(block: Block, train: Readings, rng: np.random.Generator) -> Block:
    truth = train.values[:TUNING_SERIES, :, block.spec.channels]
    shown = rng.random(truth.shape) < (0.7 if np.isnan(truth).mean() > 0.5 else 0.2)

    def error(candidate: Block) -> float:
        return np.nansum((free_run(candidate, train.time, np.where(shown, truth, np.nan)) - truth)[~shown] ** 2)

    return min((deterministic(block, noise) for noise in NOISES), key=error)
