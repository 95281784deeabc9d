"""Where a distribution's values lie, and whether its parameters are valid."""

import contextlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import Distribution, constraints, transforms

from ppl.arrays import Flag, Text, cast, is_array, last_axes, numpy_for, settle
from ppl.jax_internals import traced

WRAPPERS = dist.Independent, dist.ExpandedDistribution, dist.MaskedDistribution
MIXTURES = dist.MixtureSameFamily, dist.MixtureGeneral
_SLACK = 1e-4  # for equations, such as a sum of 1, that rounding upsets


def unwrapped(distribution: Any) -> Any:
    """The distribution inside any changes of shape."""
    return unwrapped(distribution.base_dist) if isinstance(distribution, WRAPPERS) else distribution


def kind_of(distribution: Distribution) -> Text:
    """The family. A value is kept from one run to the next only if this stays the same."""
    inner = unwrapped(distribution)
    name = type(inner).__name__.removesuffix("Probs").removesuffix("Logits")
    return Text(f"{name} {kind_of(inner.base_dist)}" if hasattr(inner, "base_dist") else name)


def support_of(distribution: Any) -> Any:
    """The support that the distribution states, if it does."""
    support = distribution.support
    return None if support is None or constraints.is_dependent(support) else support


def elementwise(constraint: Any) -> Any:
    while isinstance(constraint, constraints.independent):
        constraint = constraint.base_constraint
    return constraint


def is_image(distribution: Any) -> bool:
    """Whether the stated support is only that of the last transform, which ignores the base."""
    return type(distribution).support is dist.TransformedDistribution.support


def has_atoms(distribution: Any) -> bool:
    """Whether single values have mass, even if they are floats."""
    inner = unwrapped(distribution)
    if is_image(inner):
        return has_atoms(inner.base_dist)
    return (
        hasattr(inner, "gate")
        or isinstance(inner, dist.Delta)
        or getattr(support_of(inner), "is_discrete", False)
    )


def steps_of(chain: list[Any]) -> list[Any]:
    nested = (steps_of(t.parts) if isinstance(t, transforms.ComposeTransform) else [t] for t in chain)
    return [step for steps in nested for step in steps]


def bounds_of(distribution: Any) -> tuple[Any, Any]:
    """The least and greatest value of each number. Where there is none, it is Python's infinity."""
    inner = unwrapped(distribution)
    if isinstance(inner, dist.MixtureGeneral) or (isinstance(inner, MIXTURES) and not inner.event_shape):
        parts = getattr(inner, "component_distributions", None) or [inner.component_distribution]
        lows, highs = zip(*map(bounds_of, parts), strict=True)
        axis = (0, -1) if isinstance(inner, dist.MixtureSameFamily) else 0
        return _outermost(lows, -np.inf, jnp.min, axis), _outermost(highs, np.inf, jnp.max, axis)
    if is_image(inner) and not any(step.domain.event_dim for step in steps_of(inner.transforms)):
        forward = transforms.ComposeTransform(inner.transforms)
        ends = [forward(jnp.asarray(end, float)) for end in bounds_of(inner.base_dist)]
        return jax.lax.stop_gradient((jnp.fmin(*ends), jnp.fmax(*ends)))
    support = elementwise(support_of(inner))
    return getattr(support, "lower_bound", -np.inf), getattr(support, "upper_bound", np.inf)


def _outermost(ends: tuple[Any, ...], unbounded: float, reduce: Any, axis: Any) -> Any:
    if any(_is_open(end) for end in ends):
        return unbounded
    return reduce(jnp.stack(jnp.broadcast_arrays(*ends)), axis if any(map(np.ndim, ends)) else None)


def _is_open(end: Any) -> bool:
    return not traced(end) and bool(np.isinf(end).all())


def interior(distribution: Distribution, value: Any) -> Any:
    """A continuous value that rounding has put on or past an edge, moved just inside it."""
    low, high = bounds_of(distribution)
    info = jnp.finfo(value.dtype)
    if elementwise(support_of(distribution)) is constraints.simplex:
        low = 0.0
    if _is_open(low) and _is_open(high):
        return value
    low, high = (jnp.nan_to_num(jax.lax.stop_gradient(jnp.asarray(end, value.dtype))) for end in (low, high))
    low, high = low + jnp.maximum(abs(low) * info.eps, info.tiny), high - abs(high) * info.eps - info.tiny
    return jnp.where(low < high, jnp.clip(value, low, high), value)


def satisfies(constraint: Any, value: Any) -> Any:
    """NumPyro's test, with room for rounding. It is false at NaN."""
    base = elementwise(constraint)
    xp = numpy_for(value, *vars(base).values())
    value = xp.asarray(value)
    if base is constraints.simplex:
        inside = (value >= 0).all(-1) & (abs(value.sum(-1) - 1) < _SLACK)
    elif base in (constraints.positive_definite, constraints.corr_matrix):
        # A matrix that is not positive definite has no Cholesky factor, which makes its density NaN.
        diagonal = xp.diagonal(value, 0, -2, -1)
        scale = abs(diagonal[..., None] * diagonal[..., None, :]) ** 0.5
        inside = (abs(value - value.swapaxes(-1, -2)) <= _SLACK * scale).all((-1, -2))
        inside &= (abs(diagonal - 1) < _SLACK if base is constraints.corr_matrix else diagonal > 0).all(-1)
    else:
        inside = base(value)
    return (
        inside.all(last_axes(inside, value.ndim - constraint.event_dim)) if constraint.event_dim else inside
    )


def valid_parameters(distribution: Any, shape: tuple[int, ...]) -> Flag:
    """Where the parameters describe a distribution. `shape` is that of the log densities."""
    valid: Any = True
    for name, constraint in distribution.arg_constraints.items():
        value, base = vars(distribution).get(name), elementwise(constraint)
        if name == "concentration" and "Wishart" in type(distribution).__name__:
            value, size = distribution.concentration, distribution.event_shape[-1]
            base = constraint = constraints.greater_than(size - 1)
        if not is_array(value) or constraints.is_dependent(constraint):
            continue
        value = numpy_for(value).asarray(value)
        if base is constraints.simplex:  # odds will do
            flag = (value >= 0).all(-1) & (value.sum(-1) > 0)
        elif base is constraints.real or base is constraints.circular:  # so will infinite logits and bounds
            flag = (value == value).all(last_axes(value, value.ndim - constraint.event_dim))
        else:
            flag = satisfies(constraint, value)
        if (flag := settle(flag)) is not True:
            fits = all(a in (1, b) for a, b in zip(np.shape(flag)[::-1], shape[::-1], strict=False))
            valid = valid & (flag if fits and np.ndim(flag) <= len(shape) else flag.all())
    return valid


def has_fixed_support(distribution: Any) -> bool:
    """Whether a small change in the parameters leaves the support as it is."""
    support, inner = support_of(distribution), unwrapped(distribution)
    if support is not None and support.is_discrete:
        return True
    return not (isinstance(inner, dist.Delta) or is_image(inner) or traced(*bounds_of(distribution)))


def bijection(distribution: Any) -> Any:
    """A map from unconstrained space onto the support. Raises NotImplementedError if there is none."""
    inner, support = unwrapped(distribution), support_of(distribution) or constraints.real
    if is_image(inner) and elementwise(support_of(inner.base_dist)) is not constraints.real:
        return transforms.ComposeTransform([bijection(inner.base_dist), *inner.transforms])
    if is_image(inner) and len(steps := steps_of(inner.transforms)) > 1:
        bent = [n for n, step in enumerate(steps) if elementwise(step.codomain) is not constraints.real]
        if bent:
            return transforms.ComposeTransform(
                [dist.biject_to(steps[bent[0]].codomain), *steps[bent[0] + 1 :]]
            )
    if isinstance(inner, MIXTURES) and not inner.event_shape:
        low, high = bounds_of(inner)
        one_sided = constraints.less_than(high) if _is_open(low) else constraints.greater_than(low)
        support = one_sided if _is_open(low) or _is_open(high) else constraints.interval(low, high)
        support = constraints.real if _is_open(low) and _is_open(high) else support
    return dist.biject_to(support)


def coerce(distribution: Distribution, value: Any) -> Any:
    """Give every value of a site one type, so that 1, 1.0 and True neither recompile nor break a loop."""
    if not is_array(value):
        return value
    support, kind = support_of(distribution), type(distribution)
    built_in = kind.__module__.startswith("numpyro.") and not issubclass(kind, dist.Delta)
    if support is None or not (built_in or isinstance(value, int | float)):
        return cast(value, jnp.result_type(value))
    return cast(value, jnp.result_type(int if support.is_discrete else float))


def placeholder(distribution: Distribution, like: Any) -> Any:
    """What a dead choice holds: a fixed value that is safe to compute with."""
    zeros, support, inner = (
        jax.tree.map(jnp.zeros_like, like),
        support_of(distribution),
        unwrapped(distribution),
    )
    if support is None or not is_array(like):
        return zeros
    with contextlib.suppress(NotImplementedError):
        if not support.is_discrete and (is_image(inner) or isinstance(inner, MIXTURES)):
            onto = bijection(distribution)
            zeros = onto(jnp.zeros(onto.inverse_shape(like.shape)))
        elif not isinstance(inner, MIXTURES):
            zeros = support.feasible_like(zeros)
    return jax.lax.stop_gradient(jnp.broadcast_to(zeros, like.shape).astype(like.dtype))
