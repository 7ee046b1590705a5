"""The least squares that training's starts are found by."""

import numpy as np


def regress(design: np.ndarray, target: np.ndarray, ridge: float = 1e-9) -> np.ndarray:
    return np.linalg.solve(design.T @ design + ridge * len(design) * np.eye(design.shape[1]), design.T @ target)


def with_one(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values, np.ones((*values.shape[:-1], 1))], -1)
