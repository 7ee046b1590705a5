"""The gated experts of the default model, mixed in their common Lie algebra."""

from itertools import combinations_with_replacement

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Complex, Float

from lmos.model.statespace.programs import Array
from lmos.model.statespace.spec import Shape

PRIMITIVES = ("rotation", "scaling", "translation")
HIDDEN = 8
CLOCK_WAVES = 2
MARGIN = 0.55
ROOM = 1.3
"""The features' reach over the radius of the training states."""


class Features(eqx.Module):
    """What the gate, the experts and the decoder see of a state.

    Products of coordinates let the experts match the low-order polynomials of most physical laws exactly, and a few
    saturating units take the rest.
    """

    weight: Float[Array, "hidden seen"]
    reach: Float[Array, ""]
    """Past this radius, which no training state came near, all features fade and leave the stable linear limit."""

    def __init__(self, shape: Shape) -> None:
        hidden = HIDDEN if shape.gated else 0
        self.weight = np.zeros((hidden, 2 * shape.gated + context_size(shape)))
        self.reach = np.ones(())

    @staticmethod
    def families(shape: Shape) -> np.ndarray:
        """The kind of each feature."""
        latent = 2 * shape.gated
        sizes = {"one": 1, "state": latent, "input": shape.inputs, "clock": min(CLOCK_WAVES, shape.waves)}
        sizes |= {"square": len(_monomials(latent, 2)), "cube": len(_monomials(latent, 3)), "hidden": HIDDEN}
        return np.repeat(list(sizes), list(sizes.values()) if shape.gated else 0)

    def __call__(self, state: Float[Array, " latent"], context: Float[Array, " context"]) -> Float[Array, " feature"]:
        """Every feature is a product of three linear forms, perhaps saturated, which compiles to a single loop."""
        seen, one = jnp.concatenate([state, context]), len(state)
        terms = [
            (one,),
            *((index,) for index in range(len(seen)) if index != one),
            *_monomials(one, 2),
            *_monomials(one, 3),
        ]
        first, second, third = np.eye(len(seen))[
            np.array([(*term, one, one)[:3] for term in terms] + [(one,) * 3] * HIDDEN).T
        ]
        lead = jnp.vstack([first[:-HIDDEN], self.weight]) @ seen
        saturating = np.arange(len(lead)) >= len(terms)
        fade = 1 / (1 + (state @ state / self.reach**2) ** 5)
        return fade * lead * (second @ seen) * (third @ seen) * jax.lax.rsqrt(1 + saturating * lead**2)


def _monomials(variables: int, degree: int) -> list[tuple[int, ...]]:
    return list(combinations_with_replacement(range(variables), degree))


def context(inputs: Float[Array, " input"], waves: Float[Array, " wave"]) -> Float[Array, " context"]:
    """What the networks see besides the state: a constant, the inputs and the clock."""
    return jnp.concatenate([jnp.ones(1), inputs, waves[:CLOCK_WAVES]])


def context_size(shape: Shape) -> int:
    return 1 + shape.inputs + min(CLOCK_WAVES, shape.waves)


class Mixture(eqx.Module):
    """Sets the gated planes' rates and velocities: (w, a, v) = sum over k of h_k * expert_k.

    The primitives commute, so a product's generator is the sum of its factors' and their order does not matter.
    """

    rotation: Float[Array, "plane feature"]
    scaling: Float[Array, "plane feature"]
    translation: Float[Array, "latent feature"]
    gate: Float[Array, "expert feature"]
    sparsity: Float[Array, ""]
    """Rises from 0 to 1 over the warm-up. At 1 only the top K0 gates are open."""
    shape: Shape = eqx.field(static=True)

    def __init__(self, shape: Shape) -> None:
        features = len(Features.families(shape))
        self.rotation = self.scaling = np.zeros((shape.gated, features))
        self.translation = np.zeros((2 * shape.gated, features))
        self.gate = np.zeros((len(shape.experts), features))
        self.sparsity = np.zeros(())
        self.shape = shape

    @property
    def factors(self) -> Float[np.ndarray, "expert primitive"]:
        """Which primitives each expert is made of."""
        return np.array([[name in expert.split("*") for name in PRIMITIVES] for expert in self.shape.experts], float)

    @property
    def resting_logits(self) -> Float[np.ndarray, " expert"]:
        """Products start ahead, with no ties, so that closing gates leaves every primitive in play."""
        return 2 * self.factors.sum(1) - np.argsort(np.argsort(self.factors.sum(1), kind="stable")) % 3 * 0.7

    def weights(self, logits: Float[Array, " expert"]) -> Float[Array, " expert"]:
        """A softmax in which a gate is shut once K0 others are ahead of it.

        It closes smoothly as their lead grows to `MARGIN`, because the likelihood holds the flow's derivative, and
        would jump wherever a hard top-K0 rule changed its mind.
        """
        rivals = _ramp((logits - logits[:, None]) / MARGIN).sum(1)
        odds = jnp.exp(logits - jax.lax.stop_gradient(logits.max()))
        odds = odds * (1 - self.sparsity * (1 - _ramp(self.shape.top_k - rivals)))
        return odds / odds.sum()

    def __call__(
        self, features: Float[Array, " feature"], base: Complex[Array, " plane"]
    ) -> tuple[Complex[Array, " plane"], Complex[Array, " plane"]]:
        """What the experts add to the `base` rates, and the velocities. With all weights at zero, nothing."""
        count = self.shape.gated
        heads = jnp.concatenate([self.rotation, self.scaling, self.translation, self.gate]) @ features
        turn, grow, across, up, logits = jnp.split(heads, count * np.arange(1, 5))
        rest = jnp.asarray(self.resting_logits)
        opening = self.weights(rest + logits) @ self.factors / jnp.maximum(self.weights(rest) @ self.factors, 1e-3)
        rate = opening[1] * (base.real + grow) + 1j * opening[0] * (base.imag + turn)
        return rate - base, opening[2] * (across + 1j * up)


def _ramp(x: Array) -> Array:
    """From 0 at 0 to 1 at 1, with two continuous derivatives."""
    x = jnp.where(x < 0, 0, jnp.where(x > 1, 1, x))
    return x**3 * (10 + x * (6 * x - 15))
