"""Simulated faults on a power grid, as measured at its generators.

`events.npz` was simulated with ANDES 2.0 on ACTIVSg200, the synthetic Illinois 200-bus grid of Texas A&M University
(Birchfield et al. 2017). It holds 20 three-phase faults at random buses above 100 kV (50 to 120 ms, reactance 0.005 to
0.05), each seen at 5 random running machines, and sampled at 30 Hz from 0.1 s after the fault is cleared.
"""

from importlib.resources import files

import numpy as np
import pandas as pd

from lmos.data.arrays import table_of


def load_events() -> tuple[pd.DataFrame, pd.DataFrame]:
    """80 series to train on and 20 from other faults to test on: `id`, `t` in seconds, and ten channels."""
    with files(__package__).joinpath("events.npz").open("rb") as file, np.load(file) as stored:
        time, channels = stored["time"], stored["channels"].tolist()
        train, test = (
            table_of(stored[part], time, None, time="t", series="id", channels=channels, inputs=None)[0]
            for part in ("train", "test")
        )
    return train, test
