"""How tests compile, and a cheap model that stands in for the real ones wherever a test is about tables."""

from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lmos import LatentMoS
from lmos.model.base import AbstractModel
from lmos.series import Prediction
from lmos.training.presets import PRESETS, Preset
from lmos.training.statespace import growth


def pytest_collection_modifyitems(items):
    """The long modules first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: not item.get_closest_marker("trains"))


@pytest.fixture(scope="module", autouse=True)
def compilation(request):
    """Most tests would spend longer optimising their programs than running them. None may use the user's cache."""
    jax.config.update("jax_disable_most_optimizations", not request.node.get_closest_marker("trains"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", "")
        yield


@pytest.fixture
def linear_only(monkeypatch):
    """For a linear plant, on which trying the experts would take most of the test's time."""
    monkeypatch.setattr(growth, "gated_candidates", lambda *_, **__: ())


@dataclass(frozen=True)
class Shape:
    channels: int
    inputs: int


@dataclass(frozen=True)
class LinesSpec:
    shape: Shape
    impulses: tuple[int, ...]
    dof: float = np.inf


class Lines(AbstractModel):
    """Straight lines between readings, once a linear function of the inputs in force is taken out."""

    spec: LinesSpec = eqx.field(static=True)
    gain: np.ndarray
    noise: jax.Array

    def __init__(self, spec, *, key):
        self.spec = spec
        self.gain = np.zeros((spec.shape.inputs, spec.shape.channels))
        self.noise = jnp.asarray(0.01)

    def predict(self, series, queries):
        return [self._answer(*pair) for pair in zip(series, queries, strict=True)]

    def _answer(self, series, query):
        drive = series.inputs @ self.gain
        mean = drive[np.maximum(np.searchsorted(series.times, query.times, "right") - 1, 0)]
        for channel, residual in enumerate((series.values - drive).T):
            if (seen := ~np.isnan(residual)).any():
                mean[:, channel] += np.interp(query.times, series.times[seen], residual[seen])
        return Prediction(mean, np.full(mean.shape, 0.03), np.full(mean.shape, float(self.noise)), self.spec.dof)


@dataclass(frozen=True)
class Call:
    """What a preset was asked to fit."""

    series: list
    layout: object
    settings: object
    budget: object
    seed: int


@pytest.fixture
def fits(monkeypatch):
    """Puts `Lines` in place of the default preset, and lists the calls to it."""
    calls = []

    def fit(series, layout, settings, budget, *, seed):
        calls.append(Call(series, layout, settings, budget, seed))
        budget.report("training", 1.0)
        inputs, values = (np.concatenate([getattr(one, name) for one in series]) for name in ("inputs", "values"))
        model = Lines(LinesSpec(Shape(layout.channels, layout.inputs), layout.impulses), key=None)
        return eqx.tree_at(lambda lines: lines.gain, model, np.linalg.lstsq(inputs, np.nan_to_num(values))[0])

    def refit(model, series, layout, budget, *, seed):
        return fit(series, layout, None, budget, seed=seed)

    monkeypatch.setitem(PRESETS, "default", Preset(Lines, LinesSpec, fit, refit))
    return calls


@pytest.fixture
def fit(fits):
    """Fits the stand-in on a table, with any settings of `LatentMoS`."""
    return lambda data, **settings: LatentMoS(**settings).fit(data)
