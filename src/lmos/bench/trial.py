"""One fit and its scores. A job's process imports this, so it stays free of tables and JAX."""

import hashlib
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lmos.baselines.base import AbstractMethod, Predictor, Values
from lmos.bench.protocol import Cell, Problem, Question
from lmos.training.loop import Budget

if TYPE_CHECKING:
    from lmos.datasets import Dataset

SECONDS = 120.0
INSPECTED = Cell("fill", 0.9)
"""The cell at which the paper looks inside its models."""

Inspector = Callable[[Predictor, Question, Values], str]
"""What a figure needs of a fit beyond its error, as text, given a question and its answer."""


@dataclass(frozen=True)
class Trial:
    method: AbstractMethod
    problem: Problem
    cells: Sequence[Cell]
    seed: int
    seconds: float
    """Of processor time, which other work on the machine does not eat into."""
    inspect: Inspector | None = None

    def __call__(self) -> list[dict[str, Any]]:
        """A row for each cell."""
        start = time.process_time()
        predictor = self.method.fit(self.problem.train, Budget(self.seconds, clock=time.process_time), seed=self.seed)
        spent = round(time.process_time() - start, 3)
        return [cell._asdict() | self._score(predictor, cell) | {"fit_seconds": spent} for cell in self.cells]

    def _score(self, predictor: Predictor, cell: Cell) -> dict[str, Any]:
        question = self.problem.question(cell)
        if not question.scored.any():
            return {"error": "The test series have too few readings to hide any."}
        answer = np.asarray(predictor(question.given.copy(), cell.task), float)
        if answer.shape != question.truth.shape:
            return {"error": f"Expected an answer of shape {question.truth.shape}, but got {answer.shape}."}
        if not np.isfinite(error := self.problem.error(question, answer)):
            return {"error": "The answer is not finite."}
        details = {"details": self.inspect(predictor, question, answer)} if self.inspect and cell == INSPECTED else {}
        return {"mse": float(f"{error:.6g}")} | details


def data_digest(data: "Dataset") -> str:
    """In single precision, so that the last bits of a simulation may differ from machine to machine."""
    arrays = [np.nan_to_num(each, nan=np.inf).astype("<f4") for each in (data.time, data.train, data.test)]
    return _digest(f"{data.train.shape} {data.noiseless}".encode() + b"".join(each.tobytes() for each in arrays))


def method_digest(method: AbstractMethod) -> str:
    """Of its class and settings, but not of where in memory a function among them lies."""
    return _digest(re.sub(r" at 0x\w+", "", repr(method)).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]
