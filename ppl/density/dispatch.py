"""Eagerly, the commonest distributions run as one compiled call instead of dozens of small ones."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpyro.distributions as dist

from ppl.jax_internals import staging

_COMMON: tuple[type, ...] = (dist.Normal, dist.BernoulliProbs, dist.CategoricalProbs, dist.CategoricalLogits)
_COMMON += (dist.Beta, dist.Gamma, dist.Exponential, dist.Poisson, dist.Uniform, dist.DiscreteUniform)


def one_dispatch(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    @functools.partial(jax.jit, static_argnums=0)
    def compiled(family: Any, parameters: dict[str, Any], other: Any) -> Any:
        return function(family(**parameters, validate_args=False), other)

    @functools.wraps(function)
    def dispatch(distribution: Any, other: Any) -> Any:
        if type(distribution) not in _COMMON or staging():
            return function(distribution, other)
        parameters = {name: getattr(distribution, name) for name in distribution.arg_constraints}
        return compiled(type(distribution), parameters, other)

    return dispatch
