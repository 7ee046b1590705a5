"""The form that every data set of a comparison has."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from lmos.errors import InputError

TEST_SHARE = 0.2
FEWEST_SERIES = 10


@dataclass(frozen=True)
class Dataset:
    """Training and test series on one even grid of times. NaN is a value that was never measured."""

    time: Float[np.ndarray, " time"]
    train: Float[np.ndarray, "series time channel"]
    test: Float[np.ndarray, "held time channel"]
    noiseless: bool = False
    """Whether it is a simulation, to which the thinned track adds noise."""

    def __post_init__(self) -> None:
        shapes = np.shape(self.time), np.shape(self.train), np.shape(self.test)
        if len(shapes[1]) != 3 or shapes[1][1:] != shapes[2][1:] or shapes[0] != shapes[1][1:2] or 0 in shapes[2]:
            raise InputError(f"Expected times, and two arrays shaped (series, time, channel), but got shapes {shapes}.")
        if np.isnan(self.train).all(axis=(0, 1)).any():
            raise InputError("A channel has no reading in the training series. Leave it out.")

    @classmethod
    def split(
        cls, time: Float[np.ndarray, " time"], series: Float[np.ndarray, "all time channel"], *, noiseless: bool = False
    ) -> "Dataset":
        """With a fifth of the series held out at random, and the same ones every time."""
        if len(series) < FEWEST_SERIES:
            raise InputError(f"A comparison needs {FEWEST_SERIES} series, but there are only {len(series)}.")
        held = round(TEST_SHARE * len(series))
        test, train = np.split(np.random.default_rng(0).permutation(series), [held])
        return cls(time, train, test, noiseless)
