"""The default preset's fit: its settings, and one block for each group of channels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import scipy

from lmos.errors import InputError
from lmos.model.statespace.block import Block
from lmos.model.statespace.model import StateSpaceModel
from lmos.model.statespace.programs import one_thread
from lmos.model.statespace.spec import EXPERTS, StateSpaceSpec
from lmos.series import Layout, Series
from lmos.training.loop import Budget
from lmos.training.settings import Settings
from lmos.training.statespace.growth import grow_block, regrow_block

BLOCK_CHANNELS = 12
USUAL_SECONDS = 40.0
"""A `max_time` beyond this buys more windows and more passes over them."""


def fit(
    series: Sequence[Series],
    layout: Layout,
    settings: Settings,
    budget: Budget,
    *,
    seed: int,
    spectral_start: bool = True,
) -> StateSpaceModel:
    """Without `spectral_start`, an ablation, the rates start at random."""
    settings = _checked(settings)
    if settings.use_clock is False:
        layout = replace(layout, clock="none")
    groups = _group_channels(series, layout.channels)
    grow = partial(grow_block, settings=settings, spectral_start=spectral_start)
    return _by_blocks([(channels, grow) for channels in groups], series, layout, budget, seed)


def refit(
    model: StateSpaceModel, series: Sequence[Series], layout: Layout, budget: Budget, *, seed: int
) -> StateSpaceModel:
    return _by_blocks(
        [(block.spec.channels, partial(regrow_block, block)) for block in model.blocks], series, layout, budget, seed
    )


def _by_blocks(
    growers: Sequence[tuple[tuple[int, ...], Callable[..., Block]]],
    series: Sequence[Series],
    layout: Layout,
    budget: Budget,
    seed: int,
) -> StateSpaceModel:
    effort = max(1.0, (budget.max_time or 0) / USUAL_SECONDS) ** 1.4 / np.sqrt(len(growers))
    blocks = []
    with one_thread():
        for number, (channels, grow) in enumerate(growers):
            own = [each.channels(channels) for each in series]
            share, rng = budget.share(1 / (len(growers) - number)), np.random.default_rng([seed, number])
            block = grow(own, replace(layout, channels=len(channels)), effort, share, rng)
            blocks.append(replace(block, spec=replace(block.spec, channels=channels)))
    return StateSpaceModel(StateSpaceSpec(tuple(block.spec for block in blocks)), blocks=blocks)


def _checked(settings: Settings) -> Settings:
    for name in ("levels", "encoder", "loss"):
        if getattr(settings, name) is not None:
            raise InputError(f"`{name}` is a setting of preset='paper'. Choose that preset, or leave it unset.")
    # Commuting factors make the same expert in either order.
    known = {frozenset(name.split("*")): name for name in EXPERTS}
    asked = [frozenset(name.split("*")) for name in settings.experts or EXPERTS]
    if unknown := [name for name, factors in zip(settings.experts or (), asked, strict=False) if factors not in known]:
        raise InputError(
            f"The default preset mixes only experts that commute, which are {', '.join(EXPERTS)}, but got "
            f"{unknown[0]!r}. Other experts go with preset='paper'."
        )
    return replace(
        settings, experts=tuple(dict.fromkeys(known[factors] for factors in asked)), top_k=settings.top_k or 4
    )


def _group_channels(series: Sequence[Series], channels: int) -> list[tuple[int, ...]]:
    """As few groups as will hold the channels, with those that move together in the same one."""
    if channels <= BLOCK_CHANNELS:
        return [tuple(range(channels))]
    values = np.concatenate([each.values for each in series[:1000]])
    values = np.nan_to_num(values[:: len(values) // 20_000 + 1])
    values /= np.linalg.norm(values, axis=0) + 1e-12
    order = scipy.cluster.hierarchy.leaves_list(
        scipy.cluster.hierarchy.linkage(
            np.maximum(1 - np.abs(values.T @ values), 0)[np.triu_indices(channels, 1)], "average"
        )
    )
    return [tuple(sorted(part.tolist())) for part in np.array_split(order, -(-channels // BLOCK_CHANNELS))]
