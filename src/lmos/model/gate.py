"""The sparse softmax gate of Section 3.2 and Appendix D."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


def top_k_weights(logits: Float[Array, " expert"], top_k: ArrayLike) -> Float[Array, " expert"]:
    """A softmax over the `top_k` largest logits, with zero for the rest. Ties go to the earlier expert.

    `top_k` may be traced, so that the dense warm-up and the sparse gate share one compiled program. With a single
    open expert the weight is constant, and the gradient is the dense softmax's (straight through).
    """
    rivals, own = logits[None, :], logits[:, None]
    earlier = jnp.tri(len(logits), k=-1, dtype=bool)
    rank = jnp.sum((rivals > own) | ((rivals == own) & earlier), axis=1)
    sparse = jax.nn.softmax(jnp.where(rank < top_k, logits, -jnp.inf))
    dense = jax.nn.softmax(logits)
    return sparse + jnp.where(top_k == 1, dense - jax.lax.stop_gradient(dense), 0.0)
