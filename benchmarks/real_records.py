"""The default preset on public long records, against linear interpolation and the day before.

python benchmarks/real_records.py FOLDER [benzene] [load] [air] [solar] [pmu]

docs/results.md says which files the folder must hold. Every figure is lmos's RMSE over the simple method's.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import lmos

DAY = pd.Timedelta("1D")


def ratio(ours, theirs, truth, where):
    where = where & truth.notna() & theirs.notna()
    return float(np.sqrt(((ours - truth)[where] ** 2).mean() / ((theirs - truth)[where] ** 2).mean()))


def dated(path, columns, code=None):
    table = lmos.read(path)
    table = table.rename(columns={table.columns[0]: "t"})[["t", *columns]]
    return table.mask(table == code)


def interpolated(table, column):
    return pd.Series(table.set_index("t")[column].interpolate("time").to_numpy(), table.index)


def air_table(folder):
    return dated(folder / "air_quality" / "AirQualityUCI.csv", ["C6H6(GT)", "CO(GT)", "T"], -200)


def benzene(folder):
    """A tenth of the benzene hidden singly and a tenth in 12-hour blocks."""
    table, rng = air_table(folder), np.random.default_rng(0)
    hidden = (rng.random(len(table)) < 0.1) | np.repeat(rng.random(len(table) // 12 + 1) < 0.11, 12)[: len(table)]
    shown = table.assign(**{"C6H6(GT)": table["C6H6(GT)"].mask(hidden)})
    filled = lmos.LatentMoS().fit(shown, progress=False).impute(shown)["C6H6(GT)"]
    print(f"benzene: {ratio(filled, interpolated(shown, 'C6H6(GT)'), table['C6H6(GT)'], hidden):.2f}")


def gaps_and_days(name, table):
    """Whole rows are hidden, in gaps of four lengths. The fit sees the first 80%, and the days after are forecast."""
    column, times, rng = table.columns[1], table["t"], np.random.default_rng(1)
    step, gap = times.diff().median(), pd.Series(pd.NaT, table.index, "timedelta64[ns]")
    for length, count in ((DAY, 20), (DAY / 4, 40), (max(DAY / 24, 2 * step), 80), (step, 400)):
        for start in times.iloc[rng.integers(len(table), size=count)]:
            if gap[times.between(start - step, start + length)].isna().all():
                gap[times.between(start, start + length, "left")] = length
    shown, cut = table.assign(**table.iloc[:, 1:].where(gap.isna())), times.quantile(0.8).ceil("D")
    model = lmos.LatentMoS().fit(shown[times < cut], progress=False)
    filled, line = model.impute(shown)[column], interpolated(shown, column)
    figures = [
        f"{length.total_seconds() / 3600:.2g} h gaps {ratio(filled, line, table[column], gap == length):.2f}"
        for length in sorted(set(gap.dropna()))
    ]

    days = times[times >= cut].dt.floor("D")
    pasts = pd.concat(table[times.between(day - 30 * DAY, day, "left")].assign(day=str(day)) for day in days.unique())
    ahead = [
        model.predict(past.drop(columns="day"), at=times[days.index[days == day]])[column]
        for day, past in pasts.groupby("day")
    ]
    truth = table[column][days.index]
    naive = pd.Series(table.set_index("t")[column].reindex(times[days.index] - DAY).to_numpy(), days.index)
    ahead = pd.Series(np.concatenate(ahead), days.index)
    print(f"{name}: {', '.join(figures)}, day ahead {ratio(ahead, naive, truth, True):.2f}")


def load(folder):
    gaps_and_days("load", dated(folder / "load_tetouan" / "tetouan.csv", ["Zone 1 Power Consumption"]))


def air(folder):
    gaps_and_days("air", air_table(folder))


def solar(folder):
    gaps_and_days("solar", dated(folder / "pv_5min" / "test_power.csv", ["ac_power_inv_30339"], -1_000_000))


def pmu(folder):
    """The six magnitudes of 30 events, with half of the rows hidden, and then with half of the cells."""
    table = lmos.read(sorted((folder / "pmu_lbnl").glob("*.csv")))
    time, channels = table.columns.drop("series")[0], [name for name in table if "Mag" in name]
    for name, width in (("rows", 1), ("cells", len(channels))):
        hidden = np.broadcast_to(np.random.default_rng(1).random((len(table), width)) < 0.5, table[channels].shape)
        shown = table[["series", time]].join(table[channels].mask(hidden))
        filled = lmos.LatentMoS(time, "series", time_unit="ns").fit(shown, progress=False).impute(shown)
        lines = shown.groupby("series")[channels].transform(lambda each: each.interpolate(limit_direction="both"))
        ratios = [ratio(filled[each], lines[each], table[each], shown[each].isna()) for each in channels]
        print(f"pmu, {name} hidden: {np.exp(np.log(ratios).mean()):.2f}, by channel {np.round(ratios, 2)}")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (benzene, load, air, solar, pmu)}
    for name in sys.argv[2:] or checks:
        checks[name](Path(sys.argv[1]))
