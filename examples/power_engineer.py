"""Fill an outage in a historian's rows, and report the oscillations in twenty PMU events.

Both tables are simulated, so that the answers can be checked. With files, start from `lmos.read("historian.csv")`.
"""

import numpy as np
import pandas as pd

import lmos
from lmos.datasets.vibrations import ringdowns

rng = np.random.default_rng(0)

# Four days of a feeder, with a row every 2 to 10 s. The power meter is out for three hours, and writes -9999.
seconds = np.cumsum(rng.uniform(2, 10, 57_000))
day = 2 * np.pi * seconds / 86_400
megawatts = 40 - 9 * np.cos(day - 0.7) - 4 * np.cos(2 * day) + 2 * np.sin(seconds / 4_700) + np.sin(seconds / 1_900)
outage = (seconds > 210_000) & (seconds < 220_800)
historian = pd.DataFrame(
    {
        "time": pd.Timestamp("2025-06-02", tz="UTC") + pd.to_timedelta(seconds.round(), "s"),
        "MW": np.where(outage, -9999, megawatts + 0.3 * rng.normal(size=len(day))),
        "kV": 138 - 0.05 * megawatts + 0.05 * rng.normal(size=len(day)),
    }
)

filled = lmos.LatentMoS().fit(historian).impute(historian, level=90)[outage]
line = np.interp(seconds[outage], seconds[~outage], historian["MW"][~outage])
fill_error, line_error = (np.sqrt(np.mean((guess - megawatts[outage]) ** 2)) for guess in (filled["MW"], line))
print(f"Over the outage lmos is off by {fill_error:.2f} MW, and a straight line by {line_error:.2f} MW.")

# Each event rings at 0.4 Hz with 5% damping and at 1.1 Hz with 8%. Most samples were lost.
events = ringdowns([(0.4, 0.05), (1.1, 0.08)], count=20)
report = lmos.LatentMoS(time="t", series="id", time_unit="s").fit(events).explain(events)
print(report.modes[["frequency", "damping_ratio", "half_life", "share"]].round(3))
