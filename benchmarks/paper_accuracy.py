"""The paper preset on two of the paper's systems (Appendix B.2), with 90% of the test readings dropped.

    python benchmarks/paper_accuracy.py

Errors are MSE x 100 over the hidden values, with each channel scaled to its training range.
"""

import time

import numpy as np
from scipy.integrate import odeint

import lmos

TRAIN, TEST, TIMES, KEPT = 80, 100, 200, 0.1


def glycolytic(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    def field(x: np.ndarray, _: float) -> list[float]:
        flux = 0.1 * x[0] + x[0] * x[1] ** 2
        return [0.75 - flux, flux - x[1]]

    # The starts are nearly in phase. Skipping a random part of a cycle keeps the mean curve from being a good answer.
    t = 0.2 * np.arange(TIMES + 38)
    skips = rng.integers(39, size=TRAIN + TEST)
    return t[:TIMES], np.stack([odeint(field, rng.uniform(0.5, 1, 2), t)[skip : skip + TIMES] for skip in skips])


def lotka(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    def field(x: np.ndarray, _: float) -> list[float]:
        return [x[0] * (0.1 - 0.02 * x[1]), x[1] * (0.01 * x[0] - 0.3)]

    def energy(x: np.ndarray) -> np.ndarray:
        return x @ [0.01, 0.02] - np.log(x) @ [0.3, 0.1]

    t, starts = 0.75 * np.arange(TIMES), rng.uniform([10, 1], [60, 15], (1000, 2))
    excess = energy(starts) - energy(np.array([30.0, 5.0]))
    return t, np.stack([odeint(field, start, t) for start in starts[(excess > 0.01) & (excess < 0.1)][: TRAIN + TEST]])


def main() -> None:
    for system in (glycolytic, lotka):
        rng = np.random.default_rng(0)
        t, paths = system(rng)
        train, test = paths[:TRAIN], paths[TRAIN:]
        start = time.perf_counter(), time.process_time()
        model = lmos.LatentMoS(channels=["x", "y"], preset="paper").fit(train, t=t, progress=False)
        wall, processor = time.perf_counter() - start[0], time.process_time() - start[1]
        print(f"{system.__name__}: fit in {wall:.0f} s ({processor:.0f} s of CPU)")
        for task, known in (("fill", TIMES), ("forecast", TIMES // 2)):
            shown = np.zeros((TEST, TIMES, 1), bool)
            shown[:, :known, 0] = rng.random((TEST, known)).argsort(axis=1) < KEPT * known
            scored = np.broadcast_to(~shown & (np.arange(TIMES) >= known % TIMES)[:, None], test.shape)
            answer = model.predict(np.where(shown, test, np.nan), at=t, t=t, level=90)
            mean, low, high = (
                answer[[f"x{end}", f"y{end}"]].to_numpy().reshape(test.shape) for end in ("", "-lo-90", "-hi-90")
            )
            error = 100 * np.mean(((mean - test) / np.ptp(train, axis=(0, 1)))[scored] ** 2)
            coverage = np.mean(((low <= test) & (test <= high))[scored])
            print(f"  {task}: error {error:.3f}, 90% interval covers {coverage:.2f}")


if __name__ == "__main__":
    main()
