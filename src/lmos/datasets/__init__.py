"""Data to try lmos on, and to compare it on."""

from lmos.datasets.base import Dataset
from lmos.datasets.catalog import dataset
from lmos.datasets.oscillator import predator_prey
from lmos.datasets.table import from_table

__all__ = ["Dataset", "dataset", "from_table", "predator_prey"]
