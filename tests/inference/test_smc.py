"""Importance sampling, rejection, enumeration, SMC and tempering, against exact answers."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from pytest import approx
from scipy import stats

from ppl import Mask, Partial, Vmap, at, call, condition, factor, gen, sample
from ppl.errors import InputError
from ppl.inference import (
    DeadPopulationWarning,
    data_tempered_smc,
    enumerate_posterior,
    importance,
    kernel,
    mh,
    random_walk_mh,
    rejection,
    repeat,
    reweight,
    smc_step,
    tempered_smc,
)
from ppl.inference.tempering import next_step

KEY = jax.random.key(0)
YS = np.array([1.2, 0.4, 2.1, 1.6], np.float32)
MEAN, EVIDENCE = YS.sum() / 5, stats.multivariate_normal(np.zeros(4), np.eye(4) + 1).logpdf(YS)


@gen
def location():
    mean = sample("mean", dist.Normal(0.0, 1.0))
    sample("y", dist.Normal(mean, 1.0).expand((4,)))


WALK = repeat(kernel(random_walk_mh, location, "mean", 0.8), 2)


def assert_exact(population, tolerance=0.03):
    assert (population.mean("mean"), population.log_evidence) == approx((MEAN, EVIDENCE), abs=tolerance)


def test_importance_sampling_with_the_exact_proposal_has_equal_weights():
    exact = gen(lambda: sample("mean", dist.Normal(MEAN, 5**-0.5)))
    population = importance(KEY, location, (), {"y": YS}, 5000, proposal=exact)
    assert (population.ess, population.log_evidence) == approx((5000, EVIDENCE), rel=1e-4)


def test_a_weighted_summary_describes_the_posterior():
    population = importance(KEY, location, (), {"y": YS}, 50_000)
    row, posterior = population.summary()["mean"], stats.norm(MEAN, 5**-0.5)
    assert list(row.values()) == approx(
        [MEAN, posterior.std(), *posterior.ppf([0.05, 0.5, 0.95]), 1], abs=0.02
    )
    assert list(population.summary().rows) == ["mean"]


def test_rejection_samples_the_posterior_and_refuses_a_false_bound():
    assert_exact(rejection(KEY, location, (), {"y": YS}, 20_000, log_bound=-4.4))
    with pytest.raises(InputError, match="does not bound"):
        rejection(KEY, location, (), {"y": YS}, 20_000, log_bound=-6)
    with pytest.raises(InputError, match="only 0 of 40,000"):
        rejection(KEY, location, (), {"y": YS}, 20_000, log_bound=50, max_tries=40_000)


@pytest.mark.parametrize(
    ("mode", "count", "tolerance"),
    [("vmap", 20_000, 0.03), ("sequential", 20_000, 0.03), ("eager", 100, 0.4)],
)
def test_smc_takes_observations_one_at_a_time(mode, count, tolerance):
    def step(population, t):
        return smc_step(
            jax.random.key(t),
            location,
            population,
            None,
            {"y": at(t, jnp.asarray(YS)[t])},
            kernel=WALK,
            ess_threshold=0.8,
        )

    population, step = (
        importance(KEY, location, (), {"y": at(0, YS[0])}, count, mode=mode),
        step if mode == "eager" else jax.jit(step),
    )
    for t in range(1, 4):
        population = step(population, t)
    assert_exact(population, tolerance)
    assert 0.3 < population.acceptance < 0.8


def test_smc_follows_new_arguments_and_integrates_out_dropped_choices():
    @gen
    def model(spread, on):
        call("spare", Mask(gen(lambda: sample("z", dist.Normal(0.0, 0.1)))), on)
        sample("y", dist.Normal(sample("mean", dist.Normal(0.0, 1.0)), spread).expand((4,)))

    population = importance(KEY, model, (3.0, True), {"y": YS + 1}, 50_000)
    assert_exact(reweight(KEY, model, population, (1.0, False), {"y": YS}))
    assert population.particles.sites["y"].value is None  # stored once, not for each particle


@pytest.mark.parametrize(
    "run",
    [
        lambda: tempered_smc(KEY, location, (), {"y": YS}, 20_000, WALK, powers=[0.1, 0.4, 1]),
        lambda: tempered_smc(KEY, location, (), {"y": YS}, 20_000, WALK, ess_target=0.9),
        lambda: data_tempered_smc(
            KEY, location, (), {"y": YS}, 20_000, WALK, batch_size=3, ess_threshold=0.9
        ),
    ],
)
def test_tempering_reaches_the_posterior(run):
    population = run()
    assert_exact(population)
    assert population.health.step >= 2


def test_tempering_leaves_the_latent_part_of_a_site_alone():
    seen = Partial(YS, np.arange(4) < 2)
    moves = repeat(kernel(random_walk_mh, location, {"mean": True, "y": np.arange(4) >= 2}, 0.6), 10)
    summary = tempered_smc(KEY, location, (), {"y": seen}, 20_000, moves, powers=[0.05, 1]).summary()
    assert (summary["y[3]"]["mean"], summary["y[3]"]["sd"]) == approx((1.6 / 3, (4 / 3) ** 0.5), abs=0.04)


def test_tempering_runs_eagerly_and_reports_running_out_of_steps():
    assert_exact(tempered_smc(KEY, location, (), {"y": YS}, 100, WALK, mode="eager"), 0.4)
    with pytest.raises(InputError, match="max_steps=1"):
        tempered_smc(KEY, location, (), {"y": YS}, 100, WALK, ess_target=0.99, max_steps=1, mode="eager")
    with pytest.raises(InputError, match="ends at 1"):
        tempered_smc(KEY, location, (), {"y": YS}, 100, WALK, powers=[0.5])


def test_the_adaptive_step_meets_its_target_for_lopsided_weights():
    assert next_step(jnp.array([0.0, 0, 0, -100]), 1.0, 25 / 28) == approx(0.010986, rel=1e-3)


@gen
def weighed(table):
    """Particles are told apart by enumeration, and get the log weights in their column of the table."""
    factor("f", table[:, sample("i", dist.Categorical(jnp.ones(table.shape[1])))])


def after_steps(rows, **options):
    rows = np.array(rows, np.float32)
    population = enumerate_posterior(weighed, (np.zeros_like(rows),))
    for step in range(len(rows)):
        table = np.where(np.arange(len(rows))[:, None] <= step, rows, 0)
        population = smc_step(KEY, weighed, population, (table,), **options)
    return population


def test_the_evidence_is_right_when_resampling_is_skipped():
    assert np.exp(after_steps(np.log([[0.9, 0.1], [0.2, 0.6]]), ess_threshold=0).log_evidence) == approx(0.12)


def test_a_dead_population_is_reported_and_left_alone():
    with pytest.warns(DeadPopulationWarning, match="step 3"):
        population = after_steps([[0] * 5, [0] * 5, [-np.inf] * 5, [0] * 5], ess_threshold=0.99)
    assert (population.log_evidence, population.ess) == (-np.inf, 0)
    assert population["i"].tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(InputError, match="step 3"):
        population.mean("i")


def test_a_nan_weight_is_an_error_unless_it_is_declared_impossible():
    rows = [[0, 0, np.nan, 0, 0]]
    with pytest.raises(InputError, match="particle 2"):
        after_steps(rows)
    population = after_steps(rows, nan_is_impossible=True)
    assert population.weights == approx(np.array([0.25, 0.25, 0, 0.25, 0.25]))
    assert population.health.nan_count == 1
    start = enumerate_posterior(weighed, (np.zeros((1, 5)),))
    compiled = jax.jit(lambda table: smc_step(KEY, weighed, start, (table,)))(np.array(rows))
    with pytest.raises(InputError, match="particle 2"):
        compiled.check()


@gen
def python_sequence():
    length = 0
    while length <= 2 and sample(f"go{length}", dist.Bernoulli(0.5)):
        length += 1
    condition("cap", length <= 2)
    return length


@gen
def padded_sequence():
    go = gen(lambda: sample("go", dist.Bernoulli(0.5)))
    going, length = True, 0
    for slot in range(3):
        going = call(f"slot{slot}", Mask(go), going)
        length += going
    condition("cap", length <= 2)
    return length


@pytest.mark.parametrize(
    ("model", "mode"), [(python_sequence, "eager"), (padded_sequence, "vmap"), (padded_sequence, "eager")]
)
def test_a_length_cap_conditions_alike_in_both_forms(model, mode):
    posterior = enumerate_posterior(model, mode=mode)
    assert posterior.mean(lambda trace: trace.retval == np.arange(3)) == approx(np.array([4, 2, 1]) / 7)
    assert (len(posterior), posterior.log_evidence) == approx((3, np.log(7 / 8)))


@pytest.mark.parametrize("mode", ["vmap", "eager"])
def test_enumeration_handles_arrays_loops_and_partial_observations(mode):
    @gen
    def model():
        rates = sample("kinds", dist.Categorical(jnp.array([[0.5, 0.5], [0.9, 0.1]]))) * 0.6 + 0.2
        call("coins", Vmap(gen(lambda rate: sample("heads", dist.Bernoulli(rate)))), rates)

    posterior = enumerate_posterior(model, (), {"coins/heads": at(1, 1)}, mode=mode)
    assert posterior.mean("kinds") == approx(np.array([0.5, 0.08 / 0.26]))
    assert (len(posterior), np.exp(posterior.log_evidence)) == approx((8, 0.26))
    with pytest.raises(InputError, match="max_traces=7"):
        enumerate_posterior(model, (), {"coins/heads": at(1, 1)}, mode=mode, max_traces=7)


def test_an_equal_kernel_and_any_spelling_of_a_number_reuse_compiled_code():
    traced = []
    model = gen(lambda: (traced.append(1), sample("x", dist.Normal())))
    population = importance(KEY, model, (), None, 4)
    for _ in range(3):
        traced.clear()
        population = smc_step(KEY, model, population, kernel=repeat(kernel(mh, model, ["x"]), 2))
    assert not traced
    values = [
        model.generate(KEY, (), {"x": one})[0]["x"] for one in (1, 1.0, True, np.float64(1), jnp.asarray(1.0))
    ]
    assert len({jax.typeof(value) for value in values}) == 1


@pytest.mark.parametrize("temper", [tempered_smc, data_tempered_smc])
def test_tempering_keeps_an_integer_argument_constant(temper):
    @gen
    def repeated(count):
        sample("y", dist.Normal(sample("x", dist.Normal(0.0, 1.0)), 1.0).expand((count,)))

    population = temper(jax.random.key(0), repeated, (3,), {"y": np.ones(3)}, 2000, kernel(mh, repeated, "x"))
    assert population.mean("x") == pytest.approx(0.75, abs=0.05)
