"""From twenty logged episodes to a controller.

A pump fills an upper tank that nobody measures, which drains into a lower one. Outflow goes with the square root of the
level. The lower level is read with noise, and half of the readings are lost. The controller then meets a pump that
gives more than it did.
"""

import numpy as np
import pandas as pd

import lmos

NOISE = 0.02
rng = np.random.default_rng(0)


def flow(levels: np.ndarray, pump: float) -> np.ndarray:
    """The two levels one second later."""
    for _ in range(20):
        upper, lower = [0.25, 0.2] * np.sqrt(levels)
        levels = np.maximum(levels + 0.05 * np.array([pump - upper, upper - lower]), 0)
    return levels


def read(levels: np.ndarray) -> float:
    return levels[1] + NOISE * rng.normal() if rng.random() < 0.5 else np.nan


rows = []
for episode in range(20):
    levels, pump = rng.uniform(0.3, 3, 2), 0.3
    for second in range(100):
        pump = rng.uniform(0, 0.6) if rng.random() < 0.05 else pump
        rows.append({"episode": episode, "t": second, "level": read(levels), "pump": pump})
        levels = flow(levels, pump)

model = lmos.LatentMoS(time="t", series="episode", inputs=["pump"]).fit(pd.DataFrame(rows))

state, levels, errors = model.stream(), np.array([0.5, 0.5]), []
for second in range(300):
    state.update(second, {"level": read(levels)})
    pump = model.plan(state, target={"level": 2.5}, bounds={"pump": (0, 0.6)})["pump"][0]
    state.update(second, {"pump": pump})
    levels = flow(levels, 1.1 * pump + 0.02)
    errors.append(levels[1] - 2.5)

offset, spread = np.mean(errors[150:]), np.std(errors[150:])
print(f"Over the last 150 s the level is off its set point by {offset:+.4f} +- {spread:.4f}. The noise is {NOISE}.")
print("Time constants there, in seconds:", np.sort(-1 / np.linalg.eigvals(state.linearize().A).real).round(1))
