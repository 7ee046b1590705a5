"""The default preset on simulated systems that test one claim each.

python benchmarks/dynamics.py [switching] [limit_cycle] [driven] [few_readings]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

import lmos
from lmos.model.statespace.model import StateSpaceModel


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def fit(table, **settings):
    return lmos.LatentMoS(time="t", **settings).fit(table, progress=False)


def switching():
    """A plane that turns while a switch is off and decays while it is on, at times of each series' own."""

    def episodes(count, rng):
        times, tables = np.arange(120) / 5, []
        for name in range(count):
            on = np.cumsum(rng.random(120) < 0.04) % 2
            steps = np.where(on, -0.25, 1.5j)[:-1] / 5
            path = rng.uniform(1, 2) * np.exp(np.r_[2j * np.pi * rng.random(), steps].cumsum())
            tables.append(pd.DataFrame({"id": name, "t": times, "switch": on, "x": path.real, "y": path.imag}))
        return pd.concat(tables, ignore_index=True)

    def measured(table, rng):
        noisy = table[["x", "y"]] + 0.03 * rng.normal(size=(len(table), 2))
        return table.assign(**noisy.where(rng.random(noisy.shape) < 0.3))

    rng = np.random.default_rng(0)
    model, truth = fit(measured(episodes(60, rng), rng), series="id", inputs=["switch"]), episodes(30, rng)
    shown = measured(truth, rng)
    print(f"switching: gated RMSE {rmse(model.impute(shown)[['x', 'y']] - truth[['x', 'y']]):.4f}")
    [block] = model.model_.blocks
    constant = block.linear_limit()
    spec = type(model.model_.spec)((constant.spec,))
    object.__setattr__(model.fitted_, "model", StateSpaceModel(spec, blocks=[constant]))
    print(f"switching: constant rates RMSE {rmse(model.impute(shown)[['x', 'y']] - truth[['x', 'y']]):.4f}")
    for name, switch in (("off", 0), ("on", 1)):
        standard = model.schema_.read(truth[:1].assign(switch=switch)).series[0].inputs[0]
        sizes = []
        for state in block.starts[:, :1] + 1j * block.starts[:, block.system.shape.gated][:, None]:
            state = np.pad(state, (0, block.system.shape.planes - 1))
            rate, velocity = block.system.flow.generator(state, standard, np.zeros(block.system.shape.waves))
            sizes.append(np.abs([rate[0].imag * state[0], rate[0].real * state[0], velocity[0]]))
        shares = np.sum(sizes, 0) / np.sum(sizes)
        print(f"switching: switch {name}: rotation, scaling and translation have {shares.round(2)} of the motion")


def limit_cycle():
    """One noisy record of six Van der Pol cycles, forecast for ten times its length."""
    times = np.arange(4400) / 10
    path = solve_ivp(lambda _, x: [x[1], (1 - x[0] ** 2) * x[1] - x[0]], (0, 440), [0.5, 0], t_eval=times, rtol=1e-9).y[
        0
    ]
    record = pd.DataFrame({"t": times[:400], "x": path[:400] + 0.05 * np.random.default_rng(0).normal(size=400)})
    forecast = fit(record).forecast(record, horizon=400, every=0.1)["x"].to_numpy()
    for name, tail in (("true", path[-800:]), ("forecast", forecast[-800:])):
        period = np.diff(np.flatnonzero(np.diff(np.sign(tail)) > 0)).mean() / 10
        print(
            f"limit cycle: {name} amplitude {np.ptp(tail) / 2:.3f} and period {period:.3f} over the last 80 time units"
        )


def driven():
    """A Duffing oscillator under random steps, with 80% of its outputs missing and 5% noise."""

    def record(rows, rng):
        force, states = np.repeat(rng.uniform(-2, 2, rows // 6), 6), [np.zeros(2)]
        for push in force[:-1]:
            law = lambda _, x, push=push: [x[1], push - 0.4 * x[1] - x[0] - x[0] ** 3]  # noqa: E731
            states.append(solve_ivp(law, (0, 0.15), states[-1], rtol=1e-8).y[:, -1])
        return pd.DataFrame({"t": 0.15 * np.arange(rows), "u": force, "y": np.array(states)[:, 0]})

    rng = np.random.default_rng(0)
    train, test = record(4800, rng), record(2400, rng)
    noisy = train["y"] + 0.05 * train["y"].std() * rng.normal(size=len(train))
    model = fit(train.assign(y=noisy.where(rng.random(len(train)) < 0.2)), inputs=["u"])
    run = model.impute(test.assign(y=test["y"].where(test.index < 50)))
    print(f"driven: the free run's RMSE is {rmse((run['y'] - test['y'])[50:]) / test['y'].std():.1%} of the deviation")


def few_readings():
    """Error over that of a Matern Gaussian process fitted to each series, in geometric mean over five draws."""
    curves = {
        "ringdown": lambda t, a: np.exp(-0.2 * t) * np.cos(2 * t + 6 * a),
        "growth": lambda t, a: np.exp(-(4 + 3 * a) * np.exp(-0.6 * t)),
        "dose": lambda t, a: (1.5 + a) * (np.exp(-0.3 * t) - np.exp(-(1 + a) * t)),
    }
    warnings.simplefilter("ignore", ConvergenceWarning)
    asked, kernel = np.linspace(0.5, 9.5, 50), ConstantKernel() * Matern(2.0, nu=2.5) + WhiteKernel(0.05)
    process = GaussianProcessRegressor(kernel, normalize_y=True, n_restarts_optimizer=2, random_state=0)
    for count, size in ((12, 8), (1, 30)):
        for name, curve in curves.items():
            ratios = []
            for rng in map(np.random.default_rng, range(5)):
                traits, times = rng.random((count, 1)), np.sort(rng.uniform(0, 10, (count, size)))
                values, truth = curve(times, traits) + 0.05 * rng.normal(size=times.shape), curve(asked, traits)
                table = pd.DataFrame({"id": np.repeat(np.arange(count), size), "t": times.ravel(), "y": values.ravel()})
                ours = fit(table, series="id").predict(table, at=asked)["y"].to_numpy().reshape(truth.shape)
                theirs = [
                    process.fit(t[:, None], y).predict(asked[:, None]) for t, y in zip(times, values, strict=True)
                ]
                ratios.append(rmse(ours - truth) / rmse(theirs - truth))
            print(f"{count} series of {size} readings, {name}: RMSE ratio {np.exp(np.log(ratios).mean()):.2f}")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (switching, limit_cycle, driven, few_readings)}
    for name in sys.argv[1:] or checks:
        checks[name]()
