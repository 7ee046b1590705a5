"""A new expert for the paper's flow, fitted to particles that coast: position and velocity move by a shear."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

import lmos
from lmos.model.experts import register_expert
from lmos.model.groups import AbstractElement


@register_expert("shear")
class Shear(AbstractElement):
    """Adds a mix of the other coordinates to the first."""

    slopes: Array

    @staticmethod
    def freedom(size: int) -> int:
        return size - 1

    @classmethod
    def bounded(cls, raw: Array) -> "Shear":
        return cls(0.2 * jnp.tanh(raw))

    def act(self, z: Array, fraction: ArrayLike = 1.0) -> Array:
        return z.at[0].add(fraction * jnp.sum(self.slopes * z[1:]))


def main() -> tuple[lmos.LatentMoS, float]:
    t = np.linspace(0, 3, 31)
    position, velocity = np.random.default_rng(0).uniform(-1, 1, (2, 60, 1))
    paths = np.stack([position + velocity * t, velocity + 0 * t], axis=-1)

    model = lmos.LatentMoS(preset="paper", experts=["shear", "translation"], latent_size=6, levels=[1])
    model.fit(paths[:50], t=t)

    first_half = np.where(t[:, None] <= 1.5, paths[50:], np.nan)
    answer = model.predict(first_half, at=[3.0], t=t)
    error = float(np.sqrt(np.mean((answer.iloc[:, -2] - paths[50:, -1, 0]) ** 2)))
    print(f"RMSE of the position at t = 3, from readings up to t = 1.5: {error:.3f}")
    return model, error


if __name__ == "__main__":
    main()
