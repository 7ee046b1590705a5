"""Data to try lmos on."""

from lmos.datasets.oscillator import predator_prey

__all__ = ["predator_prey"]
