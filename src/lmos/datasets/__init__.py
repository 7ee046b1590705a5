"""Data to try lmos on."""

from lmos.datasets.events import load_events

__all__ = ["load_events"]
