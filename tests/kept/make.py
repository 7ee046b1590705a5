"""Keep a model file of the current format, with its answers, for later releases to open.

Run this once when `lmos.storage.FORMAT` goes up. The files of earlier formats stay as they are.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import lmos
from lmos.storage import FORMAT


def main() -> None:
    rng = np.random.default_rng(0)
    seconds = np.arange(80)
    drive = (seconds // 20 % 2).astype(float)
    table = pd.DataFrame(
        {
            "time": pd.Timestamp("2025-01-01", tz="UTC") + pd.to_timedelta(seconds, "s"),
            "drive": drive,
            "level": 3 + np.sin(seconds / 3) + drive + 0.05 * rng.normal(size=80),
            "phase": (20 * seconds + rng.normal(size=80)) % 360,
        }
    )
    table[["level", "phase"]] = table[["level", "phase"]].round(3).mask(rng.random((80, 2)) < 0.3)
    model = lmos.LatentMoS(inputs=["drive"], positive=["level"], angles=["phase"]).fit(table)

    stem = Path(__file__).with_name(f"format-{FORMAT}")
    model.save(stem.with_suffix(".lmos"))
    answers = model.predict(table, level=90).drop(columns="time")
    table.join(answers.add_prefix("expected ")).to_csv(stem.with_suffix(".csv"), index=False, float_format="%.7g")


if __name__ == "__main__":
    main()
