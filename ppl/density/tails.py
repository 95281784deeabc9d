"""Truncated and censored distributions, through the logarithms of tail masses too small for a float."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import betainc, gammainc, gammaincc, log_ndtr, ndtri

from ppl.density import counts
from ppl.keys import Key, uniform

TRUNCATED = tuple(
    getattr(dist, name)
    for side in ("Left", "Right", "TwoSided")
    for name in (f"{side}TruncatedDistribution", f"{side}TruncatedGamma")
    if hasattr(dist, name)
)
_SYMMETRIC = dist.Normal, dist.Logistic, dist.Laplace, dist.Cauchy, dist.SoftLaplace, dist.StudentT
KNOWN = (*_SYMMETRIC, dist.Gamma, dist.Exponential, dist.Weibull, dist.LogNormal)
_SMALL = 1e-30


def _standard(base: Any, value: Any) -> Any:
    """A value's place on the real line, where the bulk of the distribution is near 0."""
    value = jnp.asarray(value, float)
    end = jnp.isinf(value) if isinstance(base, _SYMMETRIC) else jnp.isinf(value) | (value <= 0)
    safe = jnp.where(end, 1.0, value)
    match base:
        case dist.Gamma():
            z = jnp.log(safe * base.rate / base.concentration)
        case dist.Exponential():
            z = jnp.log(safe * base.rate)
        case dist.Weibull():
            z = base.concentration * jnp.log(safe / base.scale)
        case _:
            z = ((safe if isinstance(base, _SYMMETRIC) else jnp.log(safe)) - base.loc) / base.scale
    return jnp.where(end, jnp.where(value > 0, jnp.inf, -jnp.inf), z)


def _log_tail(base: Any, z: Any, side: Any) -> Any:
    """The log mass beyond `side * z`, for a finite z >= 0 and a side of 1 or -1."""
    match base:
        case dist.Normal() | dist.LogNormal():
            return log_ndtr(-z, series_order=6)
        case dist.Logistic():
            return jax.nn.log_sigmoid(-z)
        case dist.Laplace():
            return -z - jnp.log(2)
        case dist.Cauchy():
            return jnp.log(jnp.arctan2(1, z) / jnp.pi)
        case dist.SoftLaplace():
            small = jnp.exp(-jnp.minimum(z, 20))
            return jnp.log(2 / jnp.pi * jnp.arctan(small) / small) - z
        case dist.Exponential() | dist.Weibull():
            small = jnp.exp(-jnp.minimum(z, 30))
            return jnp.where(side > 0, -jnp.exp(jnp.minimum(z, 80)), jnp.log(-jnp.expm1(-small) / small) - z)
        case dist.Gamma():
            a, z = base.concentration, jnp.where(side > 0, jnp.minimum(z, 40), -z)
            x = a * jnp.exp(z)
            mass = jnp.where(side > 0, gammaincc(a, x), gammainc(a, x))
            high, low = jnp.maximum(x - a, 1) + 1, jnp.minimum(x, a)
            ratio = jnp.where(side > 0, a / (high + (a - 1) / (high + 2)), (a + 1) / (a + 1 - low))
            ratio *= jnp.where(side > 0, 1, 1 - low / ((a + 1 - low) ** 2 + 2 * low + a + 1))
            far = counts.poisson(a, x, jnp.log(a) + z) + jnp.log(ratio)
        case _:
            df, big = base.df, jnp.maximum(z, 1)
            mass = betainc(df / 2, 0.5, df / (df + z**2)) / 2
            far = dist.StudentT(df, validate_args=False).log_prob(z) + jnp.log(big / df + 1 / big)
            far -= jnp.log1p(df / (df + 2) / big**2)
    # Past underflow, the start of a continued fraction is precise.
    return jnp.where(mass > _SMALL, jnp.log(jnp.maximum(mass, _SMALL)), far)


def _log_beyond(base: Any, z: Any, side: Any) -> Any:
    """The log probability that `side` times a standardised value exceeds z."""
    finite = jnp.isfinite(z)
    safe = jnp.where(finite, z, 1.0)
    tail = _log_tail(base, jnp.where(safe >= 0, safe, -safe), jnp.where(safe >= 0, side, -side))
    return jnp.where(finite, jnp.where(z >= 0, tail, jax.nn.log1mexp(-tail)), jnp.where(z > 0, -jnp.inf, 0))


def log_beyond(base: Any, value: Any, side: float) -> Any:
    """The log mass above a value if `side` is 1, or below it if -1."""
    return _log_beyond(base, side * _standard(base, value), side)


def _window(distribution: Any) -> tuple[Any, Any, Any, Any, Any]:
    """The side that the interval leans to; there, its ends, the log mass past its start, and its share of that."""
    base = distribution.base_dist
    low = _standard(base, getattr(distribution, "low", -jnp.inf))
    high = _standard(base, getattr(distribution, "high", jnp.inf))
    side = jnp.where(high < -low, -1.0, 1.0)
    near, far = jnp.where(side < 0, -high, low), jnp.where(side < 0, -low, high)
    mass = _log_beyond(base, near, side)
    return side, near, far, mass, -jnp.expm1(_log_beyond(base, far, side) - mass)


def log_mass(distribution: Any) -> Any:
    """What the truncation leaves of the base distribution."""
    *_, mass, share = _window(distribution)
    return mass + jnp.log(share)


def draw(distribution: Any, key: Key, shape: tuple[int, ...]) -> Any:
    base, (side, near, far, mass, share) = distribution.base_dist, _window(distribution)
    point = uniform(key, shape)
    target = mass + jnp.log1p(-(point + jnp.finfo(point.dtype).eps / 2) * share)
    z = _solve(*jax.lax.stop_gradient((base, target, side, near, far)))
    for _ in range(2):  # Newton's steps polish the root, and the last gives it its derivative
        z = jax.lax.stop_gradient(z)
        beyond, slope = jax.jvp(lambda z: _log_beyond(base, z, side), (z,), (jnp.ones_like(z),))
        slope = jax.lax.stop_gradient(slope)
        z += (target - beyond) / jnp.where(slope < -_SMALL, slope, -jnp.inf)
    if isinstance(base, dist.Gamma):
        return base.concentration / base.rate * jnp.exp(side * z)
    return base.loc + base.scale * side * z


def _solve(base: Any, target: Any, side: Any, near: Any, far: Any) -> Any:
    """Roughly, the point that has this log mass beyond it."""
    if isinstance(base, dist.Normal):
        usual = jnp.where(target < -1, -ndtri(jnp.exp(target)), ndtri(-jnp.expm1(target)))
        return jnp.where(target < -60, jnp.sqrt(-2 * target - jnp.log(-4 * jnp.pi * target)), usual)

    def halve(_: Any, ends: tuple[Any, Any]) -> tuple[Any, Any]:
        middle = (ends[0] + ends[1]) / 2
        short = _log_beyond(base, jnp.sinh(middle), side) > target
        return jnp.where(short, middle, ends[0]), jnp.where(short, ends[1], middle)

    low, high = (jnp.arcsinh(jnp.clip(end, -1e18, 1e18)) + jnp.zeros_like(target) for end in (near, far))
    return jnp.sinh(jax.lax.fori_loop(0, 28, halve, (low, high))[0])
