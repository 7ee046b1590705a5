"""The data sets by name."""

from collections.abc import Callable
from pathlib import Path

from lmos.data.frames import listed
from lmos.datasets import public, systems
from lmos.datasets.base import Dataset
from lmos.datasets.events import events
from lmos.errors import InputError

SIMULATED: dict[str, Callable[[], Dataset]] = {
    "spiral": systems.spiral,
    "glycolytic": systems.glycolytic,
    "lotka": systems.lotka,
    "events": events,
}
MEASURED: dict[str, Callable[[Path | None], Dataset]] = {
    "load": public.load,
    "solar": public.solar,
    "air": public.air,
    "ecg": public.ecg,
    "solar-nist": public.solar_nist,
}
NAMES = (*SIMULATED, *MEASURED)
PAPER = ("spiral", "glycolytic", "lotka", "load", "solar", "events", "air", "ecg")
"""In the order of the paper's tables."""
STAND_INS = ("load", "solar", "events")
"""Of the same kind as the paper's, from another source."""


def dataset(name: str, folder: str | Path | None = None) -> Dataset:
    """Measured data is read from the publisher's files under `folder`."""
    if name in SIMULATED:
        return SIMULATED[name]()
    if name in MEASURED:
        return MEASURED[name](None if folder is None else Path(folder).expanduser())
    raise InputError(f"There is no data set or file {name!r}. The data sets are {listed(NAMES)}.")
