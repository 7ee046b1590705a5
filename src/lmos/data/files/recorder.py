"""COMTRADE records (IEEE C37.111), as relays and fault recorders write them."""

from pathlib import Path

import comtrade
import numpy as np
import pandas as pd

from lmos.data.files.days import with_century
from lmos.data.files.delimited import decoded
from lmos.data.files.limits import check_bytes, check_shape
from lmos.data.files.names import unused
from lmos.errors import InputError


def is_record(path: Path) -> bool:
    """Whether `path` is a record's `.cff` file, its `.cfg` file, or the `.dat` file beside that."""
    suffix = path.suffix.lower()
    return suffix in (".cfg", ".cff") or (suffix == ".dat" and _beside(path, ".cfg").exists())


def read_record(path: Path, encoding: str | None) -> pd.DataFrame:
    """A `time` column, then the analog channels in their own units, then the status channels."""
    record = comtrade.Comtrade(use_numpy_arrays=True, use_double_precision=True, ignore_warnings=True)
    if path.suffix.lower() == ".cff":
        check_bytes(path.stat().st_size)
        record.load(str(path))
    else:
        settings, samples = decoded(_beside(path, ".cfg").read_bytes(), encoding), _beside(path, ".dat")
        if not samples.exists():
            raise InputError(f"A COMTRADE record keeps its samples in {samples.name}, which is not there.")
        check_bytes(samples.stat().st_size)
        record.cfg.read(settings)
        check_shape(record.cfg.sample_rates[-1][1], record.cfg.channels_count)
        record.read(settings, samples.read_bytes())

    seconds = np.asarray(record.time)
    # The library leaves zeros in place of the samples that a file lacks.
    if len(seconds) == 0 or (len(seconds) > 1 and seconds[-1] == 0):
        raise InputError(f"It ends before the {record.total_samples:,} samples that its configuration announces.")
    start = record.start_timestamp
    if start.year < 100 and (start.year, start.month, start.day) != (1, 1, 1):  # the 1991 edition has two digits
        start = start.replace(year=with_century(start.year))
    table = {"time": pd.Timestamp(start) + pd.to_timedelta(seconds, unit="s") if start.year > 1 else seconds}
    names = [*record.analog_channel_ids, *record.status_channel_ids]
    for name, values in zip(names, [*record.analog, *record.status], strict=True):
        table[unused(name.strip() or "channel", table)] = np.asarray(values, dtype=float)
    return pd.DataFrame(table)


def _beside(path: Path, suffix: str) -> Path:
    spellings = [path.with_suffix(suffix), path.with_suffix(suffix.upper())]
    return next(filter(Path.exists, spellings), spellings[0])
