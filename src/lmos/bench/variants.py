"""The fits of the sensitivity, ablation and sample studies. Those that two studies share have one name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lmos.model.experts import PAPER_EXPERTS, PRIMITIVES

DATA = "glycolytic"
"""The paper's choice (Sections 4.3 and 4.4)."""


@dataclass(frozen=True)
class Variant:
    """A method with some settings changed, or some change to its data."""

    method: str
    name: str = "usual"
    changes: dict[str, Any] = field(default_factory=dict)
    noise: float | None = None
    series: int | None = None


def changed(method: str, **changes: Any) -> Variant:
    return Variant(method, " ".join(f"{name}={value}" for name, value in changes.items()), changes)


def _noisy(variant: Variant, noise: float) -> Variant:
    return Variant(variant.method, f"noise={noise}", variant.changes, noise) if noise else variant


def _without(primitive: str) -> Variant:
    experts = tuple(expert for expert in PAPER_EXPERTS if primitive not in expert)
    return Variant("lmos-paper", f"no {primitive}", {"experts": experts})


def trained_on(method: str, series: int) -> Variant:
    return Variant(method, f"series={series}", series=series)


PAPER, DEFAULT = Variant("lmos-paper"), Variant("lmos")
LATENT_ODE = changed("latent-ode", latent_size=15)
"""At the paper preset's size, as in Fig. 4."""
NOISES, SIZES, TOP_KS, SERIES = (0, 0.1, 0.3), (4, 8, 15, 30), (1, 2, 4, 9), (5, 10, 20, 40, 80)

SENSITIVITY: dict[str, Sequence[tuple[float, Variant]]] = {
    "noise": [(noise, _noisy(variant, noise)) for variant in (LATENT_ODE, PAPER, DEFAULT) for noise in NOISES],
    "latent size": [(size, changed("latent-ode", latent_size=size)) for size in SIZES]
    + [(size, PAPER if size == 15 else changed("lmos-paper", latent_size=size)) for size in SIZES],
    "K0": [(top_k, PAPER if top_k == 2 else changed("lmos-paper", top_k=top_k)) for top_k in TOP_KS],
}
"""For each panel of Fig. 4, its points."""

ABLATIONS = {
    "Whole model": PAPER,
    "No sparse gates": changed("lmos-paper", top_k=len(PAPER_EXPERTS)),
    **{f"No {primitive}": _without(primitive) for primitive in PRIMITIVES},
    "No second-order experts": Variant("lmos-paper", "first order", {"experts": tuple(PRIMITIVES)}),
    "No coarse level": Variant("lmos-paper", "fine level", {"levels": (5,)}),
    "No fine level": Variant("lmos-paper", "coarse level", {"levels": (2,)}),
}
"""Fig. 5."""

_PARALLEL = changed("lmos-paper", encoder="parallel")
CHANGES = {
    "Commuting flow": (_PARALLEL, changed("lmos-unconditioned", spectral_start=False)),
    "Spectral start": (changed("lmos", spectral_start=False), DEFAULT),
    "Time-parallel encoder": (PAPER, _PARALLEL),
    "Conditioning": (Variant("lmos-unconditioned"), DEFAULT),
    "Gates blind to the time": (PAPER, changed("lmos-paper", use_clock=False)),
}
"""For each of the default's five changes, the nearest pair of models without it and with it."""
