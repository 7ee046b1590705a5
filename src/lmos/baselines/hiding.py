"""What the protocol and the methods' own validation have in common when they hide readings."""

import numpy as np
from jaxtyping import Bool, Float, Int

from lmos.baselines.base import Task


def cut_off_for(task: Task, times: int) -> int:
    """Readings are given only from the rows before this one."""
    return times // 2 if task == "forecast" else times


def places_in_line(
    eligible: Bool[np.ndarray, "#series time ..."], luck: Float[np.ndarray, "series time ..."]
) -> Int[np.ndarray, "series time ..."]:
    """Each row's rank by luck within its series, the eligible ones first. Those under n are a random n of them."""
    return np.where(eligible, luck, np.inf).argsort(axis=1).argsort(axis=1)
