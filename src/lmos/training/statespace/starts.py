"""Where each weight starts and how far it may go, in terms of what the survey and the sketch saw."""

from typing import Any

import numpy as np
from jaxtyping import Complex, Float

from lmos.model.statespace.clock import Clock
from lmos.model.statespace.mixture import Features
from lmos.model.statespace.planes import to_planes
from lmos.model.statespace.spec import Shape
from lmos.model.statespace.system import START_RANK, UNITS, System
from lmos.training.statespace.prior import Prior, Weight
from lmos.training.statespace.sketch import Sketch
from lmos.training.statespace.spectrum import Survey

Weights = dict[str, Weight]


def local_planes(channels: int) -> int:
    """How many planes it takes to give each channel an axis of its own."""
    return (channels + 1) // 2


def linear_prior(shape: Shape, clock: Clock, seen: Survey, peaks: int, rng: np.random.Generator) -> Prior:
    """First the planes for the modes, then the short-memory ones, then the levels.

    The first `peaks` modes start at the spectral peaks and the others are left unread. With none, the first mode is
    a smooth wander, much like a Matern kernel.
    """
    local, channel = local_planes(shape.channels), np.arange(shape.channels)
    modes, plane = shape.planes - 2 * local, np.arange(shape.planes)
    found = seen.rates[:modes]
    # Under an input, a spectral peak may be the input's and not a resonance.
    least_decay = np.maximum((0.5 if shape.inputs else 0.01) * found.imag, 0.1 / seen.span)
    local_decay = np.repeat([0.5 / seen.gap, 0.05 / seen.span], local)
    rates = np.concatenate([np.minimum(found.real, -least_decay) + 1j * found.imag, local_decay * (0.1j - 1)])
    shares, wander = np.maximum(seen.shares[:modes], 1e-3), (plane == 0) & (peaks == 0)
    if not peaks:
        rates[0], shares[0] = (1j - 1) * np.clip(found[0].imag, 3 / seen.span, 0.5 / seen.gap), 1

    rows = _faint_rows(shape, 0.02 * seen.within, rng)
    phases = np.pi / 2 * channel[:, None] + rng.uniform(0, 2 * np.pi, (len(channel), modes)) * (channel[:, None] > 1)
    rows[:, :modes] = np.exp(1j * phases) * seen.within[:, None] * np.sqrt(shares)
    axis = 1j ** (channel % 2)
    rows[channel, modes + channel // 2] = axis * np.maximum(seen.rough, 0.3 * seen.within)
    rows[channel, modes + local + channel // 2] = axis * np.maximum(seen.between, 0.1 * seen.within)
    rows[:, max(peaks, 1) : modes] = 0

    steady = np.log(-4 * rates.real)  # The noise that holds each axis at unit variance.
    log_noise = steady - ((plane < modes) & ~wander)
    weights = _planes(shape, seen, rates, rows, rng) | _curves(shape, clock, seen)
    weights["flow.log_noise"] = Weight(log_noise - 2 * ~wander, np.where(wander, 1, 5), start=log_noise)
    weights["flow.skew"] = Weight(-3.0 * wander, np.where(wander, 1, 2))
    return Prior.of(System(shape), weights)


def gated_prior(
    shape: Shape, seen: Survey, sketch: Sketch, spacing: float, widest: float, rng: np.random.Generator
) -> Prior:
    """The gated planes start as sketched. After them come planes for what that leaves in each channel."""
    gated, channel = shape.gated, np.arange(shape.channels)
    fastest, slowest = (0.25 / spacing, 1 / seen.span) if shape.inputs else (3 / seen.span,) * 2
    decay = np.geomspace(fastest, slowest, shape.planes - gated)
    rows = _faint_rows(shape, 0.005 * seen.within, rng)
    rows[:, :gated] = to_planes(sketch.readout[:, :-1])
    rows[channel, gated + channel // 2] = 1j ** (channel % 2) * np.hypot(sketch.misread, 0.03 * seen.within)
    log_noise = np.log(np.concatenate([spacing * sketch.unexplained + 1e-6 / seen.span, 4 * decay]))

    # Training starts each window from the encoder's guess, so the gated planes' prior is the guesses' own spread.
    own = np.tile(np.arange(shape.planes) < gated, 2)
    mean, factors = np.zeros(len(own)), np.zeros((len(own), min(len(own), START_RANK)))
    mean[own] = sketch.guesses.mean(0)
    factors[own, : 2 * gated] = np.linalg.cholesky(np.cov(sketch.guesses.T) + 0.01 * np.eye(2 * gated))
    weights = _planes(shape, seen, np.concatenate([sketch.rates, decay * (0.1j - 1)]), rows, rng) | {
        "flow.log_noise": Weight(log_noise - 2, 5, start=log_noise),
        "flow.skew": Weight(0, 2),
        "decoder.offset": Weight(sketch.readout[:, -1], seen.within),
    }
    weights |= _experts(shape, seen, sketch.rates, sketch.features, widest) | _bends(shape, seen, rng)
    for name in ("rotation", "scaling", "translation"):
        weights[f"flow.mixture.{name}"] = weights[f"flow.mixture.{name}"]._replace(start=getattr(sketch, name))
    return Prior.of(System(shape), weights | _gated_start(own, mean, factors))


def resumed_prior(system: System, clock: Clock, seen: Survey, widest: float, rng: np.random.Generator) -> Prior:
    """For going on from a system that has been trained or realised."""
    shape, flow = system.shape, system.flow
    rates = -np.exp(flow.log_decay) + 1j * flow.frequency
    weights = _planes(shape, seen, rates, to_planes(system.decoder.rows), rng)
    weights |= {"flow.log_noise": Weight(width=5), "flow.skew": Weight(width=2)}
    if shape.shocks:
        weights["flow.shocks"] = Weight(width=np.tile(np.sqrt(np.abs(rates) + 1 / seen.span), 2)[:, None] / 2)
    if shape.gated:
        own = np.tile(np.arange(shape.planes) < shape.gated, 2)
        weights |= _experts(shape, seen, rates[: shape.gated], flow.features, widest) | _bends(shape, seen, rng)
        weights |= _gated_start(own, 0, 0)
    return Prior.resuming(system, weights if shape.gated else weights | _curves(shape, clock, seen))


def _gated_start(own: np.ndarray, mean: Any, factors: Any) -> Weights:
    return {
        "start.mean": Weight(mean, 1.0 * ~own, "start"),
        "start.by_input": Weight(0, 1.0 * ~own[:, None], "start by input"),
        "start.log_spread": Weight(-2.0 * own, 1.0 * ~own),
        "start.factors": Weight(factors),
    }


def _bends(shape: Shape, seen: Survey, rng: np.random.Generator) -> Weights:
    own = np.tile(np.arange(shape.planes) < shape.gated, 2)
    return {
        "decoder.unit_rows": Weight(0.4 * rng.normal(size=(UNITS, len(own))) * own, 0.7 * own),
        "decoder.unit_offsets": Weight(np.linspace(-1.5, 1.5, UNITS), 1),
        "decoder.unit_weights": Weight(0, 0.1 * seen.within[:, None], "bend", widest=30),
        "decoder.log_curvature": Weight(2 * np.log(0.1 * seen.within), 4, start=2 * np.log(0.7 * seen.within)),
    }


def _faint_rows(shape: Shape, size: Float[np.ndarray, " channel"], rng: np.random.Generator) -> np.ndarray:
    """At exactly zero a row has no gradient."""
    return size[:, None] * (rng.normal(size=(shape.channels, shape.planes, 2)) @ [1, 1j])


def _planes(
    shape: Shape,
    seen: Survey,
    rates: Complex[np.ndarray, " plane"],
    rows: Complex[np.ndarray, "channel plane"],
    rng: np.random.Generator,
) -> Weights:
    """Each plane's rows share a width, so the evidence can switch the plane off. A row given as zero stays so."""
    speed, latent = np.abs(rates) + 1 / seen.span, 2 * shape.planes
    # A held input adds to a plane's speed, and an impulse to its state.
    drive, spread = np.where(seen.kicks, 4, np.tile(speed, 2)[:, None]), np.hypot(seen.within, seen.between)
    level = np.arange(shape.planes) >= shape.planes - local_planes(shape.channels)
    row_width = np.where(level, spread[:, None], seen.within[:, None]) * (rows != 0)
    # The gated planes' rows are in no group: narrowing them would only blow up the state, and the filter with it.
    row_groups = [f"plane {plane}" if plane >= shape.gated else "" for plane in range(shape.planes)]
    # Some smooth curve passes through any few readings, so short runs must give strong proof of being free of noise.
    noise_width = np.clip(seen.run / 5, 0.5, 5)
    return {
        "flow.frequency": Weight(rates.imag, 0.5 * speed) if shape.has("rotation") else Weight(),
        "flow.log_decay": Weight(np.log(-rates.real), 3) if shape.has("scaling") else Weight(np.log(1e-6 / seen.span)),
        "flow.drive": Weight(0, 0.5 * drive, start=0.02 * drive * rng.normal(size=(latent, shape.inputs))),
        "start.mean": Weight(0, 1, "start"),
        "start.by_input": Weight(0, 1, "start by input"),
        "start.log_spread": Weight(-0.5, 1.2, start=0),
        "start.factors": Weight(0, 0.7, "start factors", 0.1 * rng.normal(size=(latent, min(latent, START_RANK)))),
        "decoder.offset": Weight(seen.offset, spread),
        "decoder.rows": Weight(0, np.tile(row_width, 2), np.tile(row_groups, 2), np.hstack([rows.real, rows.imag])),
        "decoder.by_input": Weight(0, spread[:, None], "feedthrough"),
        "decoder.log_noise": Weight(2 * np.log(0.3 * seen.rough), noise_width, start=2 * np.log(0.5 * seen.rough)),
        "decoder.least_noise": Weight((1e-3 * seen.within) ** 2),
    }


def _curves(shape: Shape, clock: Clock, seen: Survey) -> Weights:
    """Each octave of a mean curve has its own width, so the data decide how smooth it is, or that it is flat."""
    if not shape.waves:
        return {}
    harmonics = np.array(clock.frequencies) / clock.frequencies[0]
    width, octaves = 0.7 / np.maximum(harmonics, 1), np.floor(np.log2(harmonics) + 1e-6)
    size = np.hypot(seen.within, np.linalg.norm(seen.mean_curve, axis=1))[:, None]
    groups = [[f"mean {channel} {octave}" for octave in octaves] for channel in range(shape.channels)]
    room = 0.02 if shape.inputs and clock.start is not None else 1
    # A spread that is free to follow the readings overfits them badly, so these two may only narrow.
    slow = 0.3 * width[: shape.slow_waves]
    return {
        "decoder.mean_curve": Weight(0, room * size * width, groups, seen.mean_curve, widest=3 / room),
        "decoder.gain_curve": Weight(0, slow, "gain", widest=1),
        "volatility_curve": Weight(0, slow, "volatility", widest=1),
    }


def _experts(
    shape: Shape, seen: Survey, rates: Complex[np.ndarray, " gated"], features: Features, widest: float
) -> Weights:
    """Each expert has a width for each family of features, so it keeps the families that its law needs."""
    families, speed, hidden = Features.families(shape), np.abs(rates).max() + 1 / seen.span, features.weight
    timed = np.arange(hidden.shape[1])[::-1] < (families == "clock").sum()

    def head(name: str, width: float, *without: str) -> Weight:
        return Weight(0, width * ~np.isin(families, without), np.char.add(f"{name} ", families), widest=widest)

    return {
        "flow.features.weight": Weight(hidden * ~timed, 0.7, np.where(timed, "hidden clock", ""), hidden, widest=30),
        "flow.features.reach": Weight(features.reach),
        "flow.mixture.rotation": head("rotation", 0.1 * speed, "cube"),
        "flow.mixture.scaling": head("scaling", 0.1 * speed, "cube"),
        "flow.mixture.translation": head("translation", 0.1 * speed),
        "flow.mixture.gate": head("gate", 0.1, "one", "square", "cube"),
        "log_curvature": Weight(np.log(0.01 * speed), 4),
    }
