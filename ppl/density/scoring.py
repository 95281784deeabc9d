"""Log densities: -inf outside the support, and NaN for invalid parameters."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.nn import log_sigmoid, log_softmax, logsumexp
from jax.scipy.special import gammaln, xlogy
from numpyro.distributions import constraints, transforms

from ppl.arrays import cast, is_array, last_axes, lead, settle
from ppl.density import counts, tails
from ppl.density.counts import log, pair
from ppl.density.dispatch import one_dispatch
from ppl.density.supports import (
    MIXTURES,
    WRAPPERS,
    bounds_of,
    elementwise,
    has_atoms,
    interior,
    placeholder,
    satisfies,
    steps_of,
    support_of,
    unwrapped,
    valid_parameters,
)


@one_dispatch
def log_density(distribution: Any, value: Any) -> jax.Array:
    """One log density for each element of the batch shape."""
    log_prob = _LOG_PROBS.get(type(distribution).log_prob, _numpyros)
    logp = cast(log_prob(distribution, value), jnp.result_type(float))
    if isinstance(distribution, WRAPPERS + MIXTURES) or log_prob is _normal:
        return logp
    if (support := support_of(distribution)) is not None and is_array(value):
        inside = _inside(distribution, value)
        inside = inside.all(last_axes(inside, logp.ndim))
        if not support.is_discrete:  # an edge counts if the density has a limit there
            edge = elementwise(support).event_dim > 0 or _on_edge(distribution, value)
            inside &= ~(jnp.isnan(logp) & edge) & (
                (logp != jnp.inf) | _inside_as_stated(support, value, logp)
            )
        logp = jnp.where(inside, logp, -jnp.inf)
    valid = log_prob is _categorical or valid_parameters(distribution, logp.shape)
    return logp if valid is True else jnp.where(valid, logp, jnp.nan)


def _inside(distribution: Any, value: Any) -> jax.Array:
    support = support_of(distribution)
    if support.is_discrete or elementwise(support).event_dim:
        return jnp.asarray(satisfies(support, value))
    low, high = bounds_of(distribution)
    inside = (value >= low) & (value <= high) & jnp.isfinite(value)
    return inside if _is_interval(support) else inside & satisfies(elementwise(support), value)


def _is_interval(support: Any) -> bool:
    base = elementwise(support)
    return base is constraints.real or hasattr(base, "lower_bound") or hasattr(base, "upper_bound")


def _on_edge(distribution: Any, value: Any) -> Any:
    low, high = bounds_of(distribution)
    edge = jnp.asarray((value == low) | (value == high))
    return edge.any(last_axes(edge, edge.ndim - len(distribution.event_shape)))


def _inside_as_stated(support: Any, value: Any, logp: Any) -> Any:
    inside = jnp.asarray(satisfies(support, value))
    return inside.all(last_axes(inside, logp.ndim))


def _guarded(distribution: Any, value: Any) -> jax.Array:
    """A part's density, where a value outside the part's support must not spoil the gradient of the whole."""
    if isinstance(unwrapped(distribution), dist.Normal) or support_of(distribution) is None:
        return log_density(distribution, value)
    value = jnp.asarray(value)
    value = jnp.broadcast_to(value, jnp.broadcast_shapes(value.shape, distribution.shape()))
    outside = log_density(distribution, jax.lax.stop_gradient(value)) == -jnp.inf
    safe = jnp.where(lead(outside, value.ndim), placeholder(distribution, value), value)
    return jnp.where(outside, -jnp.inf, log_density(distribution, safe))


def _numpyros(distribution: Any, value: Any) -> Any:
    """The distribution's own formula, with our densities for any that it wraps."""
    if not type(distribution).__module__.startswith("numpyro."):
        return distribution.log_prob(value)
    outer = copy.copy(distribution)
    outer._validate_args = False
    for name in ("base_dist", "marginal_dist"):
        if isinstance(inner := vars(outer).get(name), dist.Distribution):
            setattr(outer, name, copy.copy(inner))
            getattr(outer, name).log_prob = functools.partial(log_density, inner)
    return outer.log_prob(value)


def _normal(d: Any, value: Any) -> Any:
    # The formula is NaN for every invalid parameter, so the commonest distribution needs no other test.
    logp = -0.5 * ((value - d.loc) / d.scale) ** 2 - jnp.log(np.sqrt(2 * np.pi).item() * d.scale)
    return jnp.where((value == value) | (d.loc != d.loc), logp, -jnp.inf)


def _masked(d: Any, value: Any) -> Any:
    counted = jnp.broadcast_to(d._mask, d.batch_shape)
    value = jnp.where(lead(counted, value.ndim), value, placeholder(d, value))
    return jnp.where(counted, log_density(d.base_dist, value), 0.0)


def _transformed(d: Any, value: Any) -> Any:
    def per_event(array: Any, event_dim: int) -> Any:
        return tuple(range(-min(event_dim, jnp.ndim(array)), 0))

    base, steps, event_dim = d.base_dist, steps_of(d.transforms), len(d.event_shape)
    discrete = has_atoms(base)
    logp: Any = 0.0
    inside: Any = True
    for step in reversed(steps):
        extra, before = event_dim - step.codomain.event_dim, step.inv(value)
        if not isinstance(step, transforms.AffineTransform) and step is not steps[-1]:
            fits = jnp.asarray(satisfies(step.codomain, value))
            inside &= fits.all(per_event(fits, extra))
        if not discrete:
            volume = jnp.asarray(step.log_abs_det_jacobian(before, value))
            logp -= volume.sum(per_event(volume, extra))
        value, event_dim = before, step.domain.event_dim + extra
    if discrete:
        value = jnp.where(jnp.isclose(value, jnp.round(value), 1e-6, 1e-4), jnp.round(value), value)
    elif not any(step.domain.event_dim for step in steps):
        value = interior(base, value)  # the image's own bounds decide what is inside
    rest = log_density(base, value)
    rest = rest.sum(per_event(rest, event_dim - len(base.event_shape)))
    return jnp.where(inside & (rest != -jnp.inf), logp + rest, -jnp.inf)


def _mixture(d: Any, value: Any) -> Any:
    if isinstance(d, dist.MixtureSameFamily):
        parts = _guarded(d.component_distribution, jnp.expand_dims(value, d.mixture_dim))
    else:
        parts = jnp.stack(jnp.broadcast_arrays(*(_guarded(c, value) for c in d.component_distributions)), -1)
    return logsumexp(_log_shares(d.mixing_distribution) + parts, -1)


def _log_shares(d: Any) -> Any:
    """Of a categorical or multinomial. The sampler normalises probabilities, so the density must too."""
    if "logits" in d.arg_constraints:
        return log_softmax(jnp.asarray(d.logits, float))
    return log(d.probs / jnp.sum(d.probs, -1, keepdims=True))


def _log_odds(d: Any, name: str = "probs") -> tuple[Any, Any]:
    """The log chances of success and of failure. NumPyro clamps them, so that nothing is ever impossible."""
    if logits := next((n for n in d.arg_constraints if n.endswith("logits")), None):
        return log_sigmoid(getattr(d, logits)), log_sigmoid(-getattr(d, logits))
    chance = jnp.asarray(getattr(d, name), float)
    return log(chance), jnp.where(chance == 1, -jnp.inf, jnp.log1p(-jnp.where(chance == 1, 0, chance)))


def _categorical(d: Any, value: Any) -> Any:
    probs = jnp.asarray(d.probs)
    shape = jnp.broadcast_shapes(jnp.shape(value), probs.shape[:-1])
    rows, index = (
        jnp.broadcast_to(probs, shape + probs.shape[-1:]),
        jnp.broadcast_to(value, shape).astype(int),
    )
    total = jnp.where(probs < 0, jnp.nan, probs).sum(-1)  # which tests the parameters too
    return log(jnp.take_along_axis(rows, index[..., None], -1, mode="clip")[..., 0] / total)


def _geometric(d: Any, value: Any) -> Any:
    success, failure = _log_odds(d)
    return success + value * jnp.where(value == 0, 0, failure)


def _zero_inflated(d: Any, value: Any) -> Any:
    closed, opened = _log_odds(d, "gate")
    logp = opened + log_density(d.base_dist, value)
    return jnp.where(value == 0, jnp.logaddexp(closed, logp), logp)


def _concentrated(
    size: Callable[[Any], Any],
    precise: Callable[[Any, Any], Any],
    usual: Callable[[Any, Any], Any] = _numpyros,
) -> Callable[[Any, Any], Any]:
    """The usual formula where the concentration is small enough for it, and on the edge."""

    def log_prob(d: Any, value: Any) -> Any:
        large, plain = settle(size(d) > 100), usual(d, value)
        if large is False:
            return plain
        logp = precise(d, value)
        return jnp.where(large & jnp.isfinite(logp), logp, plain)

    return log_prob


def _usual_gamma(d: Any, value: Any) -> Any:
    shape = jnp.asarray(d.concentration, float)
    return xlogy(shape - 1, value) - d.rate * value + shape * jnp.log(d.rate) - gammaln(shape)


def _gamma(d: Any, value: Any) -> Any:
    scaled = counts.poisson(d.concentration, d.rate * value, jnp.log(d.rate) + log(value))
    return scaled + jnp.log(d.concentration) - log(value)


def _inverse_gamma(d: Any, value: Any) -> Any:
    scaled = counts.poisson(d.concentration, d.rate / value, jnp.log(d.rate) - log(value))
    return scaled + jnp.log(d.concentration) - log(value)


def _student(d: Any, value: Any) -> Any:
    half = jnp.minimum(d.df, 1e30) / 2  # the two terms differ by the log of a ratio of gamma functions
    ratio = counts.poisson(half, half, jnp.log(half)) - counts.poisson(half + 0.5, half, jnp.log(half))
    constant = ratio - jnp.log1p(0.5 / half) - jnp.log(np.sqrt(2 * np.pi).item() * d.scale)
    return constant - (half + 0.5) * jnp.log1p(((value - d.loc) / d.scale) ** 2 / (2 * half))


def _truncated(d: Any, value: Any) -> Any:
    return log_density(d.base_dist, value) - tails.log_mass(d)


def _censored(side: float, d: Any, value: Any) -> Any:
    if not isinstance(base := unwrapped(d.base_dist), tails.KNOWN):
        return _numpyros(d, value)
    return jnp.where(d.censored, tails.log_beyond(base, value, side), log_density(base, value))


_FORMULAS: dict[Any, Callable[[Any, Any], Any]] = {
    dist.Normal: _normal,
    dist.MaskedDistribution: _masked,
    dist.TransformedDistribution: lambda d, x: (
        _inverse_gamma(d, x) if isinstance(d, dist.InverseGamma) else _transformed(d, x)
    ),
    dist.FoldedDistribution: lambda d, x: jnp.logaddexp(_guarded(d.base_dist, x), _guarded(d.base_dist, -x)),
    dist.MixtureSameFamily: _mixture,
    dist.LeftCensoredDistribution: functools.partial(_censored, -1.0),
    dist.RightCensoredDistribution: functools.partial(_censored, 1.0),
    dist.BernoulliProbs: lambda d, k: log(jnp.where(k == 1, d.probs, 1 - d.probs)),
    dist.BernoulliLogits: lambda d, k: log_sigmoid(jnp.where(k == 1, d.logits, -d.logits)),
    dist.CategoricalProbs: _categorical,
    dist.Poisson: lambda d, k: counts.poisson(k, jnp.asarray(d.rate, float), log(d.rate)),
    dist.GammaPoisson: lambda d, k: counts.negative_binomial(d.concentration, jnp.log(d.rate), k),
    dist.NegativeBinomialLogits: lambda d, k: counts.negative_binomial(d.total_count, -d.logits, k),
    dist.BetaBinomial: lambda d, k: counts.dirichlet_multinomial(
        pair(d.concentration1, d.concentration0), pair(k, d.total_count - k)
    ),
    dist.DirichletMultinomial: lambda d, k: counts.dirichlet_multinomial(d.concentration, k),
    dist.Gamma: _concentrated(lambda d: d.concentration, _gamma, _usual_gamma),
    dist.StudentT: _concentrated(lambda d: d.df, _student),
    dist.Dirichlet: _concentrated(
        lambda d: d.concentration.sum(-1), lambda d, x: counts.dirichlet(d.concentration, log(x))
    ),
    dist.Beta: _concentrated(
        lambda d: d.concentration1 + d.concentration0,
        lambda d, x: counts.dirichlet(pair(d.concentration1, d.concentration0), pair(log(x), jnp.log1p(-x))),
    ),
}
for _families, _formula in (
    (tails.TRUNCATED, _truncated),
    ((dist.GeometricProbs, dist.GeometricLogits), _geometric),
    ((dist.ZeroInflatedProbs, dist.ZeroInflatedLogits), _zero_inflated),
    ((dist.MultinomialProbs, dist.MultinomialLogits), lambda d, k: counts.multinomial(k, _log_shares(d))),
    (
        (dist.BinomialProbs, dist.BinomialLogits),
        lambda d, k: counts.multinomial(pair(k, d.total_count - k), pair(*_log_odds(d))),
    ),
):
    _FORMULAS |= dict.fromkeys(_families, _formula)
# By method, so that a subclass which inherits NumPyro's formula gets ours.
_LOG_PROBS = {family.log_prob: formula for family, formula in _FORMULAS.items()}
