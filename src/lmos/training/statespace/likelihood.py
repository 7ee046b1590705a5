"""The marginal likelihood of the training windows, its gradient, and samples of its Fisher information."""

from dataclasses import dataclass
from operator import itemgetter

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from lmos.model.statespace.block import GUESS_VARIANCE
from lmos.model.statespace.kalman import run_filter
from lmos.model.statespace.programs import Array, in_parallel, program, sharded
from lmos.model.statespace.system import Guess, System
from lmos.training.statespace.windows import LANES, Windows


def _window_loss(system: System, window: Windows, probe: Float[Array, "2 step"], probing: bool) -> Array:
    steps = window.steps
    _, (_, trace) = run_filter(
        system, system.start(steps.inputs[0], window.doubt).near(Guess(window.guess, np.array(GUESS_VARIANCE))), steps
    )
    # The gradient of this random sum has the Fisher information as its covariance.
    innovation = trace.innovation[:, 0] * jax.lax.stop_gradient(jax.lax.rsqrt(trace.variance))
    random = jnp.sqrt(window.weight) * (probe[0] * innovation + probe[1] * jnp.log(trace.variance) / np.sqrt(2))
    return jnp.where(probing, random, window.weight * trace.loss).sum()


@program
def _losses(
    system: System, windows: Windows, probes: Array, probing: bool
) -> tuple[Array, Float[Array, "window weight"]]:
    losses, gradients = jax.vmap(jax.value_and_grad(_window_loss), (None, 0, 0, None))(system, windows, probes, probing)
    return losses, jnp.concatenate([leaf.reshape(len(losses), -1) for leaf in jax.tree.leaves(gradients)], 1)


@dataclass(frozen=True)
class Likelihood:
    batches: list[Windows]

    @staticmethod
    def of(windows: Windows) -> "Likelihood":
        """In batches that are small enough to stay in the processor's cache."""
        starts = range(0, len(windows.doubt), LANES)
        return Likelihood([sharded(jax.tree.map(itemgetter(slice(at, at + LANES)), windows)) for at in starts])

    def losses(self, system: System) -> tuple[Float[np.ndarray, " window"], Float[np.ndarray, "window weight"]]:
        return self._run(system, np.zeros(self._probe_shape), probing=False)

    def probe(self, system: System, rng: np.random.Generator) -> Float[np.ndarray, "window weight"]:
        """Rows whose Gram matrix is an unbiased estimate of the Fisher information."""
        return self._run(system, rng.choice([-1.0, 1.0], self._probe_shape), probing=True)[1]

    @property
    def readings(self) -> float:
        return float(sum(np.asarray(batch.weight).sum() for batch in self.batches))

    @property
    def _probe_shape(self) -> tuple[int, ...]:
        return len(self.batches), LANES, 2, self.batches[0].weight.shape[1]

    def _run(self, system: System, probes: np.ndarray, *, probing: bool) -> tuple[np.ndarray, np.ndarray]:
        def run(batch: Windows, probe: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return jax.device_get(_losses(system, batch, probe, probing))

        losses, gradients = zip(*in_parallel(run, self.batches, list(probes)), strict=True)
        return np.concatenate(losses), np.concatenate(gradients)
