"""Gradients of evidence estimates and variational fits, against closed forms."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from jax.scipy.stats import multivariate_normal, norm
from pytest import approx

from ppl import Scan, factor, gen, observe, sample
from ppl.errors import InputError
from ppl.inference import (
    enumerate_posterior,
    fit_guide,
    importance,
    kernel,
    mh,
    particle_filter,
    smc_step,
    tempered_smc,
)

KEY = jax.random.key(0)


@gen
def either(chance):
    sample("y", dist.Normal(3.0 * sample("z", dist.Bernoulli(chance)), 1.0))


def either_evidence(chance):
    return jnp.log(chance * norm.pdf(2.5, 3) + (1 - chance) * norm.pdf(2.5))


ESTIMATES = {
    "importance": lambda p: importance(KEY, either, (p,), {"y": 2.5}, 50_000),
    "enumeration": lambda p: enumerate_posterior(either, (p,), {"y": 2.5}),
    "eager enumeration": lambda p: enumerate_posterior(either, (p,), {"y": 2.5}, mode="eager"),
    "smc": lambda p: smc_step(KEY, either, importance(KEY, either, (p,), None, 50_000), None, {"y": 2.5}),
}


@pytest.mark.parametrize("name", ESTIMATES)
def test_the_gradient_passes_through_a_discrete_draw(name):
    gradient = jax.grad(lambda chance: ESTIMATES[name](chance).log_evidence)(0.3)
    assert gradient == approx(float(jax.grad(either_evidence)(0.3)), rel=0.02)


@pytest.mark.parametrize(
    ("prior", "exact"),
    [
        (lambda m: dist.Normal(m, 1.0), lambda m: norm.logcdf(m - 1)),
        (lambda m: dist.Gamma(1.0, m), lambda m: -m),
    ],
)
def test_and_through_a_threshold_on_a_draw(prior, exact):
    model = gen(lambda m: factor("above", jnp.where(sample("x", prior(m)) > 1, 0, -jnp.inf)))
    gradient = jax.grad(lambda m: importance(KEY, model, (m,), None, 100_000).log_evidence)(0.5)
    assert gradient == approx(float(jax.grad(exact)(0.5)), rel=0.03)


def test_and_through_a_support_that_moves():
    model = gen(lambda top: observe("y", dist.Normal(sample("x", dist.Uniform(0.0, top)), 1.0), 3.0))
    gradient = jax.grad(lambda top: importance(KEY, model, (top,), None, 100_000).log_evidence)(2.0)
    exact = jax.grad(lambda top: jnp.log((norm.cdf(top - 3) - norm.cdf(-3)) / top))(2.0)
    assert gradient == approx(float(exact), rel=0.03)


def test_and_through_resampling():
    @gen
    def step(x, _, decay):
        x = sample("x", dist.Normal(decay * x, 1.0))
        sample("y", dist.Normal(x, 0.5))
        return x, x

    def exact(decay):
        lags = np.subtract.outer(np.arange(20), np.arange(20))
        mixing = jnp.tril(decay ** np.maximum(lags, 0).astype(float))
        return multivariate_normal.logpdf(ys, jnp.zeros(20), mixing @ mixing.T + 0.25 * jnp.eye(20))

    model = Scan(step, 20)
    ys = model.simulate(KEY, (0.0, None, 0.9))["y"]
    gradient = jax.grad(lambda d: particle_filter(KEY, model, (0.0, None, d), {"y": ys}, 20_000).log_evidence)
    assert gradient(0.6) == approx(float(jax.grad(exact)(0.6)), rel=0.05)


def test_an_estimate_with_moves_refuses():
    def evidence(chance):
        move = kernel(mh, either, "z")
        return tempered_smc(KEY, either, (chance,), {"y": 2.5}, 10, move, powers=[0.5, 1]).log_evidence

    with pytest.raises(InputError, match="no right gradient"):
        jax.grad(evidence)(0.3)


def test_a_guide_finds_a_conjugate_posterior_and_its_evidence():
    ys = np.array([1.0, 2.5, 1.5])

    @gen
    def model():
        sample("y", dist.Normal(sample("m", dist.Normal(0.0, 1.0)), 1.0).expand((3,)))
        observe("count", dist.Poisson(sample("rate", dist.Gamma(2.0, 1.0))), 4)

    @gen
    def guide(p):
        sample("m", dist.Normal(p["mean"], jnp.exp(p["log_scale"])))
        sample("rate", dist.Gamma(*jnp.exp(p["gamma"])))

    fit = fit_guide(KEY, model, (), {"y": ys}, guide, {"mean": 0, "log_scale": 0.0, "gamma": np.zeros(2)})
    found = fit.parameters
    assert [found["mean"], np.exp(found["log_scale"]), *np.exp(found["gamma"])] == approx(
        [1.25, 0.5, 6, 2], rel=0.05
    )
    evidence = multivariate_normal.logpdf(ys, np.zeros(3), 1 + np.eye(3)) + np.log(5 / 64)
    assert fit.elbo[-100:].mean() == approx(float(evidence), abs=0.01)


def test_a_guide_learns_a_discrete_choice():
    guide = gen(lambda logit, _: sample("z", dist.Bernoulli(logits=logit)))
    fit = fit_guide(KEY, either, (0.1,), {"y": 2.0}, guide, 0.0)
    assert fit.parameters == approx(np.log(1 / 9) + 1.5, abs=0.02)


def test_a_guide_outside_the_support_is_named():
    model, guide = (
        gen(lambda: sample("s", dist.Exponential(1.0))),
        gen(lambda m: sample("s", dist.Normal(m, 1.0))),
    )
    with pytest.raises(InputError, match="not finite at step 0 at 's'"):
        fit_guide(KEY, model, (), None, guide, 0.0, 5)
