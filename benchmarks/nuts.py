"""Effective samples per CPU second of `run_nuts` and of NumPyro's NUTS, on the very same NumPyro models.

Both run four chains in turn, with 1,000 steps of warm-up and 1,000 draws each. The ESS is the least over all elements.
NumPyro's `MCMC.run` compiles at every call, so its warm time is that of the whole run under one `jax.jit`.
"""

import argparse
import functools
import time
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.diagnostics import summary
from numpyro.infer import MCMC, NUTS

from ppl import from_numpyro
from ppl.inference import SamplerWarning, run_nuts
from ppl.printing import text_table


def schools(errors, effects):
    mean = numpyro.sample("mean", dist.Normal(0.0, 5.0))
    spread = numpyro.sample("spread", dist.HalfCauchy(5.0))
    with numpyro.plate("schools", len(errors)):
        offsets = numpyro.sample("offsets", dist.Normal(0.0, 1.0))
        numpyro.sample("effects", dist.Normal(mean + spread * offsets, errors), obs=effects)


def radon(county, floor, level):
    mean = numpyro.sample("mean", dist.Normal(0.0, 10.0))
    spread = numpyro.sample("spread", dist.HalfNormal(1.0))
    slope = numpyro.sample("slope", dist.Normal(0.0, 10.0))
    noise = numpyro.sample("noise", dist.HalfNormal(1.0))
    with numpyro.plate("counties", 85):
        intercepts = numpyro.sample("intercepts", dist.Normal(mean, spread))
    numpyro.sample("level", dist.Normal(intercepts[county] + slope * floor, noise), obs=level)


def radon_data():
    """Simulated, with the size, the uneven groups and about the parameters of the Minnesota survey."""
    random = np.random.default_rng(0)
    county = np.append(np.arange(85), random.choice(85, 919 - 85, p=random.dirichlet(np.full(85, 0.6))))
    floor = random.random(919) < 0.17
    return county, 1.0 * floor, random.normal(random.normal(1.5, 0.33, 85)[county] - 0.7 * floor, 0.75)


# The schools are those of Rubin (1981).
SCHOOLS = [15.0, 10, 16, 11, 9, 11, 10, 18], [28.0, 8, -3, 7, -1, 1, 18, 12]
PROBLEMS = {"eight schools": (schools, SCHOOLS), "radon": (radon, radon_data())}


def theirs(model, data, key):
    sampler = MCMC(
        NUTS(model),
        num_warmup=1000,
        num_samples=1000,
        num_chains=4,
        chain_method="sequential",
        progress_bar=False,
    )
    sampler.run(key, *data)
    return sampler.get_samples(group_by_chain=True)


def measure(run, seed):
    start = time.process_time()
    draws = jax.block_until_ready(run(jax.random.key(seed)))
    seconds, rows = time.process_time() - start, summary(draws).values()
    return seconds, min(np.min(row["n_eff"]) for row in rows), max(np.max(row["r_hat"]) for row in rows)


def compare(model, data, seeds):
    ours = from_numpyro(model)
    runs = {
        "Hearsay": lambda key: run_nuts(key, ours, data).draws,
        "NumPyro": jax.jit(functools.partial(theirs, model, data)),
    }
    first = {name: measure(run, seeds)[0] for name, run in runs.items()}
    trials = np.array([[measure(run, seed) for run in runs.values()] for seed in range(seeds)])
    seconds, ess = np.median(trials[..., :2], 0).T
    rates = np.median(trials[..., 1] / trials[..., 0], 0)
    columns = first.values(), seconds, ess, trials[..., 2].max(0), rates, rates / rates[-1]
    return [[name, *(f"{x:.4g}" for x in row)] for name, *row in zip(runs, *columns, strict=True)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    warnings.simplefilter("ignore", SamplerWarning)  # both samplers diverge now and then on the schools
    table = [
        ["model", "sampler", "first CPU s", "warm CPU s", "ESS", "worst R-hat", "ESS per CPU s", "ratio"]
    ]
    for name, (model, data) in PROBLEMS.items():
        table += [[name, *row] for row in compare(model, tuple(map(jnp.asarray, data)), seeds)]
    print(text_table(table))
