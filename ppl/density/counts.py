"""Densities that are ratios of gamma functions, without the cancellation that ruins them at large counts.

Each is a product of Poisson terms, which Loader's saddle-point form (2000) gives to full relative precision.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln

_LARGE = 16.0


def log(probability: Any) -> jax.Array:
    """A logarithm whose gradient at 0 is 0, not NaN."""
    zero = probability == 0
    return jnp.where(zero, -jnp.inf, jnp.log(jnp.where(zero, 1.0, probability)))


@jax.jit
def poisson(count: Any, rate: Any, log_rate: Any) -> jax.Array:
    """The count may be any number from 0. The rate comes with its logarithm, which outlasts underflow."""
    count = jnp.asarray(count, float)
    never = log_rate == -jnp.inf
    log_rate = jnp.where(never, 0.0, log_rate)
    few, many = jnp.where(count < _LARGE, count, _LARGE), jnp.where(count < _LARGE, _LARGE, count)
    ratio = (many - rate) / (many + rate)
    series = jnp.polyval(jnp.array([2 / n for n in range(15, 2, -2)]), ratio**2) * ratio**3
    near, far = (many - rate) * ratio + many * series, many * (jnp.log(many) - log_rate) + rate - many
    stirling = jnp.polyval(jnp.array([-1 / 1680, 1 / 1260, -1 / 360, 1 / 12]), many**-2) / many
    saddle = -jnp.where(abs(ratio) < 0.1, near, far) - stirling - 0.5 * jnp.log(2 * jnp.pi * many)
    logp = jnp.where(count < _LARGE, few * log_rate - rate - gammaln(few + 1), saddle)
    return jnp.where((never & (count > 0)) | (rate == jnp.inf), -jnp.inf, logp)


def multinomial(counts: Any, log_probs: Any) -> jax.Array:
    total = jnp.sum(counts, -1, keepdims=True, dtype=float)
    terms = poisson(counts, total * jnp.exp(log_probs), log(total) + log_probs).sum(-1)
    return terms - poisson(total, total, log(total))[..., 0]


def dirichlet(concentration: Any, log_value: Any) -> jax.Array:
    rest = (jnp.log(concentration) - log_value).sum(-1) - jnp.log(concentration.sum(-1))
    return multinomial(concentration, log_value) + rest


def dirichlet_multinomial(concentration: Any, counts: Any) -> jax.Array:
    # Likelihood times prior over posterior is the same at any shares, and is most precise at their mean.
    after = concentration + counts
    shares = jax.lax.stop_gradient(jnp.log(after / after.sum(-1, keepdims=True)))
    return multinomial(counts, shares) + dirichlet(concentration, shares) - dirichlet(after, shares)


def negative_binomial(concentration: Any, log_rate: Any, count: Any) -> jax.Array:
    odds = pair(jax.nn.log_sigmoid(log_rate), jax.nn.log_sigmoid(-log_rate))
    return multinomial(pair(concentration, count), odds) - jnp.log1p(count / concentration)


def pair(first: Any, second: Any) -> jax.Array:
    return jnp.stack(jnp.broadcast_arrays(first, second), -1)
