"""Streams, plans and environments of a model with known equations. They share a file, and so their compilations."""

import io
import json
import sys
import warnings

import jax
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose
from scipy import signal
from scipy.optimize import lsq_linear

from lmos import InputError
from lmos.cli import main
from lmos.control.simulator import Simulator

STEP, STEPS = 0.1, 12
COURSE = {"horizon": STEPS * STEP, "every": STEP}
FREE = {"u": (-5, 5)}
STILL = {"u": 0, "w": 0}


def fed(model, table):
    state = model.stream()
    for row in table.to_dict("records"):
        state.update(row["t"], row)
    return state


def at_rest(model):
    return model.stream().update(0, {"x": 60, "v": 0} | STILL).update(STEP, {"x": 60, "v": 0})


def outcome(spring, plan):
    plant = spring()
    return pd.DataFrame([plant.step(STEP, **row) for row in plan.drop(columns="t").to_dict("records")])


class TestStream:
    def test_it_forecasts_as_the_whole_table_does(self, model, spring):
        table = spring.log(seed=1)
        table = table.loc[: table.x.last_valid_index()]
        future = {"t": [table.t.iloc[-1] + 0.25], "u": [1.5], "w": [0.0], "dose": [2.0]}
        expected = model.forecast(table, 2, STEP, future=future, level=90)
        for state in (fed(model, table), model.stream(table)):
            pd.testing.assert_frame_equal(state.forecast(2, STEP, future=future, level=90), expected, atol=1e-3)

    def test_it_estimates_a_channel_that_is_never_read(self, model, spring):
        table = spring.log(seed=2)
        table = table.loc[: table.v.last_valid_index()]
        found = fed(model, table.drop(columns="v")).estimate(level=90)
        assert found["v"] == pytest.approx(table.v.iloc[-1], abs=5)
        assert found["v-lo-90"] < table.v.iloc[-1] < found["v-hi-90"]

    def test_updates_at_one_time_add_readings_and_replace_inputs(self, model):
        whole = at_rest(model).update(1, {"x": 60.01, "v": 3, "u": 2, "dose": 1})
        parts = at_rest(model).update(1, {"x": 60.01, "u": -1, "dose": 3}).update(1, {"v": 3, "u": 2, "dose": 1})
        pd.testing.assert_frame_equal(parts.forecast(1, level=90), whole.forecast(1, level=90))

    def test_memory_does_not_grow(self, model):
        def size(state):
            return sum(np.size(leaf) for leaf in jax.tree.leaves([state.tracker.bank, state.present.values]))

        state = at_rest(model)
        sizes = [size(state.update(min(step, 60), {"x": 60})) for step in range(1, 160)]
        assert max(sizes[100:]) <= max(sizes[:100])

    @pytest.mark.parametrize(
        ("time", "row", "message"),
        [
            (0.05, {"x": 60}, "before that of the last update"),
            (None, {"x": 60}, "needs its time"),
            ("2025-01-01", {"x": 60}, "times are numbers"),
            (1, {"y": 60}, "no column 'y'"),
            (1, {"x": "sixty"}, "not a number"),
            (1, {"x": float("inf")}, "not a finite number"),
            (1, {"x": 3.7e12}, "out of all proportion"),
            (1, {"x": [60, 61]}, "one value"),
            (1, [60], "must be a dict"),
        ],
    )
    def test_a_refused_row_changes_nothing(self, model, time, row, message):
        state = at_rest(model)
        with pytest.raises(InputError, match=message):
            state.update(time, row)
        assert (state.time, state.estimate()) == (STEP, at_rest(model).estimate())

    @pytest.mark.parametrize("cell", [None, float("nan"), "", "NA", -9999, "<59", 90.0])
    def test_gaps_codes_limits_and_lone_spikes_are_no_readings(self, model, cell):
        assert at_rest(model).update(1, {"X ": cell}).estimate() == at_rest(model).update(1, {}).estimate()

    def test_dates_come_back_as_given(self, spring):
        table = spring.log()
        start = pd.Timestamp("2025-03-30 01:59:59", tz="Europe/Berlin")
        model = spring.model(table.assign(t=start + pd.to_timedelta(table.t, "s")))
        state = model.stream().update("2025-03-30 01:59:59", {"x": 60} | STILL).update(start + pd.Timedelta("0.5s"), {})
        assert state.forecast("1s", "500ms").t.tolist() == [start + pd.Timedelta(each) for each in ("1s", "1.5s")]
        assert model.plan(state, {"x": 60}, bounds=FREE, horizon="1.2s", every="100ms").t[0] == state.time

    def test_linearize_gives_the_equations_in_own_units(self, model, spring):
        found, rows = at_rest(model).linearize(), np.diag([0.5, 1000])
        for part, expected in zip(found, (spring.A, spring.B, rows, np.zeros((2, 3))), strict=True):
            assert_allclose(part, expected, atol=1e-9)
        inputs = np.random.default_rng(0).normal(size=(STEPS, 3))
        simulated = signal.dlsim((*at_rest(model).linearize(every=STEP), STEP), inputs)[1]
        expected = outcome(spring, pd.DataFrame(inputs, columns=spring.inputs).assign(t=0))
        assert_allclose(simulated[1:] + np.array([60, 0]), expected[:-1], atol=1e-6)


class TestPlan:
    def test_it_is_the_exact_optimum_within_bounds(self, model, spring):
        plan = model.plan(at_rest(model), {"x": 60.6}, bounds={"u": (-0.5, 2)}, smoothing=0.1, **COURSE)
        assert list(plan) == ["t", *spring.inputs]
        assert_allclose(plan.t, STEP + STEP * np.arange(STEPS))
        effects = [outcome(spring, pd.DataFrame({"t": 0, "u": each})).x - 60 for each in np.eye(STEPS)]
        x, u = model.schema_.channels[0].standard.scale, model.schema_.inputs[0].scale
        design = np.vstack([np.transpose(effects) / x, np.sqrt(0.1) / u * (np.eye(STEPS) - np.eye(STEPS, k=-1))])
        best = lsq_linear(design, np.repeat([0.6 / x, 0], STEPS), (-0.5, 2), method="bvls").x
        assert_allclose(plan.u, best, atol=5e-3)
        assert 2 - 1e-9 < plan.u.max() <= 2

    def test_it_keeps_to_rates_and_to_limits_on_channels(self, model, spring):
        plan = model.plan(at_rest(model), {"x": 61}, bounds=FREE | {"v": (-400, None)}, rates={"u": 4}, **COURSE)
        assert np.abs(np.diff(plan.u, prepend=0)).max() == pytest.approx(4 * STEP)
        assert outcome(spring, plan).v.min() == pytest.approx(-400, abs=5)

    def test_a_rate_counts_from_the_last_input_given(self, model):
        plan = model.plan(at_rest(model).update(1, {"u": 2}), {"x": 59}, bounds=FREE, rates={"u": 1}, **COURSE)
        assert_allclose(plan.u[:3], [1.9, 1.8, 1.7])

    def test_a_limit_that_cannot_be_kept_gives_way_with_a_warning(self, model, caplog):
        plan = model.plan(at_rest(model), {"x": 60}, bounds={"u": (-1, 1), "x": (65, None)}, **COURSE)
        assert plan.u[0] == pytest.approx(1)
        assert "No plan keeps 'x' within bounds" in caplog.text

    def test_it_acts_ahead_of_a_known_disturbance(self, model, spring):
        future = {"t": [0.6], "w": [3.0]}
        plan = model.plan(at_rest(model), {"x": 60}, bounds=FREE, future=future, smoothing=1e-4, **COURSE)
        assert_allclose(plan.w, 3.0 * (plan.t > 0.59), atol=1e-12)
        assert plan.u[plan.t < 0.59].abs().max() > 1
        assert (outcome(spring, plan).x - 60).abs().max() < 0.1 * (outcome(spring, plan.assign(u=0)).x - 60).abs().max()

    def test_a_cost_in_own_units_gives_the_plan_of_the_same_target(self, model):
        scale = model.schema_.channels[0].standard.scale
        aimed = model.plan(at_rest(model), {"x": 60.2}, bounds=FREE, **COURSE)
        costed = model.plan(
            at_rest(model), cost=lambda y, u: np.square((y["x"] - 60.2) / scale), smoothing=0.01, bounds=FREE, **COURSE
        )
        pd.testing.assert_frame_equal(costed, aimed, atol=1e-3)

    def test_a_linear_cost_goes_to_the_bounds(self, model):
        prices = np.resize([1, -1], STEPS)
        assert_allclose(
            model.plan(at_rest(model), cost=lambda y, u: prices * u["u"], bounds=FREE, **COURSE).u, -5 * prices
        )

    def test_a_dose_that_was_reported_is_not_planned_twice(self, model):
        state, goals = at_rest(model), {"target": {"x": 60.5}, "bounds": {"dose": (0, 3)}} | COURSE
        first = model.plan(state, **goals)
        assert first.dose[0] > 0.5
        pd.testing.assert_frame_equal(
            model.plan(state.update(STEP, {"dose": first.dose[0]}), **goals), first, atol=1e-3
        )

    @pytest.mark.parametrize(("gain", "load", "bias"), [(1.3, 0, 0), (1, 0.4, 0), (0.8, -0.2, 0.05)])
    def test_there_is_no_steady_offset_when_the_model_is_wrong(self, model, spring, gain, load, bias):
        plant, state = spring(), model.stream().update(0, STILL)
        for step in range(120):
            state.update(step * STEP, {"x": plant.readings["x"] + bias} if step % 2 else {})
            u = model.plan(state, {"x": 60.3}, bounds=FREE, **COURSE).u[0]
            state.update(step * STEP, {"u": u})
            plant.step(STEP, u=gain * u + load)
        assert plant.readings["x"] + bias == pytest.approx(60.3, abs=0.003)

    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"target": None}, "needs a `target`"),
            ({"target": {"y": 1}}, "no column 'y'"),
            ({"target": {"x": [1, 2]}}, "one for each of the 12 steps"),
            ({"bounds": {"u": (1, -1)}}, r"must be \(low, high\)"),
            ({"rates": {"w": 1}}, "for steered inputs"),
            ({"weights": {"v": 1}}, "which `target` does not"),
            ({"cost": lambda y, u: y["x"].sum()}, "Do not sum"),
            ({"horizon": 1e6}, "limit is 1,500"),
        ],
    )
    def test_bad_settings_are_named(self, model, settings, message):
        with pytest.raises(InputError, match=message):
            model.plan(at_rest(model), **{"target": {"x": 60}, "bounds": FREE} | COURSE | settings)

    def test_the_state_must_be_this_models_and_have_a_time(self, model, spring):
        with pytest.raises(InputError, match="this model's `stream`"):
            model.plan(at_rest(spring.model()), {"x": 60})
        with pytest.raises(InputError, match="no row yet"):
            model.plan(model.stream(), {"x": 60})


class TestSimulation:
    def env(self, model, table, **settings):
        settings = {"bounds": {"u": (-1, 1)}, "every": STEP} | settings
        return model.to_env(table, reward=lambda y, u: 60 - y["x"] - u["u"], **settings)

    def test_the_environment_passes_the_checker(self, model, spring):
        with warnings.catch_warnings(action="error"):
            check_env(self.env(model, spring.log()), skip_render_check=True)

    def test_the_environment_follows_the_equations(self, model, spring):
        table = pd.DataFrame({"t": [0.0], "x": 60.0, "v": 0.0, "u": 0.0, "w": 2.0, "dose": 0.0})
        env, plant = self.env(model, table, noise=False, horizon=0.5), spring()
        env.reset(seed=0)
        for step, action in enumerate([1, -0.5, 0.25, 7, 0], 1):
            observation, reward, terminated, truncated, _ = env.step(np.array([action]))
            x, v = plant.step(STEP, u=min(action, 1), w=2).values()
            assert_allclose([*observation, reward], [x, v, 60 - x - min(action, 1)], rtol=5e-3, atol=2e-3)
            assert (terminated, truncated) == (False, step == 5)

    def test_an_impulse_that_is_not_steered_acts_at_its_own_time(self, model):
        table = pd.DataFrame({"t": [0, 0.2], "x": [60, None], "v": [0, None], "dose": [0, 2]} | STILL)
        env = self.env(model, table, noise=False)
        next(seed for seed in range(9) if env.reset(seed=seed)[0][0] < 60.5)
        found = [env.step(np.zeros(1))[0][0] for _ in range(3)]
        assert_allclose([found[0], found[2]], model.predict(table, [0.1, 0.3]).x, atol=1e-3)

    def test_an_episode_ends_when_a_channel_leaves_its_bounds(self, model, spring):
        env = self.env(model, spring.log(), bounds={"u": (-1, 1), "x": (70, 80)})
        env.reset(seed=0)
        assert env.step(np.zeros(1))[2]

    def test_the_simulator_branches_from_each_row_without_its_future(self, model, spring):
        table, simulator = (
            spring.log(seed=3),
            Simulator(model.model_, model.schema_, STEP),
        )
        states = simulator.states(model.schema_.read(table[::-1]))[::-1]
        assert_allclose(simulator.states(model.schema_.read(table[:20].reindex(range(-1, 20))))[1:], states[:20])
        readings = simulator.step(states[19:20], table[list(spring.inputs)][19:20].assign(dose=0).to_numpy())[1]
        assert_allclose(readings, model.stream(table[:20]).forecast(STEP, STEP)[["x", "v"]], rtol=1e-3)


class TestCommands:
    @pytest.fixture
    def run(self, model, spring, tmp_path, monkeypatch, capsys):
        monkeypatch.chdir(tmp_path)
        model.save("m.lmos")
        spring.log().to_csv("log.csv", index=False)

        def run(line, given=b"", status=0):
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given)))
            with pytest.raises(SystemExit) as stop:
                main(line.split())
            printed = capsys.readouterr()
            assert stop.value.code == status, printed.err
            return printed

        return run

    def test_stream_answers_each_line_and_survives_bad_ones(self, run, model):
        good = b'\xef\xbb\xbf{"t": 0, "x": 60, "v": 0, "u": 0, "w": 0}\r\n', b'{"t": 0.1, "x": "60", "v": 0}\n'
        bad = b"{oops\n", b"[1]\n", b'{"x": 60}\n', b'{"t": -1}\n', b'{"t": 5, "x": {}}\n', b"\xff\xfe\xfa\n"
        out, err = run("stream m.lmos --level 90 --horizon 0.2", good[0] + b"".join(bad) + b"\n" + good[1])
        first, *errors, last = map(json.loads, out.splitlines())
        assert [each["line"] for each in errors] == [2, 3, 4, 5, 6, 7]
        assert "Line 2: This is not JSON" in err
        assert [row["t"] for row in first["forecast"]] == [0.1, 0.2]
        assert last == {"t": 0.1, **at_rest(model).estimate(level=90), "forecast": last["forecast"]}

    def test_plan_prints_the_librarys_plan(self, run, model, spring):
        out, _ = run("plan m.lmos log.csv --target x=60.2 --bound u=-1:1,v=:900 --rate u=5 --horizon 1.2 --every 0.1")
        limits = {"bounds": {"u": (-1, 1), "v": (None, 900)}, "rates": {"u": 5}}
        expected = model.plan(model.stream(spring.log()), {"x": 60.2}, **limits, **COURSE)
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out)), expected, check_dtype=False, atol=1e-6)

    def test_a_wrong_option_ends_the_command_before_any_line(self, run):
        assert "LOW:HIGH" in run("plan m.lmos log.csv --target x=60 --bound u=1", status=2).err
        assert "no column 'y'" in run("stream m.lmos --target y=60", b'{"t": 0}\n', status=2).err
