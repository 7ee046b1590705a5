"""A file saved by any release opens in this one, and gives the answers that it gave then."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmos
from lmos.storage import FORMAT


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_kept_file_gives_its_answers(version):
    stem = Path(__file__).with_name(f"format-{version}")
    table = pd.read_csv(stem.with_suffix(".csv"))
    answers = lmos.load(stem.with_suffix(".lmos")).predict(table, level=90).drop(columns="time")
    np.testing.assert_allclose(answers, table[[f"expected {name}" for name in answers]], rtol=1e-3, atol=1e-3)
