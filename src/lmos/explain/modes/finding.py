"""Decides which kind of signal the readings are, and measures its modes over all of it and in its parts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lmos.data.panel import Predict
from lmos.evaluation.stretches import Stretch, stretches
from lmos.evaluation.trials import measured_times
from lmos.explain.modes import ambient, ringdown
from lmos.explain.modes.base import CELLS, Mode, Sampling
from lmos.model.statespace.spikes import spike_tolerance, without_spikes
from lmos.series import Layout, Query, Series

LEAST_SHARE = 0.005
MOST_DAMPING = 0.5
FREE = 0.7
"""A signal is a free response if damped waves explain this share of all that is not white noise."""
DRIVEN = 0.2
"""The variance, in standard units, that inputs must cause for the signal to count as their response."""
LEAST_DRIVEN_SHARE = 0.05
"""A model's answer has no noise to test a mode against, and its small errors would pass for modes."""
LANES = 300
PARTS = 12
ZOOM = 128
PULSE_STEPS = 400


class Band(NamedTuple):
    """The modes of one fit, those among them that it vouches for, and a way to measure them all again elsewhere."""

    modes: list[Mode]
    owned: list[bool]
    refit: Callable[[Sequence[Series]], list[Mode]]


@dataclass(frozen=True)
class Finding:
    modes: list[Mode]
    """Strongest first."""
    source: str = "none"
    """`free response`, `ambient` or `input response`."""
    sampling: Sampling | None = None
    local: Sequence[tuple[Stretch, int, Mode]] = ()
    """A part of the data, the position of a mode, and that mode as measured there."""


def find(series: Sequence[Series], hints: Sequence[complex] = ()) -> Finding:
    """`hints` are rates worth trying, such as a model's own. They pass the same tests as any other."""
    sources = [index for index, each in enumerate(series) if len(measured_times(each)) >= 4]
    if not sources:
        return Finding([])
    sources = sources[:: -(-len(sources) // max(1, LANES // series[0].values.shape[1]))]
    tolerance = spike_tolerance([series[index] for index in sources])
    whole = [Stretch(index, 0.0, without_spikes(series[index], tolerance)) for index in sources]
    sampling = Sampling.of([each.series for each in whole])

    free = None
    if sampling.span <= CELLS * sampling.step:
        events = [_from_onset(each) for each in whole]
        free = ringdown.search([each.series for each in events], sampling, hints)
    if free is None or free.explained < FREE:
        bands = list(_ambient_bands([each.series for each in whole], sampling))
        structured = sum(mode.share for mode in bands[0].modes)
        if free is None or free.explained < FREE * structured:
            return _found(bands, "ambient", sampling, whole)
    modes = free.modes()
    refit = partial(ringdown.refit, sampling=sampling, modes=modes)
    return _found([Band(modes, [True] * len(modes), refit)], "free response", sampling, events)


def find_driven(series: Sequence[Series], predict: Predict, layout: Layout, hints: Sequence[complex]) -> Finding | None:
    """The modes in the model's answer to a pulse of each input, or None if inputs move the signal little.

    A driven signal shows the spectrum of its inputs, which says nothing of the system. The answer is free of noise, so
    these modes have no intervals.
    """
    sample = [each.series.keeping(np.array(False)) for each in stretches(series, rows=PULSE_STEPS, most=4)]
    if not any(np.ptp(each.inputs, axis=0).any() for each in sample):
        return None
    steady = [replace(each, inputs=0 * each.inputs + each.inputs.mean(0)) for each in sample]
    if np.mean([effect.var(0).mean() for effect in _effects(predict, sample, steady)]) < DRIVEN:
        return None
    step = float(np.median(np.concatenate([np.diff(np.unique(each.times)) for each in sample])))
    steps = int(np.clip(max(each.times[-1] for each in series) / step, 20, PULSE_STEPS))
    times = step * np.arange(steps)
    blank = np.full((steps, layout.channels), np.nan)
    rest = Series(times, sample[0].clock[0] + times, blank, np.zeros((steps, layout.inputs)))
    pulses = [replace(rest, inputs=np.outer(times == step, one)) for one in np.eye(layout.inputs)]
    effects = _effects(predict, pulses, [rest] * len(pulses))
    responses = [replace(rest, values=effect).rows(slice(2, None)) for effect in effects]
    sampling = Sampling(step, True, times[-1])
    fit = ringdown.search(responses, sampling, hints)
    modes = [replace(mode, error=complex(np.nan, np.nan)) for mode in fit.modes()]
    return _found(
        [Band(modes, [mode.share >= LEAST_DRIVEN_SHARE for mode in modes], lambda _: [])],
        "input response",
        sampling,
        [],
    )


def _effects(predict: Predict, changed: Sequence[Series], plain: Sequence[Series]) -> list[np.ndarray]:
    queries = [Query(each.times, each.clock) for each in plain]
    return [a.mean - b.mean for a, b in zip(predict(changed, queries), predict(plain, queries), strict=True)]


def _ambient_bands(series: Sequence[Series], sampling: Sampling) -> Iterator[Band]:
    """From fine cells to coarse. One transform spans too few octaves for a long record, so each owns a band."""
    cell, fastest = sampling.step, np.inf
    while True:
        last = sampling.span <= 16 * CELLS * cell
        slowest = 0.0 if last else 2 * np.pi * 8 / (CELLS * cell)
        modes = ambient.search(series, cell)
        owned = [slowest <= abs(mode.rate) < fastest and _is_definite(mode.rate, sampling.span) for mode in modes]
        yield Band(modes, owned, partial(ambient.refit, cell=cell, modes=modes))
        if last:
            return
        cell, fastest = ZOOM * cell, slowest


def _is_definite(rate: complex, span: float) -> bool:
    """Not so a broad resonance, which is background, or a decay so slow that the record may as well be drifting."""
    return -rate.real < MOST_DAMPING * abs(rate) if rate.imag else -rate.real * span > 10


def _found(bands: Sequence[Band], source: str, sampling: Sampling, data: Sequence[Stretch]) -> Finding:
    found = []
    for modes, owned, refit in bands:
        kept = [index for index, mode in enumerate(modes) if owned[index] and mode.share >= LEAST_SHARE]
        local = [(part, own) for part in (_parts(data) if kept else ()) if (own := refit([part.series]))]
        found += [(modes[index], [(part, own[index]) for part, own in local]) for index in kept]
    found.sort(key=lambda pair: -pair[0].share)
    parts = [(part, index, mode) for index, (_, own) in enumerate(found) for part, mode in own]
    return Finding([mode for mode, _ in found], source, sampling, parts)


def _parts(data: Sequence[Stretch]) -> list[Stretch]:
    """Whole series if there are several, and otherwise each in consecutive pieces."""
    if len(data) >= 4 or not data:
        return list(data[:: -(-len(data) // PARTS) or 1])
    whole = [each.series for each in data]
    pieces = stretches(whole, rows=max(len(each.times) for each in whole) // (6 // len(data)) + 1, most=PARTS)
    return [Stretch(data[index].source, data[index].offset + offset, own) for index, offset, own in pieces]


def _from_onset(stretch: Stretch) -> Stretch:
    """Without the quiet rows before an event, which no damped wave describes."""
    values = stretch.series.values
    first = values[np.isfinite(values).argmax(0), np.arange(values.shape[1])]
    swing = np.fmax.reduce(np.abs(values - first), axis=1)
    onset = int(np.argmax(swing >= 0.5 * np.nanmax(swing)))
    before = swing[:onset][np.isfinite(swing[:onset])]
    if len(before) < 6 or onset > 0.7 * len(values) or np.quantile(before, 0.75) > 0.15 * np.nanmax(swing):
        return stretch
    return Stretch.of([stretch.series], 0, slice(onset, None))._replace(source=stretch.source)
