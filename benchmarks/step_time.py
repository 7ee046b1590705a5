"""One training step of the paper preset, beside a Latent ODE of the same size on PyTorch and torchdiffeq.

    pip install torch torchdiffeq
    python benchmarks/step_time.py

Both take the same batches and masks, the same MSE over all times, and Adam, with a latent size of 15 and two hidden
tanh layers of 15 units in every network. A step is forward, backward and update. Compilation is reported apart.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import jax
import numpy as np
import torch
from torch import Tensor, nn
from torchdiffeq import odeint

from lmos.model.paper.model import PaperModel
from lmos.series import Layout, Series
from lmos.training import descent, paper
from lmos.training.holdout import training_windows
from lmos.training.losses import Example, squared_error
from lmos.training.settings import Settings

TIMES, CHANNELS, LATENT = 200, 2, 15
LEARNING_RATE = 1e-3

Step = Callable[[np.ndarray], None]
"""Trains once, with the encoder shown the readings under a (series, time, channel) mask."""


def perceptron(inputs: int, outputs: int) -> nn.Module:
    hidden = nn.Linear(inputs, LATENT), nn.Tanh(), nn.Linear(LATENT, LATENT), nn.Tanh()
    return nn.Sequential(*hidden, nn.Linear(LATENT, outputs))


class LatentOde(nn.Module):
    """The model of the paper's Section 2.3, at the sizes of its Appendix D."""

    def __init__(self, solver: str) -> None:
        super().__init__()
        self.solver = solver
        self.drift, self.dynamics = perceptron(LATENT, LATENT), perceptron(LATENT, LATENT)
        self.update, self.reset, self.proposal = (perceptron(LATENT + 2 * CHANNELS, LATENT) for _ in range(3))
        self.head, self.decoder = perceptron(LATENT, 2 * LATENT), perceptron(LATENT, CHANNELS)

    def encode(self, times: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        """An ODE-RNN, backwards over the times at which any series of the batch has a reading."""
        rows = sorted({0, *mask.any(2).any(0).nonzero()[:, 0].tolist()}, reverse=True)
        features = torch.cat([values * mask, mask], 2)
        state = torch.zeros(len(values), LATENT)
        for later, row in pairwise([rows[0], *rows]):
            if later != row:
                state = odeint(lambda _, h: self.drift(h), state, times[[later, row]], method="rk4")[-1]
            both = torch.cat([state, features[:, row]], 1)
            update, reset = self.update(both).sigmoid(), self.reset(both).sigmoid()
            proposal = self.proposal(torch.cat([reset * state, features[:, row]], 1))
            state = torch.where(mask[:, row].any(1, keepdim=True), update * state + (1 - update) * proposal, state)
        return self.head(state)[:, :LATENT]

    def forward(self, times: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        z = self.encode(times, values, mask)
        path = odeint(lambda _, z: self.dynamics(z), z, times, method=self.solver, rtol=1e-3, atol=1e-4)
        return self.decoder(path).transpose(0, 1)


def latent_ode(times: np.ndarray, values: np.ndarray, solver: str) -> Step:
    model = LatentOde(solver)
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    t, x = torch.tensor(times, dtype=torch.float32), torch.tensor(values, dtype=torch.float32)

    def step(shown: np.ndarray) -> None:
        optimiser.zero_grad()
        nn.functional.mse_loss(model(t, x, torch.tensor(shown)), x).backward()
        optimiser.step()

    return step


def latent_mos(times: np.ndarray, values: np.ndarray) -> Step:
    series = [Series(times, times, own, np.zeros((TIMES, 0))) for own in values]
    spec = paper.specify(series, Layout(CHANNELS, clock="shared"), Settings(latent_size=LATENT))
    windows = training_windows(spec, series, np.random.default_rng(0))
    network = PaperModel(spec, key=jax.random.key(0)).network
    state, noise = descent.OPTIMISER.init(network), np.zeros((len(values), LATENT), np.float32)

    def step(shown: np.ndarray) -> None:
        nonlocal network, state
        padded = np.pad(shown, ((0, 0), (0, windows.below.shape[1] - TIMES), (0, 0)))
        batch = Example(windows, padded, noise)
        network, state = descent.step(network, state, batch, squared_error, LEARNING_RATE, spec.top_k)
        jax.block_until_ready(network)

    return step


def timed(action: Callable[[], None]) -> tuple[float, float]:
    """Seconds on the wall clock, and of processor time over all threads."""
    wall, processor = time.perf_counter(), time.process_time()
    action()
    return time.perf_counter() - wall, time.process_time() - processor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--drop", type=float, default=0.9)
    parser.add_argument("--batch", type=int, default=descent.Recipe.batch_size)
    parser.add_argument("--steps", type=int, default=15)
    args = parser.parse_args()

    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the matrices are too small to gain from more
    times = np.linspace(0, 20, TIMES)
    spirals = np.exp((1j - 0.1) * times + 2j * np.pi * rng.random((args.batch, 1)))
    values = np.stack([spirals.real, spirals.imag], axis=-1)
    masks = np.repeat(rng.random((args.steps + 1, args.batch, TIMES, 1)) >= args.drop, CHANNELS, axis=-1)

    contenders = {
        "lmos, paper preset": latent_mos(times, values),
        "Latent ODE, rk4": latent_ode(times, values, "rk4"),
        "Latent ODE, dopri5": latent_ode(times, values, "dopri5"),
    }
    print(f"{'':20}{'first step, s':>15}{'wall, ms':>11}{'x lmos':>8}{'CPU, ms':>11}{'x lmos':>8}")
    ours = None
    for name, step in contenders.items():
        first, *rest = (timed(partial(step, mask)) for mask in masks)
        median = np.median(rest, axis=0)
        ours = median if ours is None else ours
        columns = (f"{1000 * seconds:11.1f}{ratio:8.1f}" for seconds, ratio in zip(median, median / ours, strict=True))
        print(f"{name:20}{first[0]:15.1f}{''.join(columns)}", flush=True)


if __name__ == "__main__":
    main()
