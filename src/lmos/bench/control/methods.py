"""The controllers that are compared. A learner's modules are imported only when it runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from lmos.bench.control.feedback import GAINS, feedback
from lmos.bench.control.gaussian_model import GaussianModel
from lmos.bench.control.swing_model import SwingModel
from lmos.bench.control.true_model import TrueModel
from lmos.control.episodes import Controller, WorldModel
from lmos.control.power_grid import ROOM, TIGHT_ROOM

ROOMS = {"wide": ROOM, "tight": TIGHT_ROOM}


class Stage(NamedTuple):
    """A method after some real steps."""

    steps: int
    controller: Callable[[], Controller]
    """Makes a fresh one for an episode."""
    model: WorldModel | None = None


@dataclass(frozen=True)
class Method:
    title: str
    stages: Callable[[float, int, int], Iterator[Stage]]
    """From the room, the real steps allowed and a seed."""
    learns: bool = True
    needs_rl: bool = False


def _feedback(name: str, room: float, steps: int, seed: int) -> Iterator[Stage]:
    yield Stage(0, partial(feedback, *GAINS[name]))


def _ppo(room: float, steps: int, seed: int) -> Iterator[Stage]:
    from lmos.bench.control.learners import ppo

    return (Stage(*stage) for stage in ppo(room, steps, seed))


def _mbpo(title: str, world: Callable[[float, int], WorldModel]) -> Method:
    def stages(room: float, steps: int, seed: int) -> Iterator[Stage]:
        from lmos.bench.control.learners import mbpo

        model = world(room, seed)
        return (Stage(*stage, model) for stage in mbpo(model, room, steps, seed))

    return Method(f"MBPO, {title}", stages, needs_rl=True)


def _latent_model(room: float, seed: int) -> WorldModel:
    from lmos.bench.control.latent_model import LatentModel

    return LatentModel(seed)


def _learned_planner(room: float, steps: int, seed: int) -> Iterator[Stage]:
    from lmos.bench.control.planning import learned_planner

    yield Stage(steps, learned_planner(room, steps, seed))


def _true_planner(room: float, steps: int, seed: int) -> Iterator[Stage]:
    from lmos.bench.control.planning import true_planner

    yield Stage(0, true_planner(room, steps))


METHODS = {
    "none": Method("No control", partial(_feedback, "none"), learns=False),
    "droop": Method("Droop", partial(_feedback, "droop"), learns=False),
    "pi": Method("PI", partial(_feedback, "pi"), learns=False),
    "ppo": Method("PPO", _ppo, needs_rl=True),
    "mbpo-gp": _mbpo("Gaussian process", lambda room, seed: GaussianModel(seed)),
    "mbpo-swing": _mbpo("swing equation", lambda room, seed: SwingModel(room)),
    "mbpo-lmos": _mbpo("Latent MoS", _latent_model),
    "mbpo-true": _mbpo("true equations", lambda room, seed: TrueModel(room)),
    "plan-lmos": Method("plan(), Latent MoS", _learned_planner),
    "plan-true": Method("plan(), true equations", _true_planner, learns=False),
}
