"""What makes `jax.grad` of an estimate estimate the gradient, though draws and resampling have no derivative."""

from typing import Any

import jax
import jax.numpy as jnp

from ppl import weights
from ppl.arrays import keep
from ppl.density import support_of
from ppl.errors import InputError
from ppl.interpreter import Run
from ppl.jax_internals import traced
from ppl.trace import Trace


@jax.custom_jvp
def derivative_only(value: Any) -> jax.Array:
    """Zero, with the derivative of `value`. Where nothing is differentiated, it costs nothing."""
    return jnp.zeros_like(value)


derivative_only.defjvp(lambda primals, tangents: (jnp.zeros_like(primals[0]), tangents[0]))


@jax.custom_jvp
def not_differentiable(value: Any) -> Any:
    return value


@not_differentiable.defjvp
def _refuse(*_: Any) -> Any:
    raise InputError(
        "an estimate that uses MCMC moves has no right gradient. Differentiate importance, enumerate_posterior "
        "or a particle filter without a kernel; or the scores of the particles"
    )


def not_reparameterised(distribution: Any) -> bool:
    return getattr(support_of(distribution), "is_discrete", False) or not distribution.has_rsample


def score_term(run: Run, new: Trace, old: Trace | None = None) -> Any:
    """Zero, with the derivative of the log density of the run's detached draws."""
    term: Any = 0.0
    for address in sorted(run.detached & new.sites.keys()):
        if traced(logp := new.sites[address].logp):
            drawn = weights.fresh(old or Trace((), None, {}), new, address, run.given)
            term += derivative_only(jnp.sum(keep(drawn, logp)))
    return term
