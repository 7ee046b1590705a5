"""Curves with bands, a period and a half-life from twelve cultures, and a check against a spline.

A reporter's rhythm dies away at two doses. Each culture is sampled 8 times, on its own schedule, in duplicate.
"""

import numpy as np
import pandas as pd

import lmos

PERIOD, HALF_LIFE = 24.0, 40.0
rng = np.random.default_rng(0)

rows = []
for culture in range(12):
    dose, strength = [1, 5][culture % 2], rng.uniform(2.5, 3.5)
    for hour in np.sort(rng.uniform(0, 96, 8)).round(1):
        rhythm = strength * 0.5 ** (hour / HALF_LIFE) * np.cos(2 * np.pi * hour / PERIOD)
        rows += [(f"C{culture}", dose, hour, 5 + 0.4 * dose + rhythm + 0.15 * rng.normal()) for _ in range(2)]
data = pd.DataFrame(rows, columns=["culture", "dose", "hour", "signal"])

model = lmos.LatentMoS(time="hour", series="culture", inputs=["dose"], positive=["signal"]).fit(data)

curves = model.predict(data, at=np.arange(0, 97, 2), level=90, noise=False)
print(curves.head())

mode = model.explain(data).modes.iloc[0]
print(
    f"Period {1 / mode['frequency']:.1f} h (truly {PERIOD}), half-life {mode['half_life']:.0f} h (truly {HALF_LIFE})."
)

# Each fold's cultures are scored by a model that never saw them.
scores = model.evaluate(data, folds=3)
print(scores.pivot_table("rmse", "method", "task").round(2))
print(scores.attrs["verdict"])
