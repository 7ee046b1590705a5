"""Sends joblib's work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from lmos.errors import InputError


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send jobs to the Dask scheduler at `address`. Without one, joblib's backend stays as the caller has set it."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('A scheduler needs Dask. Install it with `pip install ".[dask]"`.') from error
    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client, joblib.parallel_config("dask"):
        yield
