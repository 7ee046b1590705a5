"""A symmetry of the data, learned adversarially as in LaLiGAN: a linear group action in an autoencoder's latent space.

The group moves both states of a pair (x now, x a step later). A discriminator tells moved pairs from real ones, and it
is fooled only if the group maps the system's motions to its motions.
"""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from lmos.baselines.symbolic.states import MOST_SAMPLES, Motion, States
from lmos.model.perceptron import Perceptron
from lmos.training.loop import Budget

WIDTH, BATCH = 32, 128
STRETCHES, STEPS = 30, 100
NORM = 2**0.5
"""Of the generator, that of a rotation at unit rate. Left free, it would shrink to zero, which fools any judge."""
BEND = 0.1
"""The scale of the networks that are added to the identity, so that a linear symmetry is tried first."""
RECONSTRUCTION = 10.0
OPTIMISER = optax.adam(optax.cosine_decay_schedule(5e-3, STRETCHES * STEPS), b1=0.5)

Pairs = Float[Array, "batch 2 state"]


class Symmetry(eqx.Module):
    encoder: Perceptron
    decoder: Perceptron
    direction: Float[Array, "state state"]
    centre: Float[Array, " state"]
    """The data's mean in the latent space."""

    @property
    def generator(self) -> Float[Array, "state state"]:
        """L, the element of the Lie algebra."""
        return NORM * self.direction / jnp.linalg.norm(self.direction)

    def encode(self, x: Array) -> Array:
        return x + BEND * self.encoder(x) - self.centre

    def decode(self, z: Array) -> Array:
        return z + self.centre + BEND * self.decoder(z + self.centre)

    def centred(self, x: Float[Array, "batch state"]) -> "Symmetry":
        return eqx.tree_at(lambda own: own.centre, self, self.centre + self.encode(x).mean(0))

    def act(self, amount: Array, z: Array) -> Array:
        """exp(amount L) z, by its Taylor series, which is exact to 1e-4 for amounts up to 1."""
        moved = z
        for order in range(8, 0, -1):
            moved = z + amount / order * moved @ self.generator.T
        return moved

    def field(self, x: Float[Array, " state"]) -> Float[Array, " state"]:
        """The group's vector field, v(x) = J_decoder(z) L z."""
        z = self.encode(x)
        return jax.jvp(self.decode, (z,), (self.generator @ z,))[1]

    def linearise(self, states: States) -> tuple[States, Float[np.ndarray, "sample state state"]]:
        """The field and its Jacobian at a motion's samples, which are padded so that one program serves any number."""
        field, jacobian = _linearise(self, np.resize(states.astype(np.float32), (MOST_SAMPLES, states.shape[1])))
        return np.asarray(field, float)[: len(states)], np.asarray(jacobian, float)[: len(states)]


class Players(NamedTuple):
    symmetry: Symmetry
    discriminator: Perceptron


def learn_symmetry(motion: Motion, budget: Budget, rng: np.random.Generator) -> Symmetry:
    """No score says when a game is won, so it is played to the end of its schedule, or of the budget."""
    pairs = np.stack([motion.states, motion.next_states], axis=1).astype(np.float32)
    players = _players(pairs.shape[2], rng)
    state = jax.jit(OPTIMISER.init)(players)
    for stretch in range(STRETCHES):
        if budget.spent:
            break
        budget.report("symmetry", stretch / STRETCHES)
        amounts = rng.uniform(-1, 1, (STEPS, BATCH, 1, 1)).astype(np.float32)
        batches = rng.choice(pairs, (STEPS, BATCH))
        players, state = jax.block_until_ready(_play(players, state, batches, amounts, motion.pace))
    return players.symmetry


def _players(size: int, rng: np.random.Generator) -> Players:
    """Drawn on the host, since compiling JAX's generator would take as long as the training."""

    def build(key: PRNGKeyArray) -> Players:
        autoencoder = [Perceptron(size, WIDTH, size, key=key) for _ in range(2)]
        symmetry = Symmetry(autoencoder[0], autoencoder[1], jnp.zeros((size, size)), jnp.zeros(size))
        return Players(symmetry, Perceptron(2 * size, WIDTH, 1, key=key))

    def draw(leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        return rng.normal(0, leaf.shape[0] ** -0.5 if leaf.ndim == 2 else 0.1, leaf.shape).astype(np.float32)

    return jax.tree.map(draw, jax.eval_shape(lambda: build(jax.random.key(0))))


def _loss(players: Players, real: Pairs, amounts: Array, pace: float) -> Array:
    """Both players' losses in one. Each sees the other as fixed, so one gradient serves both."""

    def judge(discriminator: Perceptron, pairs: Pairs) -> Array:
        return discriminator(jnp.concatenate([pairs[:, 0], (pairs[:, 1] - pairs[:, 0]) / pace], axis=1))

    symmetry, discriminator = players.symmetry.centred(real[:, 0]), players.discriminator
    z = symmetry.encode(real)
    rebuilt, moved = symmetry.decode(z), symmetry.decode(symmetry.act(amounts, z))
    on_real, on_moved = jnp.split(judge(discriminator, jnp.concatenate([real, jax.lax.stop_gradient(moved)])), 2)
    detection = jax.nn.softplus(-on_real) + jax.nn.softplus(on_moved)
    deception = jax.nn.softplus(-judge(jax.lax.stop_gradient(discriminator), moved))
    return jnp.mean(detection + deception) + RECONSTRUCTION * jnp.mean((rebuilt - real) ** 2)


@jax.jit
def _play(
    players: Players, state: optax.OptState, batches: Array, amounts: Array, pace: float
) -> tuple[Players, optax.OptState]:
    def step(carry: tuple[Players, optax.OptState], batch: tuple[Array, Array]) -> tuple[tuple, None]:
        players, state = carry
        updates, state = OPTIMISER.update(jax.grad(_loss)(players, *batch, pace), state)
        return (eqx.apply_updates(players, updates), state), None

    (players, state), _ = jax.lax.scan(step, (players, state), (batches, amounts))
    return players._replace(symmetry=players.symmetry.centred(batches.reshape(-1, batches.shape[-1]))), state


@jax.jit
def _linearise(symmetry: Symmetry, states: Array) -> tuple[Array, Array]:
    return jax.vmap(symmetry.field)(states), jax.vmap(jax.jacfwd(symmetry.field))(states)
