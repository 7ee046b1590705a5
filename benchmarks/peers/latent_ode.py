"""Latent ODE (Rubanova, Chen and Duvenaud, 2019) on PyTorch and torchdiffeq."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence
from torchdiffeq import odeint
from training import AbstractNetwork, AbstractPeer

from lmos.training.descent import Recipe

RECIPE = Recipe(batch_size=16, learning_rate=0.01, growth=0.6)
"""The targets grow from the start of a series to all of it. Otherwise it is slow to leave the flat answer."""
UNITS, LATENT, MEMORY = 100, 15, 30
SAMPLES = 3
NOISE = 0.01
"""The likelihood's standard deviation."""
SPAN = 10.0
"""A series' length in the ODEs' time. Over a span of 1, a few cycles would need a huge field."""


def perceptron(*sizes: int) -> nn.Module:
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.Tanh())]
    return nn.Sequential(*layers[:-1])


class Encoder(nn.Module):
    """An ODE-RNN that runs backwards to the first time, with an Euler step between rows."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.drift = perceptron(MEMORY, UNITS, MEMORY)
        self.update, self.reset, self.proposal = (perceptron(MEMORY + 2 * channels, UNITS, MEMORY) for _ in range(3))
        self.head = perceptron(MEMORY, UNITS, 2 * LATENT)

    def forward(self, given: Tensor, mask: Tensor) -> Normal:
        rows, measured = torch.cat([given, mask], 2).unbind(1), mask.any(2, keepdim=True).unbind(1)
        state, step = torch.zeros(len(given), MEMORY), SPAN / (len(rows) - 1)
        for row, seen in zip(reversed(rows), reversed(measured), strict=True):
            state = state - step * self.drift(state)
            if seen.any():
                state = torch.where(seen, self._absorb(state, row), state)
        mean, spread = self.head(state).chunk(2, 1)
        return Normal(mean, spread.abs() + 1e-6)

    def _absorb(self, state: Tensor, row: Tensor) -> Tensor:
        both = torch.cat([state, row], 1)
        proposal = self.proposal(torch.cat([self.reset(both).sigmoid() * state, row], 1))
        return torch.lerp(proposal, state, self.update(both).sigmoid())


class Network(AbstractNetwork):
    def __init__(self, times: int, channels: int) -> None:
        super().__init__()
        self.times = torch.linspace(0, SPAN, times)
        self.encoder = Encoder(channels)
        self.field = perceptron(LATENT, UNITS, UNITS, LATENT)
        self.decoder = perceptron(LATENT, UNITS, channels)

    def forward(self, given: Tensor, mask: Tensor) -> Tensor:
        return self._decode(self.encoder(given, mask).mean, self.times)

    def loss(self, given: Tensor, mask: Tensor, truth: Tensor, epoch: float) -> Tensor:
        """The negative ELBO of a series. The prior's weight rises after ten epochs."""
        posterior = self.encoder(given, mask)
        paths = self._decode(posterior.rsample([SAMPLES]), self.times[: truth.shape[1]])
        surprise = -Normal(paths, NOISE).log_prob(truth).sum((-2, -1)).mean()
        divergence = kl_divergence(posterior, Normal(0.0, 1.0)).sum(-1).mean()
        return surprise + (1 - 0.99 ** max(epoch - 10, 0)) * divergence

    def _decode(self, starts: Tensor, times: Tensor) -> Tensor:
        path = odeint(lambda _, state: self.field(state), starts, times, method="dopri5", rtol=1e-3, atol=1e-4)
        return self.decoder(path).movedim(0, -2)


@dataclass(frozen=True)
class LatentOde(AbstractPeer):
    optimiser = torch.optim.Adamax
    recipe: Recipe = RECIPE

    def build(self, times: int, channels: int) -> Network:
        return Network(times, channels)
