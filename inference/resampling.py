"""Resamplers: `resampler(key, weights) -> ancestors`, for weights that are not all 0.

On average a particle's offspring are in proportion to its weight. A particle of weight 0 never has any.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ppl.keys import Key, uniform

Resampler = Callable[[Key, jax.Array], jax.Array]


def systematic(key: Key, weights: jax.Array) -> jax.Array:
    """Evenly spaced points with one random offset."""
    whole, fraction = _positions(weights)
    return _ancestors(whole + (uniform(key) < fraction), weights)


def stratified(key: Key, weights: jax.Array) -> jax.Array:
    """One independent point in each of N equal strata."""
    whole, fraction = _positions(weights)
    offsets = uniform(key, weights.shape)
    return _ancestors(whole + (offsets.at[whole].get(mode="clip") < fraction), weights)


def multinomial(key: Key, weights: jax.Array) -> jax.Array:
    """Independent draws."""
    bounds = jax.lax.cummax(jnp.where(weights > 0, jnp.cumsum(weights), 0))
    points = (1 - uniform(key, weights.shape)) * bounds[-1]
    return jnp.searchsorted(bounds, points).astype(jnp.int32)


def residual(key: Key, weights: jax.Array) -> jax.Array:
    """The whole part of each expected count for certain, and independent draws for the rest."""
    expected = len(weights) / weights.sum() * weights
    ends = _running_sum(jnp.floor(expected).astype(jnp.int32))
    rest = expected - jnp.floor(expected)
    drawn = multinomial(key, jnp.where(rest.sum() > 0, rest, weights))
    return jnp.where(jnp.arange(len(weights)) < ends[-1], _ancestors(ends, weights), drawn)


def _positions(weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Where each particle's share of [0, N] ends, as a whole number and a fraction.

    The sum is taken in integers, which are exact: a float sum can step up at a weight of 0.
    """
    bounds = _running_sum((weights * (2.0**30 / weights.sum()) + 0.5).astype(jnp.int32))
    position = jnp.where(bounds == bounds[-1], len(weights), bounds * (len(weights) / bounds[-1]))
    whole = jnp.floor(position)
    return whole.astype(jnp.int32), position - whole


def _ancestors(ends: jax.Array, weights: jax.Array) -> jax.Array:
    """In linear time, from the number of offspring up to and including each particle."""
    return _running_sum(jnp.zeros(len(weights), jnp.int32).at[ends].add(1, mode="drop"))


def _running_sum(counts: jax.Array) -> jax.Array:
    if jax.default_backend() != "cpu":
        return jnp.cumsum(counts)
    # On a CPU, a plain loop takes a third of the time of XLA's parallel sum.
    return jax.lax.scan(lambda before, count: (before + count,) * 2, jnp.zeros((), counts.dtype), counts)[1]


def normalise(log_weights: Any) -> tuple[jax.Array, jax.Array]:
    """Weights that sum to 1, and the log of their former sum. If all are impossible, zeros and -inf."""
    peak = jnp.max(log_weights)
    peak = jnp.where(peak == -jnp.inf, 0, peak)
    weights = jnp.exp(log_weights - peak)
    mass = weights.sum()
    return weights / jnp.where(mass == 0, 1, mass), peak + jnp.log(mass)


def effective_size(weights: jax.Array) -> jax.Array:
    """The effective sample size of normalised weights."""
    squares = jnp.sum(weights**2)
    return jnp.where(squares == 0, 0, 1 / squares)
