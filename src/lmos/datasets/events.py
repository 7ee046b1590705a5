"""Faults on the Illinois 200-bus grid, as `scripts/simulate_events.py` simulates them."""

from importlib.resources import files

import numpy as np

from lmos.datasets.base import Dataset


def events() -> Dataset:
    """Ten channels of five machines after each of 20 faults. No fault is in both training and test."""
    with (files("lmos.datasets") / "events.npz").open("rb") as file, np.load(file) as arrays:
        return Dataset(arrays["time"], arrays["train"], arrays["test"], noiseless=True)
