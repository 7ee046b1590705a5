"""What the figures need of a fit beyond its error. It goes into the results as JSON, so they redraw without a fit."""

import json
from typing import Any

import numpy as np
from jaxtyping import Float

from lmos.baselines.base import Values
from lmos.bench.protocol import Question

PATHS = 3
"""How many test series' latent paths are kept."""


def curve(predictor: Any, question: Question, answer: Values) -> str:
    """The first test series as answered, for Fig. 6."""
    return _text(curve=answer[0])


def paper_curves(predictor: Any, question: Question, answer: Values) -> str:
    """Also the paper preset's latent paths, for Fig. 2."""
    return _text(curve=answer[0], latent=principal_plane(predictor.latent(question.given[:PATHS])))


def latent_ode_curves(predictor: Any, question: Question, answer: Values) -> str:
    """Also the Latent ODE's paths, from the mean of each posterior."""
    import jax

    from lmos.baselines.neural.network import Question as Posed

    network, given, times = predictor.network, question.given[:PATHS], question.given.shape[1]
    shown = network.prepare(Posed(given, np.full(len(given), times), np.random.default_rng(0)))
    paths = jax.jit(jax.vmap(lambda readings: network.path(network.encoder(readings).mean, times)))(shown.readings)
    return _text(curve=answer[0], latent=principal_plane(np.asarray(paths)))


def gates(predictor: Any, question: Question, answer: Values) -> str:
    """The paper preset's mean weight on each expert, for Section 4.1."""
    return _text(**predictor.gates(question.given))


def principal_plane(paths: Float[np.ndarray, "series time latent"]) -> Float[np.ndarray, "series time 2"]:
    """The states' first two principal components, scaled together into [-1, 1]."""
    centred = paths - paths.mean(axis=(0, 1))
    plane = centred @ np.linalg.svd(np.concatenate(centred), full_matrices=False).Vh[:2].T
    return plane / (np.abs(plane).max() or 1)


def _text(**arrays: Any) -> str:
    rounded = {name: np.asarray(each, float).round(3).tolist() for name, each in arrays.items()}
    return json.dumps(rounded, separators=(",", ":"))
