"""The manual's worked examples run, and what they print is right."""

import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.trains


def run(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


def test_the_power_engineer_gets_the_outage_and_the_modes(linear_only):
    found = run("power_engineer")
    assert found["fill_error"] < 0.3 * found["line_error"]
    modes = found["report"].modes.head(2).sort_values("frequency")
    assert modes.frequency.tolist() == pytest.approx([0.4, 1.1], rel=0.01)
    assert modes.damping_ratio.tolist() == pytest.approx([0.05, 0.08], rel=0.1)


def test_the_control_researcher_holds_the_set_point():
    found = run("control_researcher")
    assert abs(found["offset"]) + found["spread"] < found["NOISE"]


def test_the_lab_scientist_gets_the_rhythm_and_beats_a_spline(linear_only):
    found = run("lab_scientist")
    assert 1 / found["mode"].frequency == pytest.approx(found["PERIOD"], rel=0.02)
    assert found["mode"].half_life == pytest.approx(found["HALF_LIFE"], rel=0.2)
    errors = found["scores"].groupby("method").rmse.mean()
    assert errors["lmos"] < 0.5 * errors.drop("lmos").min()
