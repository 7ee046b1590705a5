"""Experts: networks that each pick a group element, and the names by which settings and model files refer to them."""

from collections.abc import Callable, Sequence
from itertools import permutations
from statistics import mode
from typing import TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from lmos.errors import InputError
from lmos.model.discrete_flow import Stage
from lmos.model.groups import AbstractElement, Rotation, Scaling, Translation
from lmos.model.perceptron import Perceptron

Group = type[AbstractElement]
NewGroup = TypeVar("NewGroup", bound=Group)

PRIMITIVES: dict[str, Group] = {"rotation": Rotation, "scaling": Scaling, "translation": Translation}
PAPER_EXPERTS = (*PRIMITIVES, *map("*".join, permutations(PRIMITIVES, 2)))

GAIN = 0.1
"""Scales the networks' outputs. A step's error compounds over a whole subinterval, so they must move gently."""

_groups = dict(PRIMITIVES)


def register_expert(name: str) -> Callable[[NewGroup], NewGroup]:
    """A class decorator that makes a group available under `name`, alone and in products.

    A model file holds only the name. Loading never imports anything, so define the class before loading.
    """
    if name in PRIMITIVES or not name.isidentifier():
        raise InputError(f"An expert's name must be one word other than {', '.join(PRIMITIVES)}, but got {name!r}.")

    def register(group: NewGroup) -> NewGroup:
        _groups[name] = group
        return group

    return register


def factors_of(name: str) -> tuple[Group, ...]:
    """The groups in a name such as "rotation*scaling"."""
    for factor in name.split("*"):
        if factor not in _groups:
            raise InputError(
                f"Unknown expert {factor!r}. The known ones are {', '.join(_groups)}, and products of them such as "
                "'rotation*scaling'. If it is your own, import the module that registers it first."
            )
    return tuple(_groups[factor] for factor in name.split("*"))


def schedule(names: Sequence[str]) -> tuple[tuple[Group, tuple[int, ...]], ...]:
    """The experts' factors as a few stages of (group, experts), in an order that suits every product.

    A stage runs as one vectorised call, so the compiled program grows with the groups and not with the experts.
    """
    pending, stages = [list(factors_of(name)) for name in names], []
    while any(pending):
        group = mode(factors[-1] for factors in pending if factors)
        experts = tuple(index for index, factors in enumerate(pending) if factors[-1:] == [group])
        stages.append((group, experts))
        for index in experts:
            pending[index].pop()
    return tuple(stages)


class Experts(eqx.Module):
    """One network per expert, whose outputs its factors share out. The networks are stacked, and run as one."""

    networks: Perceptron
    starts: tuple[Float[Array, "expert freedom"], ...]
    """One per stage."""
    stages: tuple[tuple[Group, tuple[int, ...]], ...] = eqx.field(static=True)
    size: int = eqx.field(static=True)

    def __init__(self, names: Sequence[str], features: int, width: int, size: int, *, key: PRNGKeyArray) -> None:
        self.stages, self.size = schedule(names), size
        start_key, network_key = jax.random.split(key)
        # One key, so all rotations start in one plane. A mixture of turns in different planes mostly just damps.
        self.starts = tuple(jnp.tile(group.start(size, key=start_key), (len(own), 1)) for group, own in self.stages)
        outputs = max(sum(group.freedom(size) for group in factors_of(name)) for name in names)
        keys = jax.random.split(network_key, len(names))
        self.networks = jax.vmap(lambda own: Perceptron(features, width, outputs, key=own))(keys)

    def __call__(self, features: Float[Array, " feature"]) -> tuple[Stage, ...]:
        outputs = GAIN * jax.vmap(lambda network: network(features))(self.networks)
        used, stages = np.zeros((len(outputs), 1), int), []
        for (group, experts), start in zip(self.stages, self.starts, strict=True):
            rows, freedom = np.array(experts), group.freedom(self.size)
            raw = start + outputs[rows[:, None], used[rows] + np.arange(freedom)]
            stages.append(Stage(jax.vmap(group.bounded)(raw), experts))
            used[rows] += freedom
        return tuple(stages)
