"""A bank of extended Kalman filters, each with its own idea of what the model misses.

The first trusts the model. Others let a load drift onto the inputs or an offset onto the channels, take the readings
for noisier, or start the nonlinear state afresh. A filter that falls behind the most likely one starts again from that
one's state, at a penalty, as in Viterbi's algorithm. So the bank is the model's own filter for as long as the model is
right, and takes up a lasting error within a few readings once it is not.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Float

from lmos.control.dynamics import AbstractDynamics, AbstractPlant, Beginning, State, Stretch
from lmos.model.devices import one_by_one
from lmos.model.statespace.kalman import WIDEST
from lmos.model.statespace.programs import Array, program

LOADS, OFFSETS = (0.003, 0.05, 0.7), (0.001, 0.03)
"""How far they drift in a usual step."""
NOISIER = 30.0
PENALTY = 6.0
"""The negative log-probability of a change of hypothesis."""
PATIENCE = 3.0
"""How much further a fresh start may fall behind, while it locks on."""
RESTART_VARIANCE = 0.3
CHUNK = 32


class Hypotheses(NamedTuple):
    drift: Float[Array, "filter latent"]
    """In variance per unit of time."""
    noisiness: Float[Array, " filter"]
    restart: Float[Array, "filter latent"]
    """NaN where the filter takes over the leader's state."""
    widest: Float[Array, " latent"]

    @staticmethod
    def about(plant: AbstractPlant, step: float, static: Sequence[bool]) -> "Hypotheses":
        """For the plant's `Disturbed` dynamics. Where no input can be steered, no disturbance is sought."""
        layout, (starts, latent) = plant.layout, plant.restarts.shape
        part = np.repeat([0, 1, 2], [latent, layout.inputs, layout.channels])
        part[latent + np.union1d(layout.impulses, np.flatnonzero(static)).astype(int)] = 0
        steered = layout.inputs > sum(static)
        drifts = [(part == 1) * size for size in LOADS] + [(part == 2) * size for size in OFFSETS] + [0 * part]
        drift = np.array([0 * part, *(drifts if steered else ()), *[0 * part] * starts], float) ** 2 / step
        noisiness, restart = np.ones(len(drift)), np.full(drift.shape, np.nan)
        noisiness[len(drift) - starts - 1] = NOISIER if steered else 1
        restart[len(drift) - starts :, :latent] = plant.restarts
        return Hypotheses(drift, noisiness, restart, np.where((part > 0) | ~np.isnan(restart[-1]), WIDEST, np.inf))

    def trusting(self) -> "Hypotheses":
        """For a forecast, in which the disturbances found so far hold."""
        return self._replace(drift=np.zeros(self.drift.shape), noisiness=np.ones(self.noisiness.shape))


class Bank(NamedTuple):
    means: Float[Array, "filter latent"]
    covariances: Float[Array, "filter latent latent"]
    losses: Float[Array, " filter"]
    """Negative log-likelihoods, from 0 for the leader."""

    @staticmethod
    def at(beginning: Beginning, hypotheses: Hypotheses) -> "Bank":
        spare = hypotheses.drift.shape[1] - len(beginning.mean)
        mean, covariance = np.pad(beginning.mean, (0, spare)), np.pad(beginning.covariance, (0, spare))
        fresh = ~np.isnan(hypotheses.restart).all(1)
        losses = np.where(fresh, 1, PENALTY) * (np.arange(len(hypotheses.drift)) > 0)
        return Bank(*_restarted(mean, covariance, hypotheses.restart, np), losses)


class Outlook(NamedTuple):
    """What the bank holds after a stretch."""

    state: Float[Array, "*time latent"]
    """The leader's."""
    mean: Float[Array, "*time channel"]
    variance: Float[Array, "*time channel"]
    noise: Float[Array, "*time channel"]
    misfits: Float[Array, "*time channel"]
    """The leader's innovations, in standard deviations. NaN where there was no reading."""


@program
def follow(
    dynamics: AbstractDynamics,
    hypotheses: Hypotheses,
    bank: Bank,
    stretches: Stretch,
    values: Float[Array, "time channel"],
    count: int,
) -> tuple[Bank, Outlook]:
    """Through the first `count` stretches, each with the readings at its end. Those after them cost nothing."""

    def step(index: Array, bank: Bank) -> tuple[Bank, Outlook]:
        stretch, readings = jax.tree.map(lambda part: part[index], (stretches, values))

        def one(mean: State, covariance: Array, drift: State, noisiness: Array) -> tuple[Outlook, Array, Array]:
            mean, covariance = _predict(dynamics, mean, covariance, stretch, drift, hypotheses.widest)
            return _correct(dynamics, mean, covariance, stretch, readings, noisiness)

        outlooks, covariances, losses = jax.vmap(one)(*bank[:2], hypotheses.drift, hypotheses.noisiness)
        losses = jnp.nan_to_num(bank.losses + losses + 0 * outlooks.variance.sum(1), nan=jnp.inf, posinf=jnp.inf)
        bank = Bank(outlooks.state, covariances, losses - losses.min())
        return _culled(bank, hypotheses, ~jnp.isnan(readings).all()), _pooled(outlooks, bank.losses)

    def body(index: Array, carry: tuple[Bank, Outlook]) -> tuple[Bank, Outlook]:
        bank, outlook = step(index, carry[0])
        return bank, jax.tree.map(lambda whole, part: whole.at[index].set(part), carry[1], outlook)

    blank = Outlook(jnp.zeros((len(values), bank.means.shape[1])), *[jnp.zeros(values.shape)] * 4)
    return jax.lax.fori_loop(0, count, body, (bank, blank))


def _predict(
    dynamics: AbstractDynamics, mean: State, covariance: Array, stretch: Stretch, drift: State, widest: State
) -> tuple[State, Array]:
    response, (moved, noise) = jax.jacfwd(
        lambda state: ((found := dynamics.move(state, jnp.diag(covariance), stretch))[0], found), has_aux=True
    )(mean)
    covariance = response @ (covariance + jnp.diag(drift * stretch.elapsed)) @ response.T + noise
    brake = jax.lax.rsqrt(jnp.maximum(1, jnp.diag(covariance) / widest))
    return moved, brake[:, None] * brake * (covariance + covariance.T) / 2


def _correct(
    dynamics: AbstractDynamics, mean: State, covariance: Array, stretch: Stretch, readings: Array, noisiness: Array
) -> tuple[Outlook, Array, Array]:
    """The filter's outlook, its covariance, and the readings' negative log-likelihood."""
    rows, (expected, noise) = jax.jacfwd(
        lambda state: ((found := dynamics.read(state, jnp.diag(covariance), stretch))[0], found), has_aux=True
    )(mean)
    taken = ~jnp.isnan(readings)
    lean = taken[:, None] * (rows @ covariance)
    spread = taken * (lean @ rows.T) + jnp.diag(jnp.where(taken, noisiness * noise, 1))
    root, whitened = _whitened(spread, jnp.c_[jnp.where(taken, readings - expected, 0), lean])
    misfits, gain = whitened[:, 0], whitened[:, 1:]
    change, covariance = misfits @ gain, covariance - gain.T @ gain
    variance = jnp.maximum(((rows @ covariance) * rows).sum(1), 0)
    outlook = Outlook(mean + change, expected + rows @ change, variance, noise, jnp.where(taken, misfits, jnp.nan))
    return outlook, covariance, jnp.log(jnp.diag(root)).sum() + misfits @ misfits / 2


@one_by_one
def _whitened(covariance: Array, columns: Array) -> tuple[Array, Array]:
    """The covariance's Cholesky factor, and the columns divided by it."""
    root = jnp.linalg.cholesky(covariance)
    return root, solve_triangular(root, columns, lower=True)


def _culled(bank: Bank, hypotheses: Hypotheses, read: Array) -> Bank:
    leader, fresh = bank.losses.argmin(), ~jnp.isnan(hypotheses.restart).all(1)
    behind = read & (bank.losses >= PENALTY + PATIENCE * fresh)
    means, covariances = _restarted(bank.means[leader], bank.covariances[leader], hypotheses.restart, jnp)
    return Bank(
        jnp.where(behind[:, None], means, bank.means),
        jnp.where(behind[:, None, None], covariances, bank.covariances),
        jnp.where(behind, PENALTY, bank.losses),
    )


def _restarted(mean: State, covariance: Array, restart: Array, xp: ModuleType) -> tuple[Array, Array]:
    kept = xp.isnan(restart)
    fresh = RESTART_VARIANCE * ~kept[:, None] * xp.eye(len(mean))
    return xp.where(kept, mean, restart), covariance * kept[:, None] * kept[:, :, None] + fresh


def _pooled(outlooks: Outlook, losses: Array) -> Outlook:
    """The moments of the filters that are in the running. One that has only just started again is not."""
    weights = jnp.where(losses < PENALTY / 2, jnp.exp(-losses), 0)[:, None]

    def average(values: Array) -> Array:
        return jnp.where(weights > 0, weights * values, 0).sum(0) / weights.sum()

    leader, mean = losses.argmin(), average(outlooks.mean)
    variance = average(outlooks.variance + (outlooks.mean - mean) ** 2)
    return Outlook(outlooks.state[leader], mean, variance, average(outlooks.noise), outlooks.misfits[leader])
