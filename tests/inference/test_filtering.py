"""The particle filter and particle MCMC, against the Kalman filter."""

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from pytest import approx
from scipy import stats

from ppl import ChoiceError, Scan, gen, sample
from ppl.inference import (
    Marginal,
    conditional_smc,
    filter_start,
    filter_step,
    importance,
    kernel,
    particle_filter,
    particle_mh,
    random_walk_mh,
    run_chains,
)
from ppl.inference.benchmark import problems

KEY = jax.random.key(0)
YS = problems.linear_gaussian_series(6)
EVIDENCE, FILTERED = problems.kalman(YS)
PATHS = np.tril(0.9 ** np.subtract.outer(np.arange(6), np.arange(6)))
PRIOR = PATHS @ PATHS.T
MARGINAL = PRIOR + 0.25 * np.eye(6)
SMOOTHED = PRIOR @ np.linalg.solve(MARGINAL, YS)


@gen
def step(x, _, offset=0.0):
    x = sample("x", dist.Normal(0.9 * x, 1.0))
    sample("y", dist.Normal(x + offset, 0.5))
    return x, x


@gen
def optimal(observations, x, _):
    sample("x", dist.Normal(0.2 * 0.9 * x + 0.8 * observations["y"], 0.2**0.5))


MODEL = Scan(step, 6)


def test_the_kalman_filter_matches_the_joint_gaussian():
    assert (EVIDENCE, FILTERED[-1]) == approx(
        (stats.multivariate_normal(cov=MARGINAL).logpdf(YS), SMOOTHED[-1])
    )


@pytest.mark.parametrize(
    ("count", "tolerance", "options"),
    [
        (50_000, 0.04, {"ess_threshold": 0.3}),
        (10_000, 0.03, {"proposal": optimal, "kernel": kernel(random_walk_mh, step, "x", 0.5)}),
        (100, 0.4, {"proposal": optimal, "mode": "eager"}),
    ],
)
def test_the_filter_finds_the_evidence_the_means_and_the_paths(count, tolerance, options):
    result = particle_filter(KEY, MODEL, (0.0,), {"y": YS}, count, history=True, **options)
    assert result.log_evidence == approx(EVIDENCE, abs=tolerance)
    assert result.means == approx(FILTERED, abs=tolerance)
    assert result.population.mean("x") == approx(SMOOTHED, abs=tolerance)
    trace = result.population.trace(3)
    expected = (
        stats.multivariate_normal(cov=PRIOR).logpdf(trace["x"]) + stats.norm.logpdf(YS, trace["x"], 0.5).sum()
    )
    assert trace.score == approx(expected, abs=1e-3)


def test_the_online_filter_equals_the_offline_one():
    state = filter_start(0.0, 20)
    for y in YS:
        state = filter_step(KEY, step, state, (None,), {"y": y})
    offline = particle_filter(KEY, MODEL, (0.0,), {"y": YS}, 20).state
    assert state.carry == approx(np.asarray(offline.carry), abs=1e-5)
    assert state.log_evidence == approx(float(offline.log_evidence))


@pytest.mark.parametrize("observations", [{"yy": YS}, {"y": YS[:5]}])
def test_observations_must_fit_the_series(observations):
    with pytest.raises(ChoiceError, match="'y'"):
        particle_filter(KEY, MODEL, (0.0,), observations, 20)


def test_particle_marginal_mh_is_exact_even_with_a_noisy_filter():
    def estimate(key, offset):
        return particle_filter(key, MODEL, (0.0, None, offset), {"y": YS}, 12).log_evidence

    model = Marginal(gen(lambda: sample("offset", dist.Normal(1.0, 1.0))), estimate)
    start = importance(KEY, model, (), None, 50)
    draws = run_chains(KEY, kernel(particle_mh, model, "offset", 1.0), start, 1000, burn_in=200)["offset"]
    pull = np.linalg.solve(MARGINAL, np.ones(6))
    precision = 1 + pull.sum()
    assert (np.mean(draws), np.std(draws)) == approx(((1 + pull @ YS) / precision, precision**-0.5), abs=0.03)


def test_conditional_smc_agrees_between_modes():
    trace, _ = MODEL.generate(KEY, (0.0,), {"y": YS})
    eager, moved = conditional_smc(KEY, MODEL, trace, "x", 8, mode="eager")
    compiled, _ = jax.jit(lambda: conditional_smc(KEY, MODEL, trace, "x", 8))()
    assert moved
    assert eager["x"] == approx(np.asarray(compiled["x"]), abs=1e-5)
