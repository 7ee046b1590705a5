"""Times every public call and command, cold and warm, with peak memory. Run it on an idle machine.

python benchmarks/speed.py [calls] [waiting] [rivals] [sizes]

Each figure comes from a fresh process. A cold call is the first in its process, and a cold command has an empty cache.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import StateSpace, lfilter, lsim

import lmos

SIZES = {"small": (3, 100), "usual": (20, 150), "large": (200, 150)}
"""Episodes, and rows in each."""
COLUMNS = {"time": "t", "series": "id", "inputs": ["force"]}
GOALS = {"target": {"x2": 0.3}, "bounds": {"force": (-2, 2)}, "horizon": 4, "every": 0.2}
FUTURE = {"t": [40.0], "force": [0.0]}
COMMANDS = {
    "check": "check log.csv --time t --series id --inputs force",
    "fit": "fit log.csv --time t --series id --inputs force -o other.lmos",
    "impute": "impute m.lmos log.csv --level 90 -o out.csv",
    "predict": "predict m.lmos log.csv --every 0.1 -o out.csv",
    "forecast": "forecast m.lmos log.csv --horizon 10 --future future.csv -o out.csv",
    "evaluate": "evaluate m.lmos log.csv",
    "explain": "explain m.lmos log.csv -o out.html",
    "stream": "stream m.lmos",
    "plan": "plan m.lmos one.csv --target x2=0.3 --bound force=-2:2 --horizon 4 --every 0.2",
}


def two_masses(episodes, rows):
    """Two masses on springs, pushed at the first. Both positions and one speed are read, half of the time."""
    rng, times = np.random.default_rng(0), np.round(0.2 * np.arange(rows), 6)
    a = [[0, 1, 0, 0], [-3, -0.3, 1.2, 0], [0, 0, 0, 1], [0.8, 0, -0.8, -0.2]]
    plant = StateSpace(a, [[0], [1], [0], [0]], np.eye(4)[:3], np.zeros((3, 1)))

    def episode(number):
        force = np.repeat(rng.uniform(-2, 2, rows), 5)[:rows]
        values = lsim(plant, force, times, rng.normal(size=4), interp=False)[1] + 0.03 * rng.normal(size=(rows, 3))
        table = pd.DataFrame(values, columns=["x1", "v1", "x2"]).mask(rng.random((rows, 3)) < 0.5)
        return table.assign(id=number, t=times, force=force)

    return pd.concat(map(episode, range(episodes)), ignore_index=True)


def resonances(rows, channels, series=1):
    """Three noise-driven modes, with 80% of the readings missing. Also the truth."""
    rng = np.random.default_rng(0)
    mixing, factors = rng.normal(size=(3, channels, 2)) @ [1, 1j], np.exp(-0.004 + 1j * np.array([0.06, 0.17, 0.41]))
    modes = np.transpose([lfilter([0.06], [1, -each], rng.normal(size=rows * series)) for each in factors])
    truth = (modes @ mixing).real
    table = (
        pd.DataFrame(truth + 0.05 * rng.normal(size=truth.shape)).add_prefix("c").mask(rng.random(truth.shape) < 0.8)
    )
    return table.assign(id=np.repeat(np.arange(series), rows), t=0.1 * np.tile(np.arange(rows), series)), truth


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cold_and_warm(work, repeats=1):
    return seconds(work), float(np.median([seconds(work) for _ in range(repeats)]))


def process(arguments, cache="", given=os.devnull):
    """Its output, seconds and peak memory in GB."""
    start, environment = time.perf_counter(), os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
    with Path(given).open() as lines, Path("notes.txt").open("w") as notes:
        child = subprocess.Popen(
            [sys.executable, *arguments], stdin=lines, stdout=subprocess.PIPE, stderr=notes, env=environment
        )
        output, (_, status, usage) = child.stdout.read(), os.wait4(child.pid, 0)
    if status:
        sys.exit(Path("notes.txt").read_text())
    return output, time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def fresh(function, *arguments):
    """What a function of this file returns in a process of its own, and that process' peak memory."""
    output, _, memory = process([__file__, "--call", json.dumps([function.__name__, *arguments])])
    return *json.loads(output), memory


def command(line, given=os.devnull):
    with tempfile.TemporaryDirectory() as cache:
        (_, cold, memory), (_, warm, _) = (process(["-m", "lmos", *line.split()], cache, given) for _ in range(2))
    return cold, warm, memory


def show(*cells):
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def heading(*names):
    print()
    show(*names)
    show(*["---"] * len(names))


def one_call(name):
    if name == "read":
        return cold_and_warm(partial(lmos.read, "log.csv"))
    data = lmos.read("log.csv")
    if name == "fit":
        model = lmos.LatentMoS(**COLUMNS)
        found = cold_and_warm(partial(model.fit, data, progress=False))
        model.save("m.lmos")
        return found
    if name == "load":
        return cold_and_warm(partial(lmos.load, "m.lmos"))
    model, one = lmos.load("m.lmos"), data[data.id == data.id.iloc[0]]
    if name in ("update", "plan", "to_env"):
        return cold_and_warm(live(model, one, name), 100)
    calls = {
        "refit": lambda: lmos.load("m.lmos").refit(data, progress=False),
        "impute": lambda: model.impute(data, level=90),
        "predict": lambda: model.predict(data, every=0.1),
        "forecast": lambda: model.forecast(data, 10, future=FUTURE),
        "evaluate": lambda: model.evaluate(data),
        "explain": lambda: model.explain(data).to_html("out.html"),
        "save": lambda: model.save("other.lmos"),
    }
    return cold_and_warm(calls[name])


def live(model, table, name):
    """One step of a loop. A plan's step includes its update."""
    rows, state, times = table.drop(columns="t").to_dict("records"), model.stream(), iter(range(1000))
    env = model.to_env(table, reward=lambda channels, _: -abs(channels["x2"]), bounds=GOALS["bounds"])

    def step():
        number = next(times)
        if name == "to_env":
            return env.step(np.ones(1)) if number else (env.reset(), env.step(np.ones(1)))
        state.update(0.2 * number, rows[number % len(rows)])
        return name == "plan" and model.plan(state, **GOALS)

    return step


def calls():
    heading("Call", "Size", "Cold, s", "Warm, s", "GB", "Command: cold, s", "Warm, s", "GB")
    pd.DataFrame(FUTURE).to_csv("future.csv", index=False)
    for size, shape in SIZES.items():
        table = two_masses(*shape)
        table.to_csv("log.csv", index=False)
        table[table.id == 0].to_csv("one.csv", index=False)
        table.to_json("log.jsonl", orient="records", lines=True)
        names = ["read", "fit", "refit", "impute", "predict", "forecast", "evaluate", "explain", "update"]
        # The others do not see the table's size.
        for name in names + ["plan", "to_env", "save", "load"] * (size == "usual"):
            line = COMMANDS.get({"read": "check", "update": "stream"}.get(name, name))
            show(name, size, *fresh(one_call, name), *(command(line, "log.jsonl") if line else [""] * 3))


def one_prediction(kind):
    from lmos.datasets import predator_prey
    from lmos.datasets.vibrations import ringdowns

    rng = np.random.default_rng(0)
    table = ringdowns([(0.3, 0.04), (0.9, 0.07)], 140, missing=0.9) if kind == "linear" else predator_prey(140)
    table = table.dropna(thresh=3) if kind == "linear" else table.sample(frac=0.1, random_state=rng)
    series, times = table.columns[:2]
    model, test = lmos.LatentMoS(times, series), table[table[series] >= 40]
    fits = cold_and_warm(partial(model.fit, table[table[series] < 40], progress=False))
    assert (model.model_.blocks[0].gated is None) == (kind == "linear")
    model.save("m.lmos")
    test[test[series] < 45].to_csv("small.csv", index=False)
    at = np.linspace(0, table[times].max(), 50)
    return *fits, *(cold_and_warm(partial(model.predict, test, at, level=level), 9)[1] for level in (None, 90))


def waiting():
    heading("Model", "Fit: cold, s", "Warm, s", "100 series, s", "With intervals, s", "Repeated `lmos impute`, s")
    for kind in ("linear", "gated"):
        show(kind, *fresh(one_prediction, kind)[:-1], command("impute m.lmos small.csv -o out.csv")[1])
    print(f"\n`lmos --help` takes {command('--help')[1]:.2f} s.")


def one_rivalry():
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import Matern, WhiteKernel

    from lmos.baselines.kriging import Kriging
    from lmos.baselines.latent_mos import Default
    from lmos.bench.protocol import Cell, Problem
    from lmos.datasets import dataset
    from lmos.training.loop import Budget

    problem, rows = Problem.of(dataset("events"), "complete"), []
    fitted = [method.fit(problem.train, Budget(), seed=0) for method in (Default(), Kriging())]
    for drop in (0.9, 0.6, 0.3):
        given = problem.question(Cell("fill", drop)).given
        rows.append(
            [
                f"Kriging, Events, {drop:.0%} dropped",
                *(cold_and_warm(partial(each, given, "fill"), 3)[1] for each in fitted),
            ]
        )

    table = resonances(10_000, 1)[0].dropna()[:2000]
    model, at = lmos.LatentMoS("t", "id").fit(table, progress=False), np.linspace(0, table.t.max(), 2000)
    rival = GaussianProcessRegressor(Matern(nu=2.5) + WhiteKernel(0.01), optimizer=None)
    both = (
        partial(model.predict, table, at, level=90),
        lambda: rival.fit(table[["t"]].to_numpy(), table.c0).predict(at[:, None], return_std=True),
    )
    return [[*rows, ["scikit-learn's Gaussian process, 2,000 readings", *(cold_and_warm(each, 5)[1] for each in both)]]]


def rivals():
    heading("Predicting beside", "lmos, s", "The rival, s", "Times as fast")
    for name, ours, theirs in fresh(one_rivalry)[0]:
        show(name, ours, theirs, theirs / ours)


def one_size(rows, channels, series):
    table, truth = resonances(rows, channels, series)
    model, filled = lmos.LatentMoS("t", "id"), []
    times = seconds(partial(model.fit, table, progress=False)), seconds(lambda: filled.append(model.impute(table)))
    hidden = table.iloc[:, :channels].isna().to_numpy()
    return *times, float(np.sqrt(np.mean((filled[0].iloc[:, :channels].to_numpy() - truth)[hidden] ** 2)))


def sizes():
    heading("Series", "Rows in each", "Channels", "Fit, s", "Fill, s", "RMSE", "GB")
    shapes = (10_000, 10, 1), (100_000, 10, 1), (1_000_000, 10, 1), (20, 2, 10_000), (20, 2, 100_000), (2_000, 200, 1)
    for rows, channels, series in shapes:
        show(f"{series:,}", f"{rows:,}", channels, *fresh(one_size, rows, channels, series))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--call"]:
        name, *arguments = json.loads(sys.argv[2])
        print(json.dumps(globals()[name](*arguments)))
    else:
        __file__ = str(Path(__file__).resolve())
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for part in sys.argv[1:] or ("calls", "waiting", "rivals", "sizes"):
                globals()[part]()
