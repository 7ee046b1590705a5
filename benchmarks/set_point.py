"""`plan()` with its default settings on a plant that had no part in its design, and the time that a warm loop takes.

A cooled reactor. The reaction's rate follows Arrhenius' law, the concentration is hidden, and half of the temperature
readings are lost. In the second run of each set point the feed is 2 K warmer than it ever was in training.
"""

import time

import numpy as np
import pandas as pd
from scipy.integrate import odeint

import lmos

STEP, NOISE, COOLANT = 0.1, 0.1, (285.0, 302.0)
"""In minutes and kelvin."""


def advance(state, coolant, feed=350.0):
    def speed(state, _):
        concentration, temperature = state
        reaction = 7.2e10 * np.exp(-8750 / temperature) * concentration
        return 1 - concentration - reaction, feed - temperature + 209 * reaction + 2.09 * (coolant - temperature)

    return odeint(speed, state, [0, STEP])[-1]


def read(state, rng):
    return state[1] + NOISE * rng.normal() if rng.random() < 0.5 else np.nan


def episodes(rng):
    rows = []
    for episode in range(20):
        state, coolant = rng.uniform([0.85, 308], [0.98, 324]), rng.uniform(*COOLANT)
        for step in range(100):
            coolant = rng.uniform(*COOLANT) if rng.random() < 0.1 else coolant
            rows.append((episode, step * STEP, read(state, rng), coolant))
            state = advance(state, coolant)
    return pd.DataFrame(rows, columns=["episode", "t", "temperature", "coolant"])


def hold(model, goal, feed, rng):
    """The true temperature's misses, and the seconds of each update and each plan."""
    plant, state, found = np.array([0.95, 312.0]), model.stream(), []
    for step in range(200):
        reading, start = {"temperature": read(plant, rng)}, time.perf_counter()
        state.update(step * STEP, reading)
        updated = time.perf_counter()
        plan = model.plan(state, {"temperature": goal}, bounds={"coolant": COOLANT})
        found.append((plant[1] - goal, updated - start, time.perf_counter() - updated))
        state.update(step * STEP, {"coolant": plan["coolant"][0]})
        plant = advance(plant, plan["coolant"][0], feed)
    return np.transpose(found)


if __name__ == "__main__":
    print("| Seed | Set point, K | Feed, K | Mean miss, K | RMS miss, K | Update, ms | Plan, ms |\n" + "|---" * 7 + "|")
    for seed in range(2):
        rng = np.random.default_rng(seed)
        model = lmos.LatentMoS("t", "episode", inputs=["coolant"], random_state=seed).fit(episodes(rng), progress=False)
        for goal, feed in [(316, 350), (316, 352), (325, 350), (325, 352)]:
            misses, updates, plans = hold(model, goal, feed, rng)[:, 100:]
            figures = f"{misses.mean():+.3f} | {np.sqrt(np.mean(misses**2)):.3f} | {1e3 * np.median(updates):.2f}"
            print(f"| {seed} | {goal} | {feed} | {figures} | {1e3 * np.median(plans):.1f} |", flush=True)
