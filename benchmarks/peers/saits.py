"""SAITS (Du, Côté and Liu, 2023), with the network and the loss of PyPOTS.

Its own `fit` hides a fixed share of scattered cells and counts epochs. That teaches neither long gaps nor forecasts,
so the masks and the clock come from `training`.
"""

from dataclasses import dataclass

import torch
from pypots.imputation import SAITS
from torch import Tensor
from training import AbstractNetwork, AbstractPeer

from lmos.training.descent import Recipe

RECIPE = Recipe(batch_size=4, learning_rate=0.003, growth=0.0)


class Network(AbstractNetwork):
    def __init__(self, times: int, channels: int) -> None:
        super().__init__()
        self.core = SAITS(
            times, channels, n_layers=2, d_model=64, n_heads=2, d_k=32, d_v=32, d_ffn=128, device="cpu", verbose=False
        ).model

    def forward(self, given: Tensor, mask: Tensor) -> Tensor:
        return self.core({"X": given, "missing_mask": mask})["imputation"]

    def loss(self, given: Tensor, mask: Tensor, truth: Tensor, epoch: float) -> Tensor:
        inputs = {"X": given, "missing_mask": mask, "X_ori": truth, "indicating_mask": 1 - mask}
        return self.core(inputs, calc_criterion=True)["loss"]


@dataclass(frozen=True)
class Saits(AbstractPeer):
    optimiser = torch.optim.Adam
    recipe: Recipe = RECIPE

    def build(self, times: int, channels: int) -> Network:
        return Network(times, channels)
