"""Drawing from and scoring NumPyro distributions, with the checks that NumPyro drops under `jit`."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import Distribution, constraints

from ppl.arrays import lead, numpy_for, staging
from ppl.keys import Key, normal, uniform

_lock = threading.Lock()
_saved_settings: list[bool] = []


@contextlib.contextmanager
def unvalidated() -> Iterator[None]:
    """Suspend NumPyro's validation while a model runs.

    It raises only eagerly, and on things that inference does on purpose, such as proposing a negative scale.
    """
    with _lock:
        _saved_settings.append(Distribution._validate_args)
        Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        with _lock:
            Distribution.set_default_validate_args(_saved_settings.pop())


def support_of(distribution: Distribution) -> Any:
    """The support, or None if the distribution does not state one."""
    support = distribution.support
    return None if support is None or constraints.is_dependent(support) else support


def is_array(value: Any) -> bool:
    return isinstance(value, jax.Array | np.ndarray | np.generic | bool | int | float)


def _built_in(distribution: Distribution) -> bool:
    return type(distribution).__module__.startswith("numpyro.") and not isinstance(distribution, dist.Delta)


def coerce(distribution: Distribution, value: Any) -> Any:
    """Give every value of a site one type, so that 1, 1.0 and True neither recompile nor break a loop."""
    if not is_array(value):
        return value
    support = support_of(distribution)
    if support is None or not (_built_in(distribution) or isinstance(value, int | float)):
        return cast(value, jnp.result_type(value))
    return cast(value, jnp.result_type(int if support.is_discrete else float))


def cast(value: Any, dtype: Any) -> jax.Array:
    if isinstance(value, jax.Array) and value.dtype == dtype and not value.weak_type:
        return value
    if jnp.issubdtype(dtype, jnp.integer) and jnp.issubdtype(jnp.result_type(value), jnp.floating):
        # A fraction must stay outside the support, not be rounded into it.
        xp = numpy_for(value)
        value = xp.where(value == xp.floor(value), value, np.iinfo(dtype).min)
    return jnp.asarray(value, dtype)


def placeholder(distribution: Distribution, like: Any) -> Any:
    """What a dead choice holds: a fixed value that is safe to compute with."""
    zeros = jax.tree.map(jnp.zeros_like, like)
    support = support_of(distribution)
    if support is None or not is_array(like):
        return zeros
    with contextlib.suppress(NotImplementedError):
        return jnp.broadcast_to(support.feasible_like(zeros), like.shape).astype(like.dtype)
    return zeros


def _one_dispatch(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Eagerly, run the commonest distributions as one compiled call instead of a dozen small ones."""
    common = (dist.Normal, dist.BernoulliProbs, dist.CategoricalProbs, dist.CategoricalLogits, dist.Beta)
    common += (dist.Gamma, dist.Exponential, dist.Poisson, dist.Uniform, dist.DiscreteUniform)  # type: ignore[assignment]

    @functools.partial(jax.jit, static_argnums=0)
    def compiled(family: Any, parameters: dict[str, Any], other: Any) -> Any:
        return function(family(**parameters, validate_args=False), other)

    @functools.wraps(function)
    def dispatch(distribution: Any, other: Any) -> Any:
        if type(distribution) not in common or staging():
            return function(distribution, other)
        parameters = {name: getattr(distribution, name) for name in distribution.arg_constraints}
        return compiled(type(distribution), parameters, other)

    return dispatch


@_one_dispatch
def draw(distribution: Distribution, key: Key) -> Any:
    if type(distribution) is dist.Normal:
        return coerce(distribution, distribution.loc + distribution.scale * normal(key, distribution.shape()))
    if type(distribution) is dist.BernoulliProbs:
        return coerce(distribution, uniform(key, distribution.shape()) < distribution.probs)
    if type(distribution) is dist.CategoricalProbs:
        # NumPyro's sampler can return a first class of probability 0.
        bounds = jnp.cumsum(distribution.probs, -1)
        point = uniform(key, (*distribution.batch_shape, 1)) * bounds[..., -1:]
        return coerce(distribution, (bounds[..., :-1] <= point).sum(-1))
    return coerce(distribution, distribution.sample(key))


@_one_dispatch
def log_density(distribution: Any, value: Any) -> jax.Array:
    """One log density for each element of the batch shape: -inf outside the support."""
    family = type(distribution)
    if family is dist.Independent:
        logp = log_density(distribution.base_dist, value)
        return logp.sum(tuple(range(logp.ndim - distribution.reinterpreted_batch_ndims, logp.ndim)))
    if family is dist.ExpandedDistribution:
        return jnp.broadcast_to(log_density(distribution.base_dist, value), distribution.batch_shape)
    if family is dist.MaskedDistribution:
        counts = jnp.broadcast_to(distribution._mask, distribution.batch_shape)
        value = jnp.where(lead(counts, value.ndim), value, placeholder(distribution, value))
        return jnp.where(counts, log_density(distribution.base_dist, value), 0.0)
    logp = cast(_LOG_PROBS.get(family, family.log_prob)(distribution, value), jnp.result_type(float))
    support = support_of(distribution)
    if support is None or not is_array(value):
        return logp
    inside = jnp.asarray(support(value))
    return jnp.where(inside.all(tuple(range(logp.ndim, inside.ndim))), logp, -jnp.inf)


def _log(probability: Any) -> jax.Array:
    """A logarithm whose gradient at 0 is 0, not NaN."""
    zero = probability == 0
    return jnp.where(zero, -jnp.inf, jnp.log(jnp.where(zero, 1.0, probability)))


def _bernoulli(distribution: Any, value: Any) -> jax.Array:
    # NumPyro clamps the probability, so that nothing is ever impossible.
    p = distribution.probs
    return jnp.where((p >= 0) & (p <= 1), _log(jnp.where(value == 1, p, 1 - p)), jnp.nan)


def _categorical(distribution: Any, value: Any) -> jax.Array:
    # The sampler normalises the probabilities, so the density must too.
    probs = jnp.asarray(distribution.probs)
    rows = jnp.broadcast_to(probs, value.shape + probs.shape[-1:])
    return _log(jnp.take_along_axis(rows, value[..., None], -1, mode="clip")[..., 0] / probs.sum(-1))


_LOG_PROBS = {dist.BernoulliProbs: _bernoulli, dist.CategoricalProbs: _categorical}
