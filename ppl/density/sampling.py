"""Draws that lie in the support, score finitely, and have the right spread at any size."""

import copy
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from ppl.arrays import is_float
from ppl.density import tails
from ppl.density.dispatch import one_dispatch
from ppl.density.supports import MIXTURES, WRAPPERS, coerce, has_atoms, interior
from ppl.jax_internals import running_sum
from ppl.keys import Key, derive, normal, uniform


@one_dispatch
def draw(distribution: Any, key: Key) -> Any:
    return coerce(distribution, _sample_inside(distribution, key))


def _sample_inside(d: Any, key: Key, sample_shape: tuple[int, ...] = ()) -> Any:
    value = _sample(d, key, sample_shape)
    # A wrapper's parts have seen to their own edges, and a distribution that we do not know may have mass there.
    if not is_float(value) or not type(d).__module__.startswith("numpyro.") or has_atoms(d):
        return value
    return value if isinstance(d, WRAPPERS + MIXTURES) else interior(d, value)


def _sample(d: Any, key: Key, sample_shape: tuple[int, ...] = ()) -> Any:
    shape, sampler = sample_shape + d.batch_shape, type(d).sample
    if sampler is dist.Normal.sample:
        return d.loc + d.scale * normal(key, shape)
    if sampler is dist.BernoulliProbs.sample:
        return (uniform(key, shape) < d.probs).astype(int)
    if sampler is dist.CategoricalProbs.sample:  # NumPyro's can return a first class of probability 0
        bounds = running_sum(jax.lax.stop_gradient(jnp.asarray(d.probs, float)))
        return (bounds[..., :-1] <= uniform(key, (*shape, 1)) * bounds[..., -1:]).sum(-1)
    if sampler is dist.Poisson.sample:
        return _poisson(key, jnp.broadcast_to(d.rate, shape))
    if sampler is dist.GammaPoisson.sample:
        return _poisson(key, jax.random.gamma(derive(key, "rate"), d.concentration, shape) / d.rate)
    if sampler in (dist.BinomialProbs.sample, dist.BinomialLogits.sample):
        return _binomial(key, jnp.broadcast_to(d.total_count, shape), d.probs)
    if sampler is dist.BetaBinomial.sample:
        probs = jax.random.beta(derive(key, "probs"), d.concentration1, d.concentration0, shape)
        return _binomial(key, jnp.broadcast_to(d.total_count, shape), probs)
    if sampler is dist.StudentT.sample:  # its density squares the value
        return jnp.clip(d.sample(key, sample_shape), d.loc - 1e17 * d.scale, d.loc + 1e17 * d.scale)
    if isinstance(d, tails.TRUNCATED):
        return tails.draw(d, key, shape)
    d = copy.copy(d)
    if sampler is dist.MultinomialProbs.sample:
        d.probs = d.probs / jnp.sum(d.probs, -1, keepdims=True)
    for name in ("base_dist", "_component_distribution"):
        if isinstance(inner := vars(d).get(name), dist.Distribution):
            setattr(d, name, _with_our_sampler(inner))
    if isinstance(d, dist.MixtureGeneral):
        d._component_distributions = [_with_our_sampler(part) for part in d.component_distributions]
    return d.sample(key, sample_shape) if sample_shape else d.sample(key)


def _with_our_sampler(distribution: Any) -> Any:
    inner, sample = copy.copy(distribution), functools.partial(_sample_inside, distribution)
    inner.sample = sample
    inner.sample_with_intermediates = lambda *args, **kwargs: (sample(*args, **kwargs), [])
    return inner


def _bell(key: Key, mean: Any, variance: Any, third_moment: Any) -> Any:
    """A count of large variance, from the Cornish-Fisher expansion. Its error is of order 1 / variance."""
    z, whole = normal(derive(key, "bell"), mean.shape), jnp.floor(mean)
    offset = mean - whole + jnp.sqrt(variance) * z + third_moment / variance * (z**2 - 1) / 6
    return whole.astype(int) + jnp.round(offset).astype(int)


@jax.jit
def _poisson(key: Key, rate: Any) -> Any:
    # JAX's rejection test cancels in float32, which changes the variance.
    rate, limit = jnp.asarray(rate, float), 1e4
    capped = jnp.minimum(rate, 0.99 * np.iinfo(jnp.result_type(int)).max)
    return jnp.where(
        rate > limit, _bell(key, capped, capped, capped), jax.random.poisson(key, jnp.minimum(rate, limit))
    )


@jax.jit
def _binomial(key: Key, total: Any, probs: Any) -> Any:
    total, rare, limit = total.astype(int), jnp.minimum(probs, 1 - probs), 300_000
    mean, variance = total * rare, total * rare * (1 - rare)
    large = jnp.where(
        variance > 500, _bell(key, mean, variance, variance * (1 - 2 * rare)), _poisson(key, mean)
    )
    small = dist.BinomialProbs(rare, jnp.minimum(total, limit), validate_args=False).sample(key)
    count = jnp.where(total > limit, large, small)
    return jnp.where(probs > 0.5, total - count, count)
