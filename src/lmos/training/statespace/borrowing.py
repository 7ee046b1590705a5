"""Makes templates of the training series, and finds how far to trust them by leaving each out in turn."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from lmos.model.statespace.block import Block
from lmos.model.statespace.templates import Overlap, Templates
from lmos.series import Query, Series
from lmos.training.statespace.sampling import count_readings
from lmos.training.statespace.trials import LONGEST, Stretch, score, set_trials

FEWEST, MOST = 8, 128
FEWEST_READINGS = 6
"""In a series. Fewer make a template that is mostly the system's own guess."""
MOST_TIMES = 256
WEIGHTS = (0.0, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 1000.0, 10000.0)
AFFINITIES = (0.0, 0.5, 0.75, 1.0)
MARGIN = 0.98


def can_borrow(block: Block, series: Sequence[Series]) -> bool:
    """Templates are for many short series on one clock. Under inputs, a series owes its course to those."""
    if not block.spec.clock.span or len(series) < FEWEST or block.spec.linear.inputs:
        return False
    rows, readings = np.median([(len(each.times), count_readings([each])) for each in series], axis=0)
    return bool(rows <= LONGEST and readings >= FEWEST_READINGS)


def with_templates(
    block: Block, series: Sequence[Series], step: float, weight: float = 0.0, affinity: float = 0.0
) -> Block:
    clock = block.spec.clock
    assert clock.start is not None
    grid = np.linspace(clock.start, clock.start + clock.span, int(np.clip(round(clock.span / step) + 1, 2, MOST_TIMES)))
    unread = Series(np.zeros(1), grid[:1], np.full((1, len(block.spec.channels)), np.nan), np.zeros((1, 0)))
    series = [unread, *series[:MOST]]
    predictions = block.predict(series, [Query(grid - each.clock[0], grid) for each in series])
    mean, *curves = (each.mean for each in predictions)
    variance = np.mean([each.variance for each in predictions[1:]], (0, 1))
    templates = Templates(np.stack(curves, -1) - mean[..., None], variance, np.array(weight), np.array(affinity))
    return replace(block, templates=templates, spec=replace(block.spec, templates=(len(curves), len(grid))))


def tune(block: Block, series: Sequence[Series], step: float, rng: np.random.Generator) -> tuple[float, float, float]:
    """The best weight and affinity, and the error with them over that with no templates."""
    series, block = series[:MOST], with_templates(block, series, step)
    trials = set_trials(
        [Stretch(each.rows(slice(LONGEST)), 0) for each in series],
        3 * len(series) // max(1, len(block.spec.channels) // 3),
        rng,
    )
    settings = list(product(WEIGHTS, AFFINITIES))
    means = {}
    for index, posterior in block.posteriors([trial.given for trial in trials], [trial.query for trial in trials]):
        own = trials[index].source
        overlap = Overlap.of(np.delete(posterior.misfits, own + 1, 1))
        coefficients = np.array([overlap.blend(*setting).mean for setting in settings])
        departures = np.delete(block.departures(posterior, trials[index].query), own, -1)
        means[index] = posterior.answer.mean[..., :1] + departures @ coefficients.T
    scores = np.array([score(trials, [means[i][..., k] for i in range(len(trials))]) for k in range(len(settings))])
    best = int(np.argmin(scores))
    return (*settings[best], scores[best] / scores[0]) if scores[best] < MARGIN * scores[0] else (0.0, 0.0, 1.0)
