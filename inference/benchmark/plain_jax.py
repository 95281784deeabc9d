"""The baselines: each bundled task's algorithm, written for that one task in JAX and nothing else."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import random
from jax.scipy.stats import norm

from ppl.inference.benchmark import problems as p

sized = functools.partial(jax.jit, static_argnums=(2, 3))


def resample(key: jax.Array, log_weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Systematic ancestors, and the log of the mean weight."""
    count, mass = len(log_weights), jax.nn.logsumexp(log_weights)
    points = (random.uniform(key) + jnp.arange(count)) / count
    ancestors = jnp.searchsorted(jnp.cumsum(jnp.exp(log_weights - mass)), points)
    return jnp.minimum(ancestors, count - 1), mass - np.log(count)


@sized
def bootstrap_filter(series: jax.Array, key: jax.Array, count: int, _: int) -> jax.Array:
    def step(x: jax.Array, row: Any) -> tuple[jax.Array, jax.Array]:
        y, (move_key, resample_key) = row
        x = p.DECAY * x + random.normal(move_key, (count,))
        ancestors, gain = resample(resample_key, norm.logpdf(y, x, p.NOISE))
        return x[ancestors], gain

    return jax.lax.scan(step, jnp.zeros(count), (series, random.split(key, (len(series), 2))))[1].sum()


def two_modes(x: jax.Array) -> jax.Array:
    """The log likelihood of the tempering task, which every implementation shares."""
    low, high = (norm.logpdf(x, mode, p.MODE_SCALE).sum(-1) for mode in (-p.MODE, p.MODE))
    return jnp.logaddexp(np.log(p.MODE_WEIGHTS[0]) + low, np.log(p.MODE_WEIGHTS[1]) + high)


@functools.partial(jax.jit, static_argnums=(1, 2))
def tempering(key: jax.Array, count: int, num_powers: int) -> jax.Array:
    def step(x: jax.Array, row: Any) -> tuple[jax.Array, jax.Array]:
        power, rise, (resample_key, walk_key) = row

        def target(x: jax.Array) -> jax.Array:
            return norm.logpdf(x, 0, p.PRIOR_SCALE).sum(-1) + power * two_modes(x)

        def walk(state: Any, keys: jax.Array) -> tuple[Any, None]:
            x, score = state
            new = x + p.WALK_SCALE * random.normal(keys[0], x.shape)
            new_score = target(new)
            accepted = jnp.log(random.uniform(keys[1], (count,))) < new_score - score
            return (jnp.where(accepted[:, None], new, x), jnp.where(accepted, new_score, score)), None

        ancestors, gain = resample(resample_key, rise * two_modes(x))
        x = x[ancestors]
        return jax.lax.scan(walk, (x, target(x)), random.split(walk_key, (p.WALKS_PER_POWER, 2)))[0][0], gain

    start_key, key = random.split(key)
    powers = p.powers(num_powers)
    rows = powers, np.diff(powers, prepend=0), random.split(key, (num_powers, 2))
    return jax.lax.scan(step, p.PRIOR_SCALE * random.normal(start_key, (count, 2)), rows)[1].sum()


def over_chains(chain: Any, key: jax.Array, count: int) -> jax.Array:
    return chain(key) if count == 1 else jax.lax.map(chain, random.split(key, count)).mean(0)


@sized
def single_site(series: jax.Array, key: jax.Array, count: int, num_sweeps: int) -> jax.Array:
    """Only the three terms that a move changes are computed, and all random numbers are drawn beforehand."""
    length, transition, emission = len(series), jnp.log(p.TRANSITION), jnp.log(p.EMISSION)

    def move(z: jax.Array, row: Any) -> tuple[jax.Array, None]:
        t, value, threshold = row

        def score(v: jax.Array) -> jax.Array:
            onward = jnp.where(t + 1 < length, transition[v, z[jnp.minimum(t + 1, length - 1)]], 0)
            return transition[jnp.where(t > 0, z[t - 1], 0), v] + emission[v, series[t]] + onward

        return z.at[t].set(jnp.where(threshold < score(value) - score(z[t]), value, z[t])), None

    def chain(key: jax.Array) -> jax.Array:
        keys, shape = random.split(key, 3), (num_sweeps, length)
        sites, values = random.randint(keys[0], shape, 0, length), random.randint(keys[1], shape, 0, p.STATES)
        rows = sites, values, jnp.log(random.uniform(keys[2], shape))
        draws = jax.lax.scan(lambda z, sweep: (jax.lax.scan(move, z, sweep)[0],) * 2, series, rows)[1]
        return jax.nn.one_hot(draws, p.STATES).mean(0)

    return over_chains(chain, key, count)


@sized
def reversible_jump(data: Any, key: jax.Array, count: int, num_steps: int) -> jax.Array:
    design, ys = data

    def likelihood(terms: jax.Array, beta: jax.Array) -> jax.Array:
        return norm.logpdf(ys, design @ jnp.where(jnp.arange(p.MAX_TERMS) < terms, beta, 0), p.NOISE).sum()

    def score(terms: jax.Array, beta: jax.Array) -> jax.Array:
        prior = jnp.where(jnp.arange(p.MAX_TERMS) < terms, norm.logpdf(beta), 0).sum()
        return jnp.where((terms >= 1) & (terms <= p.MAX_TERMS), prior + likelihood(terms, beta), -jnp.inf)

    def decide(key: jax.Array, old: Any, new: Any, correction: Any) -> Any:
        accepted = jnp.log(random.uniform(key)) < new[2] - old[2] + correction
        return jax.tree.map(lambda a, b: jnp.where(accepted, a, b), new, old)

    def step(state: Any, keys: jax.Array) -> tuple[Any, jax.Array]:
        terms, beta, _ = state
        birth = random.bernoulli(keys[0])
        slot = jnp.clip(terms - 1 + birth, 0, p.MAX_TERMS - 1)
        beta = beta.at[slot].set(jnp.where(birth, p.BIRTH_SCALE * random.normal(keys[1]), beta[slot]))
        terms, sign = terms + 2 * birth - 1, 1 - 2 * birth
        state = decide(
            keys[2],
            state,
            (terms, beta, score(terms, beta)),
            sign * norm.logpdf(beta[slot], 0, p.BIRTH_SCALE),
        )
        beta = state[1] + p.TERM_WALK_SCALE * random.normal(keys[3], (p.MAX_TERMS,))
        state = decide(keys[4], state, (state[0], beta, score(state[0], beta)), 0)
        return state, state[0]

    def start(key: jax.Array) -> tuple[jax.Array, jax.Array]:
        terms_key, beta_key = random.split(key)
        return random.randint(terms_key, (), 1, p.MAX_TERMS + 1), random.normal(beta_key, (p.MAX_TERMS,))

    def chain(key: jax.Array, terms: jax.Array, beta: jax.Array) -> jax.Array:
        return jax.lax.scan(step, (terms, beta, score(terms, beta)), random.split(key, (num_steps, 5)))[1]

    keys = random.split(key, 3)
    terms, beta = jax.vmap(start)(random.split(keys[0], count))
    picks, _ = resample(keys[1], jax.vmap(likelihood)(terms, beta))
    draws = jax.vmap(chain)(random.split(keys[2], count), terms[picks], beta[picks])
    return jax.nn.one_hot(draws[:, num_steps // 2 :] - 1, p.MAX_TERMS).mean((0, 1))
