"""What a NumPyro user does on the first day: port a model, run NUTS, predict, and compare by LOO."""

import arviz
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from numpyro.contrib.control_flow import scan
from numpyro.infer.reparam import LocScaleReparam
from numpyro.infer.util import log_density
from pytest import approx
from scipy import stats

from ppl import ChoiceError, Mask, Partial, call, from_numpyro, gen, sample
from ppl.errors import InputError
from ppl.inference import (
    importance,
    kernel,
    posterior_predictive,
    random_walk_mh,
    repeat,
    run_nuts,
    tempered_smc,
)

pytestmark = pytest.mark.filterwarnings("error::ppl.inference.SamplerWarning")
KEY = jax.random.key(0)
YS = np.array([1.0, 2.5, 1.5, -0.5], np.float32)


def location(ys):
    mean = numpyro.sample("mean", dist.Normal(0.0, 1.0))
    with numpyro.plate("rows", len(ys)):
        numpyro.sample("y", dist.Normal(mean, 1.0), obs=ys)


def hierarchy(ys):
    scale = numpyro.sample("scale", dist.HalfCauchy(1.0))
    with numpyro.plate("groups", 4) as index:
        effects = numpyro.deterministic("doubled", 2 * numpyro.sample("effect", dist.Normal(0.0, scale)))
        with numpyro.plate("repeats", 2):
            numpyro.sample("y", dist.StudentT(3.0, effects[index], 1.0), obs=jnp.stack([ys, -ys]))


def vectors(ys):
    shares = numpyro.sample("shares", dist.Dirichlet(jnp.ones(3)))
    means = numpyro.sample("means", dist.Normal(0.0, 2.0), sample_shape=(3,))
    root = numpyro.sample("root", dist.LKJCholesky(2))
    with numpyro.plate("rows", 4):
        numpyro.sample("y", dist.Normal(means[numpyro.sample("z", dist.Categorical(shares))], 1.0), obs=ys)
    numpyro.sample("pairs", dist.MultivariateNormal(means[:2], scale_tril=root), obs=ys.reshape(2, 2))


def weighted(ys):
    mean = numpyro.sample("mean", dist.Normal(numpyro.param("centre", 0.5), 1.0))
    numpyro.factor("penalty", -abs(mean))
    with numpyro.plate("rows", 4), handlers.mask(mask=ys > 0), handlers.scale(scale=2.5):
        numpyro.sample("y", dist.LogNormal(mean, 1.0), obs=abs(ys))
    with handlers.scope(prefix="inner"):
        location(ys)


def series(ys):
    decay = numpyro.sample("decay", dist.Uniform(-1.0, 1.0))

    def step(x, y):
        x = numpyro.sample("x", dist.Normal(decay * x, 1.0))
        numpyro.sample("y", dist.Normal(x, 0.5), obs=y)
        return x, x

    scan(step, 0.0, jnp.asarray(ys))


MODELS = [location, hierarchy, vectors, weighted, series]
MODELS += [
    handlers.reparam(hierarchy, {"effect": LocScaleReparam(0)}),
    handlers.condition(location, {"mean": 0.3}),
]


@pytest.mark.parametrize("model", MODELS)
def test_the_log_density_is_numpyros(model):
    ported = from_numpyro(model)
    for simulate in (ported.simulate, jax.jit(ported.simulate)):
        trace = simulate(KEY, (YS,))
        assert trace.score == approx(float(log_density(model, (YS,), {}, trace.choices)[0]), rel=1e-4)


def test_a_ported_model_runs_under_smc():
    model = from_numpyro(location, ys=YS)
    population = tempered_smc(KEY, model, (), None, 4000, repeat(kernel(random_walk_mh, model, "mean"), 3))
    assert population.mean("mean") == approx(YS.sum() / 5, abs=0.03)
    assert population.log_evidence == approx(
        stats.multivariate_normal(cov=1 + np.eye(4)).logpdf(YS), abs=0.06
    )


def test_subsampling_is_refused():
    def model():
        with numpyro.plate("rows", 10, subsample_size=2):
            numpyro.sample("x", dist.Normal())

    with pytest.raises(InputError, match="subsamples"):
        from_numpyro(model).simulate(KEY)


def test_nuts_predictions_and_loo_match_closed_forms():
    model = from_numpyro(location)
    chains = run_nuts(KEY, model, (YS,))
    assert chains["mean"].shape == (4, 1000) and chains.divergences == 0
    assert [chains["mean"].mean(), chains["mean"].var()] == approx([0.9, 0.2], abs=0.04)
    replicas = posterior_predictive(KEY, model, chains)
    assert [replicas["y"].mean(), replicas["y"].var()] == approx([0.9, 1.2], abs=0.06)
    assert posterior_predictive(KEY, model, chains, (np.zeros(7),))["y"].shape == (4, 1000, 7)
    exported = chains.to_arviz(replicas)
    left_out = stats.norm((YS.sum() - YS) / 4, 1.25**0.5).logpdf(YS)
    assert arviz.loo(exported, pointwise=True).loo_i.values == approx(left_out, abs=0.08)
    assert exported.posterior_predictive["y"].shape == (4, 1000, 4)


def test_nuts_tunes_itself_to_scales_far_apart_and_to_constraints():
    scales = np.array([1e-3, 1.0, 1e3], np.float32)

    @gen
    def model():
        sample("x", dist.Normal(0.0, scales))
        sample("counts", dist.Multinomial(10, sample("shares", dist.Dirichlet(jnp.ones(3)))))
        sample("y", dist.Exponential(sample("rate", dist.Gamma(2.0, 1.0))).expand((2,)))

    chains = run_nuts(
        KEY, model, (), {"counts": [7, 2, 1], "y": Partial(np.ones(2), np.array([True, False]))}
    )
    assert chains["x"].std((0, 1)) == approx(scales, rel=0.06)
    assert chains["shares"].mean((0, 1)) == approx(np.array([8, 3, 2]) / 13, abs=0.01)
    assert chains["rate"].mean() == approx(1.5, abs=0.08)
    assert chains.to_arviz().log_likelihood["y"].shape == (4, 1000, 1)


def test_nuts_names_a_discrete_choice():
    with pytest.raises(ChoiceError, match="'z' is discrete"):
        run_nuts(KEY, from_numpyro(vectors), (YS,))


def test_no_address_is_lost_in_arviz():
    names = ["a/b", "a.b", "draw", "chain", "v", "v_dim_0"]
    model = gen(
        lambda: [sample(a, dist.Normal(n, 1e-3).expand((2,) * (a == "v"))) for n, a in enumerate(names)]
    )
    exported = importance(KEY, model, (), None, 5).to_arviz(KEY).posterior
    assert sorted(round(float(values.mean())) for values in exported.data_vars.values()) == list(range(6))


@pytest.mark.parametrize("mode", ["vmap", "eager"])
def test_statistics_skip_dead_choices(mode):
    model = gen(
        lambda: call(
            "b", Mask(gen(lambda: sample("x", dist.Normal(10, 0.01)))), sample("on", dist.Bernoulli(0.5))
        )
    )
    population = importance(KEY, model, (), None, 40, mode=mode)
    means = population.mean("b/x"), population.mean(lambda t: t["b/x"]), population.summary()["b/x"]["mean"]
    assert means == approx([10] * 3, abs=0.02)
    assert population.mean(lambda t: jnp.where(t["on"], t["b/x"], 0)) == approx(
        10 * population.mean("on"), abs=0.02
    )
