"""The default preset's model as a plant: its blocks side by side, in one real state."""

from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag
from jaxtyping import Float
from scipy import linalg

from lmos.control.dynamics import AbstractDynamics, AbstractPlant, Beginning, State, Stretch
from lmos.model.statespace import kalman
from lmos.model.statespace.block import Block
from lmos.model.statespace.kalman import Anchor
from lmos.model.statespace.model import StateSpaceModel
from lmos.model.statespace.planes import to_planes, to_real
from lmos.model.statespace.programs import Array
from lmos.model.statespace.system import System
from lmos.series import Layout

RESTARTS = 8


class Systems(AbstractDynamics):
    systems: tuple[System, ...]
    order: np.ndarray
    """Puts the blocks' channels back in the table's order."""

    def move(self, state: State, doubt: State, stretch: Stretch) -> tuple[State, Array]:
        states, noises = [], []
        for system, anchor, own in self._parts(state, doubt, stretch):
            leg = system.leg(own)
            moved, _, hidden = kalman.transition(system, anchor.state, anchor, leg)
            states.append(to_real(moved + to_planes(system.flow.drive @ own.impulses)))
            noises.append(leg.covariance(system.flow.stirred(), hidden).to_real())
        return jnp.concatenate(states), block_diag(*noises)

    def read(self, state: State, doubt: State, stretch: Stretch) -> tuple[Array, Array]:
        parts = [kalman.read_all(*part) for part in self._parts(state, doubt, stretch)]
        values, noise = jnp.hstack([jnp.stack([each.expected, each.noise + each.hidden]) for each in parts])[
            :, self.order
        ]
        return values, noise

    def _parts(self, state: State, doubt: State, stretch: Stretch) -> Iterator[tuple[System, Anchor, Stretch]]:
        latent = waves = slice(0, 0)
        for system in self.systems:
            latent = slice(latent.stop, latent.stop + 2 * system.shape.planes)
            waves = slice(waves.stop, waves.stop + system.shape.waves)
            spread = doubt[latent].reshape(2, -1)[:, : system.shape.gated].sum()
            yield system, Anchor(to_planes(state[latent]), spread), stretch._replace(waves=stretch.waves[waves])


class LearnedPlant(AbstractPlant):
    """It leaves out the templates, which say nothing of how a state moves."""

    def __init__(self, model: StateSpaceModel, layout: Layout) -> None:
        self.blocks, self.layout, self.clocks = model.blocks, layout, [block.clock for block in model.blocks]
        order = np.argsort(np.concatenate([block.spec.channels for block in self.blocks]))
        owners = np.repeat(np.arange(len(self.blocks)), [len(block.spec.channels) for block in self.blocks])[order]
        self.alike = owners[:, None] == owners
        self.dynamics = Systems(tuple(block.system for block in self.blocks), order)
        self.spacing = min((block.spec.gated.spacing for block in self.blocks if block.spec.gated), default=None)
        self.restarts = np.hstack([_restarts(block) for block in self.blocks])[: RESTARTS if self.spacing else 0]
        self.tolerance, self.widening, self.estimation = np.hstack(
            [np.broadcast_arrays(block.tolerance, block.widening, block.estimation) for block in self.blocks]
        )[:, order]

    def begin(self, inputs: Float[np.ndarray, " input"], clock: float) -> Beginning:
        lead = self.clocks[0].lead(clock)
        doubt = self.clocks[0].doubt(np.array([clock - lead]))[0]
        starts = [block.system.start for block in self.blocks]
        mean = np.concatenate([start.mean + start.by_input @ inputs for start in starts])
        return Beginning(lead, mean, linalg.block_diag(*(start.covariance(doubt, np) for start in starts)))

    def waves(self, clock: Float[np.ndarray, " time"]) -> Float[np.ndarray, "time wave"]:
        return np.hstack([each.waves(clock) for each in self.clocks])


def _restarts(block: Block) -> Float[np.ndarray, "start latent"]:
    shape = block.system.shape
    starts = block.starts.reshape(len(block.starts), 2, shape.gated)
    padded = np.pad(starts, ((0, 0), (0, 0), (0, shape.planes - shape.gated)), constant_values=np.nan)
    return padded.reshape(len(starts), -1)
