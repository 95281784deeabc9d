import blackjax
import jax
import jax.numpy as jnp
from blackjax.mcmc import random_walk
from blackjax.smc import base, resampling
from jax.scipy.stats import norm

from peers.common import EMISSION, SERIES, SYMBOLS, TRANSITION, sized, sweep_marginals
from ppl.inference.benchmark import problems as p
from ppl.inference.benchmark.plain_jax import two_modes


@sized
def bootstrap_filter(key, count, _):
    def propagate(keys, x, _):
        return p.DECAY * x + jax.vmap(jax.random.normal)(keys), None

    def step(state, row):
        state, info = base.step(
            row[0], state, propagate, lambda x: norm.logpdf(row[1], x, p.NOISE), resampling.systematic
        )
        return state, info.log_likelihood_increment

    return jax.lax.scan(step, base.init(jnp.zeros(count), {}), (jax.random.split(key, len(SERIES)), SERIES))[
        1
    ].sum()


@sized
def tempering(key, count, num_powers):
    def walk(key, state, log_density):
        return random_walk.build_additive_step()(key, state, log_density, random_walk.normal(p.WALK_SCALE))

    def prior(x):
        return norm.logpdf(x, 0, p.PRIOR_SCALE).sum()

    smc = blackjax.tempered_smc(
        prior, two_modes, walk, random_walk.init, {}, resampling.systematic, p.WALKS_PER_POWER
    )

    def step(state, row):
        state, info = smc.step(row[0], state, row[1])
        return state, info.log_likelihood_increment

    start_key, key = jax.random.split(key)
    start = smc.init(p.PRIOR_SCALE * jax.random.normal(start_key, (count, 2)))
    return jax.lax.scan(step, start, (jax.random.split(key, num_powers), p.powers(num_powers)))[1].sum()


@sized
def single_site(key, _, num_sweeps):
    def log_density(z):
        return (jnp.log(TRANSITION)[jnp.append(0, z[:-1]), z] + jnp.log(EMISSION)[z, SYMBOLS]).sum()

    def move(state, key, site, value):
        return random_walk.build_rmh()(key, state, log_density, lambda _, z: z.at[site].set(value))[0]

    return sweep_marginals(
        key, move, random_walk.init(SYMBOLS, log_density), lambda state: state.position, num_sweeps
    )


TASKS = {"filter": bootstrap_filter, "tempering": tempering, "single-site": single_site}
