"""Expression trees over +, -, * and exp, as DEAP stores them: their values, and their slopes in their constants."""

import operator
import random
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from deap import gp
from jaxtyping import Float

from lmos.baselines.symbolic.states import Points, States

Tree: TypeAlias = gp.PrimitiveTree
Number = np.ndarray | float


def exp(x: Number) -> Number:
    """Capped, so that nested exponentials stay finite."""
    return np.exp(np.minimum(x, 20.0))


OPERATIONS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "exp": exp}


def grammar(variables: int) -> gp.PrimitiveSet:
    """The variables are x0, x1 and so on, with the time last."""
    primitives = gp.PrimitiveSet("rate", variables, prefix="x")
    for name, operation in OPERATIONS.items():
        primitives.addPrimitive(operation, 1 if operation is exp else 2, name)
    primitives.addEphemeralConstant("constant", partial(random.gauss, 0.0, 1.0))
    return primitives


class System:
    """A `Field` with one tree for each component."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        primitives = grammar(len(trees) + 1)
        self.trees = trees
        self._components = [gp.compile(tree, primitives) for tree in trees]

    def __call__(self, points: Points) -> States:
        variables, rates = np.moveaxis(points, -1, 0).copy(), np.empty_like(points[..., :-1])
        for index, component in enumerate(self._components):
            rates[..., index] = component(*variables)
        return rates


def constant(value: float) -> gp.Terminal:
    return gp.Terminal(float(value), False, object)


def shifted(tree: Tree, steps: Float[np.ndarray, " constant"]) -> Tree:
    """A copy, with a step added to each constant."""
    step = iter(steps)
    return Tree(constant(node.value + next(step)) if _is_constant(node) else node for node in tree)


def differentiate(tree: Tree, variables: Float[np.ndarray, "variable ..."]) -> Float[np.ndarray, "1+constant ..."]:
    """The tree's value, and then its slope in each constant."""
    value, slopes = _walk(iter(tree), variables)
    rows = np.empty((1 + len(slopes), *variables.shape[1:]))
    for index, row in enumerate([value, *slopes]):
        rows[index] = row
    return rows


def _walk(nodes: Iterator[gp.Primitive | gp.Terminal], variables: np.ndarray) -> tuple[Number, list[Number]]:
    node = next(nodes)
    if node.arity == 0:
        return (node.value, [1.0]) if _is_constant(node) else (variables[int(node.value[1:])], [])
    left, by_left = _walk(nodes, variables)
    if node.name == "exp":
        value = exp(left)
        return value, [value * slope for slope in by_left]
    right, by_right = _walk(nodes, variables)
    if node.name == "add":
        return left + right, by_left + by_right
    if node.name == "sub":
        return left - right, by_left + [-slope for slope in by_right]
    return left * right, [right * slope for slope in by_left] + [left * slope for slope in by_right]


def _is_constant(node: gp.Primitive | gp.Terminal) -> bool:
    return node.arity == 0 and isinstance(node.value, float)
