"""The paper's claims and the targets of lmos, each as a rule that the results pass or fail.

The paper's Latent MoS is `lmos-paper`. Its claims are judged on the complete track of its own eight kinds of data.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from lmos.baselines.registry import METHODS, RIVALS
from lmos.bench import variants
from lmos.bench.report.scores import FLOOR, by_cell, geometric_mean, published_errors, ratio, rows_of
from lmos.bench.report.tables import gate_weights, markdown, number
from lmos.bench.variants import Variant
from lmos.datasets.catalog import PAPER

Finding = tuple[str, bool]
"""What was measured, and whether it meets the rule."""


class Unmeasured(Exception):
    """The results lack something that a rule needs."""


class Claim(NamedTuple):
    text: str
    rule: str
    check: Callable[[pd.DataFrame], Finding]

    def finding(self, results: pd.DataFrame) -> tuple[str, str]:
        try:
            measured, holds = self.check(results)
        except Unmeasured:
            return "", "not measured"
        return measured, "holds" if holds else "**does not hold**"


def _cells(means: pd.DataFrame, methods: Iterable[str], **where: object) -> pd.DataFrame:
    """These methods' errors in some cells. Each method must have a result in one of them at least."""
    for level, value in where.items():
        means = means[means.index.get_level_values(level) == value]
    found = means.reindex(columns=list(methods))
    if not found.count().all():
        raise Unmeasured
    return found


def _over(means: pd.DataFrame, ours: str, rivals: Iterable[str], **where: object) -> pd.Series:
    """The ratio to the best of the rivals, in each cell."""
    found = ratio(_cells(means, [ours], **where)[ours], _cells(means, rivals, **where).min(axis=1))
    if found.empty:
        raise Unmeasured
    return found


def _gains(ratios: pd.Series) -> Finding:
    enough = ratios <= 0.85
    span = f"from {number(ratios.min())} to {number(ratios.max())}, median {number(ratios.median())}"
    return f"{enough.sum()} of {len(ratios)} cells; ratios {span}", bool(enough.all())


def _leaders(means: pd.DataFrame) -> Finding:
    found = _cells(means, published_errors().query("task == 'fill'").dropna(axis=1), task="fill")
    standing = found.apply(lambda errors: geometric_mean(ratio(errors, found.min(axis=1)))).nsmallest(3)
    return ", ".join(standing.index), set(standing.index) == {"contiformer", "latent-ode", "lmos-paper"}


def _transformers(means: pd.DataFrame) -> Finding:
    def behind(method: str, drop: float) -> float:
        return geometric_mean(_over(means, method, ["latent-ode"], task="forecast", drop=drop))

    pairs = {method: (behind(method, 0.3), behind(method, 0.9)) for method in ("informer", "autoformer")}
    text = "; ".join(f"{method} {number(low)} at 30%, {number(high)} at 90%" for method, (low, high) in pairs.items())
    return text, all(high > low for low, high in pairs.values())


def _glycolytic(means: pd.DataFrame) -> Finding:
    behind = {
        method: geometric_mean(_over(means, method, ["lmos-paper"], data="glycolytic"))
        for method in ("contiformer", "latent-ode")
    }
    return ", ".join(f"{method} {number(times)}" for method, times in behind.items()), min(behind.values()) >= 2


def _events(means: pd.DataFrame) -> Finding:
    ratios = _over(means, "lmos-paper", RIVALS, data="events")
    return f"{(ratios < 1).sum()} of {len(ratios)} cells", bool((ratios < 1).all())


COMPARISON = (
    Claim(
        "Latent MoS improves on the baselines by 15% to 97% (Section 4.2)",
        "At least 15% under the best of the nine, in every cell",
        lambda means: _gains(_over(means, "lmos-paper", RIVALS)),
    ),
    Claim(
        "The same, read narrowly",
        "At least 15% under Latent ODE, in every fill at 90%",
        lambda means: _gains(_over(means, "lmos-paper", ["latent-ode"], task="fill", drop=0.9)),
    ),
    Claim(
        "ContiFormer, Latent ODE and Latent MoS fill best (Appendix E.1)",
        "They are the best three of the eight, in geometric mean",
        _leaders,
    ),
    Claim(
        "ContiFormer and Latent ODE struggle with Glycolytic",
        "Each has twice the error of Latent MoS there, or more",
        _glycolytic,
    ),
    Claim(
        "Informer and Autoformer do well only at low drop rates",
        "Each one's error over Latent ODE's is higher at 90% than at 30%",
        _transformers,
    ),
    Claim(
        "Latent MoS scales to the ten channels of the power events (Section 4.3)",
        "It beats all nine in every cell there",
        _events,
    ),
)


def _near_best(means: pd.DataFrame) -> Finding:
    near = _over(means, "lmos", METHODS) <= 1.1
    misses = "; ".join(f"{data} {track} {task} {drop:.0%}" for data, track, task, drop in near.index[~near])
    return f"{near.sum()} of {len(near)}" + (f". It misses: {misses}" if misses else ""), bool(near.mean() >= 0.9)


def _halves(rival: str) -> Claim:
    def check(means: pd.DataFrame) -> Finding:
        ratios = _over(means, "lmos", [rival])
        return f"{number(geometric_mean(ratios))} over {len(ratios)} cells", geometric_mean(ratios) <= 0.5

    return Claim(f"lmos has half the error of {rival}", "At most 0.5, in geometric mean", check)


def _all_learn(means: pd.DataFrame) -> Finding:
    errors = _cells(means, METHODS, data="spiral", track="complete", task="forecast", drop=0.3).iloc[0]
    shares = errors.drop("linear") / errors["linear"]
    return f"The highest is {shares.idxmax()}, at {number(shares.max())}", bool(shares.max() < 0.5)


TARGETS = (
    Claim("lmos is near the best method", "Within 10% of it in 90% of the cells", _near_best),
    _halves("lmos-paper"),
    _halves("latent-ode"),
    Claim("Every method learns", "Under half of linear's error on Spiral's forecast at 30%", _all_learn),
)


def _factor(studies: pd.DataFrame, variant: Variant, base: Variant = variants.PAPER) -> float:
    changed, usual = (rows_of(studies, each)["mse"].mean() + FLOOR for each in (variant, base))
    if np.isnan(changed / usual):
        raise Unmeasured
    return changed / usual


def _ablated(text: str, names: list[str], *, hurts: bool) -> Claim:
    def check(studies: pd.DataFrame) -> Finding:
        factors = {name: _factor(studies, variants.ABLATIONS[name]) for name in names}
        measured = "; ".join(f"{name}: {number(factor)}" for name, factor in factors.items())
        return measured, min(factors.values()) >= 1.5 if hurts else max(factors.values()) <= 0.9

    return Claim(text, f"The error over the whole model's is {'1.5 or more' if hurts else '0.9 or less'}", check)


def _between(studies: pd.DataFrame, panel: str, method: str, start: float, end: float) -> float:
    """The error at `end` over that at `start`, along one line of Fig. 4."""
    line = {at: variant for at, variant in variants.SENSITIVITY[panel] if variant.method == method}
    return _factor(studies, line[end], line[start])


def _concentrated(studies: pd.DataFrame) -> Finding:
    if (weights := gate_weights(studies, variants.PAPER)).empty:
        raise Unmeasured
    heaviest = zip(weights.idxmax(axis=1), weights.max(axis=1), strict=True)
    measured = "; ".join(f"`{expert}` {weight:.2f}" for expert, weight in heaviest)
    return f"The heaviest, by seed: {measured}", bool(weights["rotation*scaling"].mean() >= 0.9)


def _robust(studies: pd.DataFrame) -> Finding:
    rises = {method: _between(studies, "noise", method, 0, 0.3) for method in ("latent-ode", "lmos-paper")}
    return ", ".join(f"{method} {number(rise)}" for method, rise in rises.items()), max(rises.values()) < 10


def _capacity(studies: pd.DataFrame) -> Finding:
    ode, mos = (_between(studies, "latent size", method, 4, 15) for method in ("latent-ode", "lmos-paper"))
    return f"lmos-paper {number(mos)}, latent-ode {number(ode)}", mos <= 0.5 < ode


def _overfits(studies: pd.DataFrame) -> Finding:
    rise = _between(studies, "K0", "lmos-paper", 4, 9)
    return number(rise), rise >= 1.5


STUDIES = (
    Claim("The gate puts 0.97 on rotation times scaling (Section 4.1)", "A mean weight of 0.9 or more", _concentrated),
    Claim("Both latent models are robust to noise (Section 4.3)", "Noise of 0.3 costs under a factor of 10", _robust),
    Claim(
        "Latent MoS gains sharply from a latent size over 5, and Latent ODE does not",
        "From size 4 to 15, the one's error halves and the other's does not",
        _capacity,
    ),
    Claim("A large K0 overfits", "The error at K0 = 9 is 1.5 times that at 4, or more", _overfits),
    _ablated("Sparse gates are crucial (Section 4.4)", ["No sparse gates"], hurts=True),
    _ablated("Rotation and scaling are needed", ["No rotation", "No scaling"], hurts=True),
    _ablated("Taking translation out helps", ["No translation"], hurts=False),
)


def comparison(rows: pd.DataFrame) -> str:
    """Each rule is also put to the paper's own tables."""
    published = published_errors()
    means = by_cell(rows).reindex(published.index)
    lines = ([c.text, c.rule, ": ".join(c.finding(published)[::-1]), *c.finding(means)] for c in COMPARISON)
    return markdown(["Claim", "Rule", "In the paper's tables", "Here", "Verdict"], lines)


def targets(rows: pd.DataFrame) -> str:
    means = by_cell(rows)
    return _judged("Target", TARGETS, means[means.index.get_level_values("data").isin(PAPER)])


def studies(rows: pd.DataFrame) -> str:
    return _judged("Claim", STUDIES, rows)


def _judged(kind: str, claims: Iterable[Claim], results: pd.DataFrame) -> str:
    return markdown([kind, "Rule", "Here", "Verdict"], ([c.text, c.rule, *c.finding(results)] for c in claims))
