"""Where each weight starts, how far it may go, and which weights share a width that the data then set."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Complex, Float

from lmos.model.statespace.clock import Clock
from lmos.model.statespace.mixture import Features
from lmos.model.statespace.spec import Shape
from lmos.model.statespace.system import START_RANK, UNITS, System
from lmos.training.statespace.sketch import Sketch
from lmos.training.statespace.spectrum import Survey
import os

E = lambda k, d: float(os.environ.get(k, d))


class Weight(NamedTuple):
    """Each part is broadcast to the weight's shape."""

    centre: Any = 0.0
    width: Any = 0.0
    """Of the Gaussian prior. At 0 the weight is fixed."""
    group: Any = ""
    """Weights with the same name here have their widths scaled together, by the evidence."""
    start: Any = None
    """If not at the centre."""


@dataclass(frozen=True)
class Prior:
    """Maps standard normal coordinates to a system."""

    template: System
    centre: Float[np.ndarray, " weight"]
    free: np.ndarray
    width: Float[np.ndarray, " free"]
    groups: np.ndarray
    start: Float[np.ndarray, " free"]

    def system(self, coordinates: Float[np.ndarray, " free"]) -> System:
        flat = self.centre.copy()
        flat[self.free] += self.width * coordinates
        leaves, tree = jax.tree.flatten(self.template)
        parts = np.split(flat, np.cumsum([leaf.size for leaf in leaves])[:-1])
        return tree.unflatten([part.reshape(leaf.shape) for part, leaf in zip(parts, leaves, strict=True)])


def linear_prior(shape: Shape, clock: Clock, seen: Survey, rng: np.random.Generator) -> Prior:
    """First the planes at the spectral peaks, then the short-memory ones, then the levels."""
    channels, local = shape.channels, local_planes(shape.channels)
    modes, channel = shape.planes - 2 * local, np.arange(channels)
    peaks = seen.rates[:modes]
    # Under an input, a spectral peak may be the input's and not a resonance.
    least = np.maximum((0.5 if shape.inputs else 0.01) * peaks.imag, 0.1 / seen.span)
    rates = np.concatenate(
        [
            np.minimum(peaks.real, -least) + 1j * peaks.imag,
            np.repeat([0.5 / seen.gap, 0.05 / seen.span], local) * (0.1j - 1),
        ]
    )

    rows = 0.02 * seen.within[:, None] * (rng.normal(size=(channels, shape.planes, 2)) @ [1, 1j])
    phases = np.pi / 2 * channel[:, None] + rng.uniform(0, 2 * np.pi, (channels, modes)) * (channel[:, None] > 1)
    rows[:, :modes] = np.exp(1j * phases) * seen.within[:, None] * np.sqrt(np.maximum(seen.shares[:modes], 1e-3))
    axis = 1j ** (channel % 2)
    rows[channel, modes + channel // 2] = axis * np.maximum(seen.rough, 0.3 * seen.within)
    rows[channel, modes + local + channel // 2] = axis * np.maximum(seen.between, 0.1 * seen.within)
    weights = _planes(shape, seen, rates, rows, np.log(-4 * rates.real) - (np.arange(shape.planes) < modes), rng)
    return _prior(shape, weights | _curves(shape, clock, seen))


def gated_prior(shape: Shape, seen: Survey, sketch: Sketch, spacing: float, rng: np.random.Generator) -> Prior:
    """The gated planes start as sketched. After them come planes for what that leaves in each channel."""
    gated, channel = shape.gated, np.arange(shape.channels)
    local = (
        np.geomspace(1 / spacing / 4, 1 / seen.span, shape.planes - gated)
        if shape.inputs
        else np.full(shape.planes - gated, 3 / seen.span)
    )
    rates = np.concatenate([sketch.rates, local * (0.1j - 1)])
    rows = 0.005 * seen.within[:, None] * (rng.normal(size=(shape.channels, shape.planes, 2)) @ [1, 1j])
    rows[:, :gated] = sketch.readout[:, :gated] + 1j * sketch.readout[:, gated:-1]
    rows[channel, gated + channel // 2] = 1j ** (channel % 2) * np.hypot(sketch.misread, 0.03 * seen.within)
    log_noise = np.log(np.concatenate([E("QN", 1) * spacing * sketch.unexplained + 1e-6 / seen.span, 4 * local]))
    weights = _planes(shape, seen, rates, rows, log_noise, rng)

    # Training starts each window from the encoder's guess, so the prior of the gated planes is the guesses' own spread.
    own = np.tile(np.arange(shape.planes) < gated, 2)
    mean, factors = np.zeros(len(own)), np.zeros((len(own), min(len(own), START_RANK)))
    mean[own] = sketch.guesses.mean(0)
    factors[own, : 2 * gated] = np.linalg.cholesky(np.cov(sketch.guesses.T) + 0.01 * np.eye(2 * gated))
    weights |= {
        "start.mean": Weight(mean, 1.0 * ~own, "start"),
        "start.by_input": Weight(0, 1.0 * ~own[:, None], "start by input"),
        "start.log_spread": Weight(-2.0 * own, 1.0 * ~own),
        "start.factors": Weight(factors),
        "decoder.offset": Weight(sketch.readout[:, -1], seen.within),
    }
    return _prior(shape, weights | _experts(shape, seen, sketch, rng))


def _prior(shape: Shape, weights: dict[str, Weight]) -> Prior:
    template = System(shape)
    columns: list[list[np.ndarray]] = [[], [], [], []]
    for path, leaf in jax.tree.leaves_with_path(template):
        weight = weights.get(jax.tree_util.keystr(path, simple=True, separator="."), Weight())
        weight = weight._replace(start=weight.centre) if weight.start is None else weight
        for column, part in zip(columns, weight, strict=True):
            column.append(np.broadcast_to(part, leaf.shape).ravel())
    centre, width, groups, start = map(np.concatenate, columns)
    free = np.flatnonzero(width)
    return Prior(template, centre, free, width[free], groups[free], (start - centre)[free] / width[free])


def local_planes(channels: int) -> int:
    """How many planes it takes to give each channel an axis of its own."""
    return (channels + 1) // 2


def _planes(
    shape: Shape,
    seen: Survey,
    rates: Complex[np.ndarray, " plane"],
    rows: Complex[np.ndarray, "channel plane"],
    log_noise: Float[np.ndarray, " plane"],
    rng: np.random.Generator,
) -> dict[str, Weight]:
    speed = np.abs(rates) + 1 / seen.span
    latent_speed = np.tile(speed, 2)[:, None]
    row_width = np.repeat(seen.within[:, None], shape.planes, 1)
    row_width[:, -local_planes(shape.channels) :] = np.hypot(seen.within, seen.between)[:, None]
    row_groups = [f"plane {plane}" if plane >= shape.gated else "" for plane in range(shape.planes)]
    turns, decays = (any(name in expert for expert in shape.experts) for name in ("rotation", "scaling"))
    return {
        "flow.frequency": Weight(rates.imag, 0.5 * speed) if turns else Weight(),
        "flow.log_decay": Weight(np.log(-rates.real), 3) if decays else Weight(np.log(1e-6 / seen.span)),
        "flow.log_noise": Weight(log_noise - 2, 5, start=log_noise),
        "flow.skew": Weight(0, 2),
        "flow.drive": Weight(
            0, 0.5 * latent_speed, start=0.02 * latent_speed * rng.normal(size=(2 * shape.planes, shape.inputs))
        ),
        "start.mean": Weight(0, 1, "start"),
        "start.by_input": Weight(0, 1, "start by input"),
        "start.log_spread": Weight(-0.5, 1.2, start=0),
        "start.factors": Weight(
            0, 0.7, "start factors", 0.1 * rng.normal(size=(2 * shape.planes, min(2 * shape.planes, START_RANK)))
        ),
        "decoder.offset": Weight(seen.offset, row_width[:, -1]),
        "decoder.rows": Weight(0, np.tile(row_width, 2), np.tile(row_groups, 2), np.hstack([rows.real, rows.imag])),
        "decoder.by_input": Weight(0, row_width[:, -1:], "feedthrough"),
        "decoder.log_noise": Weight(2 * np.log(0.3 * seen.rough), 5, start=2 * np.log(0.5 * seen.rough)),
        "decoder.least_noise": Weight((1e-3 * seen.within) ** 2),
    }


def _curves(shape: Shape, clock: Clock, seen: Survey) -> dict[str, Weight]:
    """Each octave of each curve has its own width, so the data decide how smooth it is, or that it is flat."""
    if not shape.waves:
        return {}
    frequencies = np.array(clock.frequencies)
    octaves = np.floor(np.log2(frequencies / frequencies[0]) + 1e-6).astype(int)
    width = 0.7 / np.maximum(frequencies / frequencies[0], 1)
    slow = slice(shape.slow_waves)

    def groups(curve: str) -> np.ndarray:
        return np.array([f"{curve} {octave}" for octave in octaves])

    size = np.hypot(seen.within, np.linalg.norm(seen.mean_curve, axis=1))[:, None]
    means = [groups(f"mean {channel}") for channel in range(shape.channels)]
    return {
        "decoder.mean_curve": Weight(0, size * width, means, seen.mean_curve),
        "decoder.gain_curve": Weight(0, 0.3 * width[slow], groups("gain")[slow]),
        "decoder.noise_curve": Weight(0, 0.3 * width[slow], groups("noise")[slow]),
        "volatility_curve": Weight(0, 0.3 * width[slow], groups("volatility")[slow]),
    }


def _experts(shape: Shape, seen: Survey, sketch: Sketch, rng: np.random.Generator) -> dict[str, Weight]:
    families, speed = Features.families(shape), np.abs(sketch.rates).max() + 1 / seen.span
    gated_axes = np.tile(np.arange(shape.planes) < shape.gated, 2)
    timed = np.arange(sketch.features.weight.shape[1])[::-1] < (families == "clock").sum()

    def head(name: str, width: Any, start: Any = 0.0) -> Weight:
        return Weight(0, width, np.char.add(f"{name} ", families), start)

    return {
        "flow.features.weight": Weight(
            sketch.features.weight * ~timed, 0.7, np.where(timed, "hidden clock", ""), sketch.features.weight
        ),
        "flow.features.reach": Weight(sketch.features.reach),
        "flow.mixture.rotation": head("rotation", 0.1 * speed * (families != "cube"), sketch.rotation),
        "flow.mixture.scaling": head("scaling", 0.1 * speed * (families != "cube"), sketch.scaling),
        "flow.mixture.translation": head("translation", 0.1 * speed, sketch.translation),
        "flow.mixture.gate": head("gate", E("GW", 0.1) * ~np.isin(families, ["one", "square", "cube"])),
        "decoder.unit_rows": Weight(0.4 * rng.normal(size=(UNITS, len(gated_axes))) * gated_axes, 0.7 * gated_axes),
        "decoder.unit_offsets": Weight(np.linspace(-1.5, 1.5, UNITS), 1),
        "decoder.unit_weights": Weight(0, 0.1 * seen.within[:, None], "bend"),
        "decoder.log_curvature": Weight(2 * np.log(0.1 * seen.within), 4, start=2 * np.log(E("CV", 0.7) * seen.within)),
        "log_curvature": Weight(np.log(0.01 * speed), 4),
    }
