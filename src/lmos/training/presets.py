"""The named ways to build and train a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from lmos.model.base import AbstractModel
from lmos.model.paper.model import PaperModel
from lmos.model.paper.spec import PaperSpec
from lmos.model.statespace.model import StateSpaceModel
from lmos.model.statespace.spec import StateSpaceSpec
from lmos.series import Layout, Series
from lmos.training import paper
from lmos.training.loop import Budget
from lmos.training.selection import Selection
from lmos.training.settings import Settings
from lmos.training.statespace import fitting as statespace

Result = TypeVar("Result", covariant=True)


class Fit(Protocol[Result]):
    def __call__(
        self, series: Sequence[Series], layout: Layout, settings: Settings, budget: Budget, *, seed: int
    ) -> Result: ...


class Refit(Protocol):
    def __call__(
        self, model: Any, series: Sequence[Series], layout: Layout, budget: Budget, *, seed: int
    ) -> AbstractModel: ...


@dataclass(frozen=True)
class Preset:
    """A way to fit, and the two classes that rebuild its result from a file: `model(spec(...), key=key)`."""

    model: type[AbstractModel]
    spec: type
    fit: Fit[AbstractModel]
    refit: Refit
    select_experts: Fit[Selection[Any]] | None = None


PRESETS: dict[str, Preset] = {
    "default": Preset(StateSpaceModel, StateSpaceSpec, statespace.fit, statespace.refit),
    "paper": Preset(PaperModel, PaperSpec, paper.fit, paper.refit, paper.select_experts),
}
