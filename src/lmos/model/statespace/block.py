"""The model of one group of channels, from series to predictions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter, itemgetter

import equinox as eqx
import numpy as np
from jaxtyping import Complex, Float

from lmos import progress
from lmos.model.statespace.clock import Clock
from lmos.model.statespace.conditioning import Conditioner, Posterior
from lmos.model.statespace.planes import to_planes
from lmos.model.statespace.programs import one_thread
from lmos.model.statespace.spec import BlockSpec
from lmos.model.statespace.spikes import without_spikes
from lmos.model.statespace.steps import lay_out
from lmos.model.statespace.system import Guess, System
from lmos.model.statespace.templates import Overlap, Templates, own_scale
from lmos.series import Prediction, Query, Series

STENCIL = 4
"""How many times the encoder reads the linear limit's curves at."""
GUESS_VARIANCE = 0.03
"""The least doubt in the encoder's guess."""
STARTS = 16
RETRIED_READINGS = 1000
"""A longer series forgets a bad start, and is not tried again."""
RETRIED_SERIES = 8
"""At once: enough to keep the cores busy."""
TEMPLATE_QUERIES = 2048
"""Of one series at once. Each takes memory for every template."""


class Block(eqx.Module):
    """Where the experts earn their place, `gated` answers and `linear` is its encoder. Otherwise `linear` answers."""

    linear: System
    gated: System | None
    encoder: Float[np.ndarray, "latent stencil*channel+1"]
    """From the linear limit's curves at a few times to the gated planes' state at the first of them."""
    starts: Float[np.ndarray, "start latent"]
    """Where some training windows began."""
    templates: Templates
    tolerance: Float[np.ndarray, " channel"]
    """Of lone spikes."""
    widening: Float[np.ndarray, " channel"]
    """Of variances, so that intervals covered held-out readings as often as they claim."""
    estimation: Float[np.ndarray, ""]
    """The variance that comes of estimating the weights, as a share of the noise."""
    spec: BlockSpec = eqx.field(static=True)

    @staticmethod
    def blank(spec: BlockSpec) -> "Block":
        channels, gated = len(spec.channels), spec.gated.shape if spec.gated else None
        return Block(
            linear=System(spec.linear),
            gated=System(gated) if gated else None,
            encoder=np.zeros((2 * gated.gated if gated else 0, STENCIL * channels + 1)),
            starts=np.zeros((STARTS, 2 * gated.gated if gated else 0)),
            templates=Templates.blank(channels, *spec.templates),
            tolerance=np.full(channels, np.inf),
            widening=np.ones(channels),
            estimation=np.zeros(()),
            spec=spec,
        )

    @property
    def system(self) -> System:
        return self.linear if self.gated is None else self.gated

    @property
    def clock(self) -> Clock:
        """Of `system`."""
        return self.spec.clock.first(self.system.shape.waves)

    def predict(self, series: Sequence[Series], queries: Sequence[Query], *, retry: bool = True) -> list[Prediction]:
        """The series hold this block's channels only. Without `retry`, a gated system gets one start for each."""
        series = [without_spikes(each, self.tolerance) for each in series]
        if not series:
            return []
        if self.gated is not None:
            return self._gated_predictions(series, queries, retry)
        if not self.templates.curves.size:
            return self._predictions(self.posteriors(series, queries), queries)
        with one_thread():
            if not any(query.spread for query in queries):
                return self._blended_means(series, queries)
            if any(len(query.times) > TEMPLATE_QUERIES for query in queries):
                return [self._in_slices(each, query) for each, query in zip(series, queries, strict=True)]
            return self._predictions(self.posteriors(series, queries), queries)

    def posteriors(
        self,
        series: Sequence[Series],
        queries: Sequence[Query],
        guesses: Guess | None = None,
    ) -> Iterator[tuple[int, Posterior]]:
        """In no set order, each with its series' number."""
        spacing = self.spec.gated.spacing if self.spec.gated else None
        clock = self.clock
        starts = np.array([-clock.lead(each.clock[0]) for each in series])
        ends = np.array([query.times.max(initial=-np.inf) for query in queries])
        routes = lay_out(series, self.spec.impulses, spacing, starts, np.maximum(starts, ends))
        shadows = partial(self.templates.at, clock) if self.templates.curves.size else None
        return Conditioner(self.system, clock, shadows)(routes, queries, guesses)

    def encode(self, curves: Float[np.ndarray, "series time channel"]) -> Complex[np.ndarray, "series gated"]:
        """The gated planes' state at the start of the linear limit's curves."""
        stencils = curves[:, :STENCIL].reshape(len(curves), -1)
        return to_planes(stencils @ self.encoder[:, :-1].T + self.encoder[:, -1])

    def guess_starts(self, series: Sequence[Series]) -> tuple[Guess, list[Posterior]]:
        """Where each series' gated planes start, and the linear limit's posteriors that this was read from."""
        assert self.spec.gated is not None
        ahead, clock = self.spec.gated.encoder_step * np.arange(STENCIL), self.clock
        stencils = [Query(times := ahead - clock.lead(each.clock[0]), each.clock[0] + times) for each in series]
        plain = [each for _, each in sorted(self.linear_limit().posteriors(series, stencils), key=itemgetter(0))]
        doubts = np.array([own_scale(each.misfits[:, 0]) * each.answer.variance[0].sum() for each in plain])
        variances = np.clip(2 * doubts / (self.system.decoder.rows**2).sum(), GUESS_VARIANCE, 2)
        return Guess(self.encode(np.array([each.answer.mean[..., 0] for each in plain])), variances), plain

    def linear_limit(self) -> "Block":
        return replace(
            self, gated=None, encoder=self.encoder[:0], starts=self.starts[:, :0], spec=replace(self.spec, gated=None)
        )

    def without_templates(self) -> "Block":
        return replace(self, templates=Templates.blank(len(self.widening)), spec=replace(self.spec, templates=(0, 0)))

    def departures(self, posterior: Posterior, query: Query) -> Float[np.ndarray, "query channel template"]:
        """What each template adds to the answer, beyond what the system makes of it at the readings."""
        mean = np.asarray(posterior.answer.mean)
        curves = self.templates.at(self.clock, query.clock[:, None], np.arange(mean.shape[1]))
        return curves - (mean[..., :1] - mean[..., 1:])

    def _blended_means(self, series: Sequence[Series], queries: Sequence[Query]) -> list[Prediction]:
        """Once a series' blend of the templates is known, the smoother needs only the one column that it leaves."""
        clock, templates, nothing = self.clock, self.templates, Query(np.zeros(0), np.zeros(0), spread=False)
        weight, affinity = float(templates.weight), float(templates.affinity)
        with progress.part(0, 0.6):
            overlaps = ((at, Overlap.of(each.misfits)) for at, each in self.posteriors(series, [nothing] * len(series)))
            blends = {at: templates.blended(overlap.blend(weight, affinity).mean) for at, overlap in overlaps}

        def curves(index: int, times: np.ndarray) -> Float[np.ndarray, "time channel"]:
            return blends[index].at(clock, times[:, None], np.arange(len(self.widening)))[..., 0]

        rest = [replace(each, values=each.values - curves(index, each.clock)) for index, each in enumerate(series)]
        bare = self.without_templates()
        with progress.part(0.6, 1):
            found = bare._predictions(bare.posteriors(rest, queries), queries)
        return [replace(each, mean=each.mean + curves(index, queries[index].clock)) for index, each in enumerate(found)]

    def _in_slices(self, series: Series, query: Query) -> Prediction:
        count = len(query.times) // TEMPLATE_QUERIES + 1
        slices = list(map(Query, np.array_split(query.times, count), np.array_split(query.clock, count)))
        parts = self._predictions(self.posteriors([series] * count, slices), slices)
        mean, variance, noise = np.hstack([[part.mean, part.variance, part.noise] for part in parts])
        return Prediction(mean, variance, noise)

    def _gated_predictions(self, series: Sequence[Series], queries: Sequence[Query], retry: bool) -> list[Prediction]:
        """A filter that starts in the wrong place may never find the state. That shows, as readings that the linear
        limit makes more likely. Such a series is tried again from other starts, and then left to the linear limit."""
        with progress.part(0, 0.1):
            guesses, plain = self.guess_starts(series)
        with progress.part(0.1, 1):
            found = dict(self.posteriors(series, queries, guesses))

        def lost(index: int, slack: float) -> bool:
            finite = all(np.isfinite(part).all() for part in found[index].answer)
            return not finite or found[index].loss > plain[index].loss + slack

        again = [index for index in found if retry and lost(index, 1) and len(plain[index].misfits) <= RETRIED_READINGS]
        with progress.part(1, 1):
            for index, posterior in self._from_other_starts(series, queries, again):
                found[index] = min(found[index], posterior, key=attrgetter("loss"))
        # The bar is high, since a model that is better over long gaps may be worse from one reading to the next.
        left = [index for index in found if lost(index, 5 + 2 * len(plain[index].misfits))]
        with progress.part(1, 1):
            instead = self.linear_limit().predict([series[index] for index in left], [queries[index] for index in left])
        answers = dict(zip(left, instead, strict=True))
        return [answers.get(index) or self._prediction(found[index], query) for index, query in enumerate(queries)]

    def _from_other_starts(
        self, series: Sequence[Series], queries: Sequence[Query], chosen: Sequence[int]
    ) -> Iterator[tuple[int, Posterior]]:
        for first in range(0, len(chosen), RETRIED_SERIES):
            lanes = np.repeat(chosen[first : first + RETRIED_SERIES], STARTS).tolist()
            starts = np.tile(to_planes(self.starts), (len(lanes) // STARTS, 1))
            guesses = Guess(starts, np.full(len(lanes), GUESS_VARIANCE))
            for at, posterior in self.posteriors([series[i] for i in lanes], [queries[i] for i in lanes], guesses):
                yield lanes[at], posterior

    def _predictions(self, posteriors: Iterable[tuple[int, Posterior]], queries: Sequence[Query]) -> list[Prediction]:
        found = {index: self._prediction(posterior, queries[index]) for index, posterior in posteriors}
        return [found[index] for index in range(len(queries))]

    def _prediction(self, posterior: Posterior, query: Query) -> Prediction:
        mean, variance, noise = map(np.asarray, posterior.answer)
        if not query.spread and not self.templates.curves.size:
            return Prediction(mean[..., 0], variance, noise)
        scale = own_scale(posterior.misfits[:, 0])
        mean, variance = mean[..., 0], variance + self.estimation * noise
        if self.templates.curves.size:
            blend = Overlap.of(posterior.misfits).blend(float(self.templates.weight), float(self.templates.affinity))
            departures = self.departures(posterior, query)
            mean = mean + departures @ blend.mean
            # The templates are estimates too. This matters most to a series that is the source of one.
            doubt = min(1, blend.mean @ blend.mean) * self.templates.variance
            variance = blend.scale * variance + ((departures @ blend.factor) ** 2).sum(-1) + doubt
        else:
            variance = scale * variance
        return Prediction(mean, self.widening * variance, self.widening * scale * noise)
