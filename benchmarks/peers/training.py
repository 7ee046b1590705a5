"""How both PyTorch peers are trained: on random masks and cut-offs, keeping the best validation checkpoint."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import torch
import torch._dynamo  # The first optimiser would import it, on the clock.
from torch import Tensor, nn

from lmos.baselines.base import TASKS, AbstractMethod, Predictor, Readings, Task, Values
from lmos.baselines.neural.method import split
from lmos.baselines.neural.questions import pose
from lmos.bench.protocol import DROPS, Cell, Problem
from lmos.training.descent import Recipe
from lmos.training.loop import Budget, keep_best

CHECKPOINTS = 5
WARM_UP = 20
"""Steps over which the learning rate rises."""


class AbstractNetwork(nn.Module):
    """All tensors are shaped (series, time, channel). `given` is zero wherever `mask` is."""

    @abstractmethod
    def forward(self, given: Tensor, mask: Tensor) -> Tensor: ...

    @abstractmethod
    def loss(self, given: Tensor, mask: Tensor, truth: Tensor, epoch: float) -> Tensor:
        """`truth` is complete, over the part of the span that is trained on so far."""


@dataclass(frozen=True)
class AbstractPeer(AbstractMethod):
    """It trains for as long as the budget lasts, and its schedule follows the clock."""

    optimiser: ClassVar[type[torch.optim.Optimizer]]
    recipe: Recipe

    @abstractmethod
    def build(self, times: int, channels: int) -> AbstractNetwork: ...

    def fit(self, train: Readings, budget: Budget, *, seed: int) -> Predictor:
        torch.manual_seed(seed)
        torch.set_flush_denormal(True)  # Sharp attention makes many, and each costs a hundred cycles.
        rng = np.random.default_rng(seed)
        validation, training = split(train.values, rng)
        score = examiner(train, validation)
        networks = self._descend(self.build(*training.shape[1:]), training, budget, rng)
        return partial(answer, keep_best(((each, score(each)) for each in networks), budget).best)

    def _descend(
        self, network: AbstractNetwork, values: Values, budget: Budget, rng: np.random.Generator
    ) -> Iterator[AbstractNetwork]:
        recipe, optimiser, steps = self.recipe, self.optimiser(network.parameters()), 0
        for checkpoint in range(1, CHECKPOINTS + 1):
            while (done := budget.fraction_spent) < checkpoint / CHECKPOINTS:
                steps += 1
                batch = values[rng.choice(len(values), recipe.batch_size, replace=False)]
                given, mask = tensors(pose(batch, TASKS, rng.random(), rng).observed)
                truth, _ = tensors(batch[:, : round(recipe.horizon(done) * batch.shape[1])])
                optimiser.zero_grad()
                network.loss(given, mask, truth, steps * len(batch) / len(values)).backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.param_groups[0]["lr"] = recipe.rate(done) * min(1.0, steps / WARM_UP)
                optimiser.step()
            yield deepcopy(network).eval()


def tensors(values: Values) -> tuple[Tensor, Tensor]:
    """The readings with zeros for gaps, and their mask."""
    tensor = torch.tensor(values, dtype=torch.float32)
    return tensor.nan_to_num(), tensor.isfinite().float()


@torch.no_grad()
def answer(network: AbstractNetwork, given: Values, task: Task) -> Values:
    return network(*tensors(given)).numpy()


def examiner(train: Readings, validation: Values) -> Callable[[AbstractNetwork], float]:
    """Scores a network by its mean log error on the protocol's own cells, with each validation series asked once."""
    problem = Problem(train, validation, np.ptp(train.values, axis=(0, 1)), np.zeros(1), per_channel=False)
    cells = [Cell(task, drop) for task in TASKS for drop in DROPS["complete"]]
    questions = [problem.question(cell) for cell in cells]
    questions = [each._make(part[: len(validation)] for part in each) for each in questions]

    def score(network: AbstractNetwork) -> float:
        answers = (answer(network, each.given, cell.task) for each, cell in zip(questions, cells, strict=True))
        return float(np.mean(np.log(list(map(problem.error, questions, answers)))))

    return score
