"""Keep a model file of the current format, with its answers, for later releases to open.

Run this once when `lmos.storage.FORMAT` goes up. The files of earlier formats stay as they are.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import lmos
from lmos.storage import FORMAT


def main() -> None:
    rng = np.random.default_rng(0)
    seconds, drive = np.arange(600), np.repeat(rng.integers(0, 2, 200), 3)
    # An unmeasured load wanders in beside the drive, so that the model has shocks.
    response = lfilter([0, 0.3], [1, -1.5, 0.8], drive + np.cumsum(0.05 * rng.normal(size=600)))
    table = pd.DataFrame(
        {
            "time": pd.Timestamp("2025-01-01", tz="UTC") + pd.to_timedelta(seconds, "s"),
            "drive": drive,
            "level": 6 + response + 0.01 * rng.normal(size=600),
            "phase": (350 + 20 * np.diff(response, prepend=0) + 0.1 * rng.normal(size=600)) % 360,
        }
    )
    table[["level", "phase"]] = table[["level", "phase"]].round(3).mask(rng.random((600, 2)) < 0.1)
    model = lmos.LatentMoS(inputs=["drive"], positive=["level"], angles=["phase"]).fit(table)
    assert model.model_.blocks[0].linear.shape.shocks
    table = table[:80]

    stem = Path(__file__).with_name(f"format-{FORMAT}")
    model.save(stem.with_suffix(".lmos"))
    answers = model.predict(table, level=90).drop(columns="time")
    table.join(answers.add_prefix("expected ")).to_csv(stem.with_suffix(".csv"), index=False, float_format="%.7g")


if __name__ == "__main__":
    main()
