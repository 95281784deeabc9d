import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from pytest import approx
from scipy import stats

from ppl import ChoiceError, Mask, Partial, Vmap, gen, keys, observe, sample

pytestmark = pytest.mark.usefixtures("quick_compiles")

KEY = jax.random.key(0)


@gen
def one(distribution):
    return sample("x", distribution)


@pytest.mark.parametrize(
    ("distribution", "value"),
    [
        (dist.Uniform(0.0, 1.0), 2.0),
        (dist.Exponential(2.0), -5.0),
        (dist.Categorical(np.array([0.5, 0.5])), -1),
        (dist.Categorical(logits=np.zeros(2)), 2),
        (dist.Categorical(np.array([0.5, 0.5])), 0.5),
        (dist.Categorical(np.array([1.0, 0.0])), 1),
        (dist.Bernoulli(1.0), 0),
        (dist.Bernoulli(np.ones(2)).to_event(1), np.array([1, 0])),
        (dist.Bernoulli(1.0).expand((2,)), np.array([1, 0])),
        (dist.Poisson(2.0), 1.5),
        (dist.LogNormal(), -1.0),
        (dist.Dirichlet(np.ones(2)), np.array([0.5, 0.7])),
    ],
)
def test_a_value_outside_the_support_is_impossible(distribution, value):
    def score(distribution, value):
        return one.assess((distribution,), {"x": value})[0]

    assert score(distribution, value) == jax.jit(score)(distribution, value) == -np.inf


def test_an_impossible_value_outweighs_the_nan_that_it_causes():
    model = gen(lambda: sample("y", dist.Laplace(0.0, sample("scale", dist.Exponential(1.0)))))
    trace, weight, _ = model.update(KEY, model.simulate(KEY), {"scale": -1.0})
    assert weight == trace.score == -np.inf
    with pytest.raises(ValueError, match="invalid scale"):  # NumPyro's own setting is as it was
        dist.Normal(0.0, -1.0)


@pytest.mark.parametrize(
    "distribution",
    [
        dist.MultivariateNormal(np.zeros(2), np.eye(2)),
        dist.Geometric(0.3),
        dist.TruncatedNormal(0.0, 1.0, low=0.5),
        dist.MixtureSameFamily(dist.Categorical(np.ones(2) / 2), dist.Normal(np.array([-1.0, 1.0]))),
        dist.Multinomial(4, np.ones(3) / 3),
    ],
)
def test_other_distributions_score_as_in_numpyro(distribution):
    model = Mask(gen(lambda: sample("x", distribution)))
    live, dead = map(jax.jit(lambda flag: model.simulate(KEY, (flag,))), (True, False))
    assert (live.score, dead.score) == approx((float(jax.jit(distribution.log_prob)(live["x"])), 0), abs=1e-5)


def test_our_own_samplers_have_the_right_distributions():
    @gen
    def model():
        odds = dist.Categorical(jnp.array([0.0, 1.0, 3.0, 0.0]))
        return sample("n", dist.Normal(1.0, 2.0)), sample("b", dist.Bernoulli(0.3)), sample("c", odds)

    trace = jax.jit(Vmap(model, length=100_000).simulate)(KEY)
    assert stats.kstest(trace["n"], stats.norm(1, 2).cdf).pvalue > 0.001
    assert trace["b"].mean() == approx(0.3, abs=0.006)
    assert np.bincount(trace["c"], minlength=4) / 1e5 == approx([0, 0.25, 0.75, 0], rel=0.02)
    assert np.exp(trace.logp("c")) == approx(np.where(trace["c"] == 1, 0.25, 0.75))


def test_the_unrolled_cipher_gives_the_numbers_of_jax():
    assert (keys.uniform(KEY, (3, 5)) == jax.random.uniform(KEY, (3, 5))).all()


def test_derived_keys_are_all_different():
    def grandchildren(seed):
        children = jnp.concatenate([keys.derive_many(jax.random.key(seed), label, 100) for label in "ab"])
        return jax.random.key_data(jax.vmap(lambda key: keys.derive_many(key, "a", 100))(children))

    data = np.asarray(jax.jit(jax.vmap(grandchildren))(np.arange(10))).reshape(-1, 2)
    assert len(np.unique(data.view(np.uint64))) == 200_000


@pytest.mark.parametrize("key", [jax.random.PRNGKey(0), jax.random.key(0, impl="rbg")])
def test_other_kinds_of_key_work(key):
    assert len(set(Vmap(one, None, 3).simulate(key, (dist.Normal(),))["x"].tolist())) == 3


def test_a_distribution_built_under_vmap_is_refused():
    stale = jax.vmap(lambda mean: dist.Normal(mean, 1.0))(jnp.arange(4.0))
    with pytest.raises(ChoiceError, match="'x'"):
        one.simulate(KEY, (stale,))


FLAGS = np.array([False, True])
POINTS = Vmap(Mask(gen(lambda mean: sample("y", dist.Normal(mean, 1.0)))), (0, None))
SEEN = Vmap(Mask(gen(lambda mean, y: observe("y", dist.Normal(mean * (1 + 0 * y), 1.0), y))), (0, None, 0))
MASKED = gen(lambda mean: sample("y", dist.Normal(mean * np.ones(2), 1.0).mask(FLAGS)))


@pytest.mark.parametrize(
    "score",
    [
        lambda mean, ys: POINTS.assess((FLAGS, mean), {"y": Partial(ys, FLAGS)})[0],
        lambda mean, ys: SEEN.assess((FLAGS, mean, ys), {})[0],
        lambda mean, ys: MASKED.assess((mean,), {"y": ys})[0],
    ],
)
def test_masked_data_reaches_neither_score_nor_gradient(score):
    for function in (jax.value_and_grad(score), jax.jit(jax.value_and_grad(score))):
        for hidden in (np.nan, -100.0):
            assert function(0.0, np.array([hidden, 1.0])) == approx((-1.4189, 1.0), abs=1e-4)


def test_a_user_defined_likelihood_needs_only_a_density_and_may_observe_a_tree():
    class Agreement(dist.Distribution):
        def __init__(self, guess):
            self.guess = guess
            super().__init__()

        def log_prob(self, value):
            return -jnp.abs(value[0] - self.guess).sum() - value[1]

    model = gen(lambda: observe("y", Agreement(sample("x", dist.Normal())), (jnp.ones(2), 3.0)))
    assert jax.jit(lambda: model.generate(KEY, (), {"x": 0.0})[1])() == approx(-5.9189, abs=1e-4)
    with pytest.raises(ChoiceError, match=r"'x'.*cannot be sampled"):
        one.simulate(KEY, (Agreement(0.0),))
