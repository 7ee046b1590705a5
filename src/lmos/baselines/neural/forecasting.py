"""What Informer and Autoformer read: the first half of a series, made regular by a spline (Appendix C)."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lmos.baselines.hiding import cut_off_for
from lmos.baselines.neural.network import Question
from lmos.baselines.neural.splines import fill_by_spline


class Halves(NamedTuple):
    past: Float[Array, "past 2*channel"]
    """The spline, and beside it the mask that tells the readings from the filling."""
    blank: Float[Array, "future 2*channel"]
    """Zeros, which stand for the horizon."""

    @property
    def tail(self) -> int:
        """The decoder reads the past from this row on."""
        return len(self.past) // 2

    @property
    def filled(self) -> Float[Array, "past channel"]:
        return self.past[:, : self.past.shape[1] // 2]


def halve(question: Question) -> Halves:
    times = question.observed.shape[1]
    half = cut_off_for("forecast", times)
    past = np.dstack([fill_by_spline(question.observed[:, :half]), question.mask[:, :half]])
    return Halves(jnp.asarray(past), jnp.zeros((len(past), times - half, past.shape[2])))
