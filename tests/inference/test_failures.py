"""A sampler that failed says so, by address, and one that worked says nothing."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from pytest import approx

from ppl import Mask, call, gen, observe, sample
from ppl.errors import InputError
from ppl.inference import (
    SamplerWarning,
    check,
    hmc,
    importance,
    kernel,
    random_walk_mh,
    rejuvenate,
    repeat,
    run_chains,
    run_nuts,
    score_gradient,
    tune_nuts,
)

KEY = jax.random.key(0)
normal = gen(lambda: sample("x", dist.Normal(0.0, 1.0)))


@gen
def funnel():
    sample("x", dist.Normal(jnp.zeros(5), jnp.exp(sample("v", dist.Normal(0.0, 3.0)))))


def test_divergences_reach_the_warning_the_summary_and_arviz():
    with pytest.warns(SamplerWarning) as caught:
        chains = run_nuts(KEY, funnel, num_draws=300, num_warmup=200)
    assert any("divergences at '" in str(warning.message) for warning in caught)
    assert "divergences" in repr(chains.summary())
    assert chains.to_arviz().sample_stats["diverging"].sum() == chains.divergences > 0


@gen
def rooted():
    x = sample("x", dist.Normal(0.0, 1.0))
    observe("y", dist.Normal(jnp.where(x > 0, jnp.sqrt(x), 0.0), 1.0), 0.0)


def test_nan_gradients_are_counted_and_do_not_cut_the_posterior():
    with pytest.warns(SamplerWarning, match="NaN gradients at 'x'"):
        moved = rejuvenate(
            KEY, importance(KEY, rooted, (), None, 4000), repeat(kernel(hmc, rooted, "x", 0.3, 4), 30)
        )
    assert moved["x"].mean() == approx(-0.206, abs=0.05)
    assert check(KEY, rooted).failed == ["finite gradients"]


@pytest.mark.filterwarnings("error::ppl.inference.SamplerWarning")
def test_nuts_finds_its_way_round_them():
    assert run_nuts(KEY, rooted)["x"].mean() == approx(-0.206, abs=0.08)


@gen
def careless():
    observe("y", dist.Normal(0.0, sample("scale", dist.Normal(1.0, 1.0))), 0.5)


def test_nan_ratios_are_counted_under_the_users_jit():
    start, _ = careless.generate(KEY, (), {"scale": 1.0})
    chains = jax.jit(lambda: run_chains(KEY, kernel(random_walk_mh, careless, "scale"), start, 3000))()
    with pytest.warns(SamplerWarning, match="NaN ratios at 'y'"):
        chains.check()
    assert chains.to_arviz().sample_stats["nan_ratios"].sum() > 100
    assert "valid parameters" in check(KEY, careless).failed


@pytest.mark.parametrize("mode", ["vmap", "eager"])
def test_an_impossible_start_is_refused(mode):
    model = gen(lambda y: observe("y", dist.Exponential(sample("rate", dist.Exponential(1.0))), y))
    for y in (np.nan, -1.0):
        trace = model.simulate(KEY, (y,))
        with pytest.raises(InputError, match=r"chain 0 starts at .* because of 'y'"):
            run_chains(KEY, kernel(random_walk_mh, model, "rate"), trace, 10, mode=mode)
        with pytest.raises(InputError, match="because of 'y'"):
            tune_nuts(KEY, model, trace, "rate", mode=mode)


@pytest.mark.parametrize(("scale", "message"), [(1e9, "never moved at 'x'"), (0.01, "'x' has an R-hat of")])
def test_chains_that_do_not_mix_warn(scale, message):
    with pytest.warns(SamplerWarning, match=message):
        run_chains(KEY, kernel(random_walk_mh, normal, "x", scale), importance(KEY, normal, (), None, 4), 500)


def test_a_choice_that_the_kernel_forgets_is_named():
    with pytest.warns(SamplerWarning, match="never moved at 'v'"):
        run_chains(
            KEY,
            kernel(random_walk_mh, funnel, "x", 0.3),
            funnel.generate(KEY, (), {"x": np.zeros(5)})[0],
            500,
        )


@pytest.mark.filterwarnings("error::ppl.inference.SamplerWarning")
def test_good_chains_are_silent():
    run_chains(KEY, kernel(random_walk_mh, normal, "x", 2.4), importance(KEY, normal, (), None, 4), 500)


@pytest.mark.parametrize(
    "prior", [dist.Dirichlet(np.array([1.0, 2, 4])), dist.LKJ(3, 2.0), dist.LKJCholesky(3, 2.0)]
)
def test_a_random_walk_moves_constrained_values(prior):
    model = gen(lambda: sample("x", prior))
    report = check(
        KEY, model, (), [], kernel(random_walk_mh, model, "x", 0.5), num_samples=3000, identities=False
    )
    assert report, report


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit])
def test_nan_that_a_dead_call_closes_over_stays_there(transform):
    @gen
    def model():
        x = sample("x", dist.Normal(0.0, 1.0))
        call("b", Mask(gen(lambda: observe("y", dist.Normal(jnp.sqrt(x), 1.0), 1.0))), x > 0)

    trace, _ = model.generate(KEY, (), {"x": -2.0})
    assert transform(lambda trace: score_gradient(model, trace, "x"))(trace)["x"] == 2


def test_an_argument_that_xla_simplifies_away_does_not_abort_a_chain():
    @gen
    def model(unused):
        sample("x", dist.Normal((unused * 0).sum() + jnp.where(False, unused, 1).sum(), 1.0))

    start = model.simulate(KEY, (np.arange(3),))
    chains = run_chains(KEY, kernel(random_walk_mh, model, "x", 2.0), start, 4000)
    assert chains["x"].mean() == approx(3, abs=0.15)
