"""The data, and the outer loop of the single-site task, which no peer supplies."""

import functools

import jax
import jax.numpy as jnp

from ppl.inference.benchmark import problems as p

sized = functools.partial(jax.jit, static_argnums=(1, 2))
SERIES = jnp.asarray(p.linear_gaussian_series(100))
SYMBOLS = jnp.asarray(p.hidden_markov_series(200))
TRANSITION, EMISSION = jnp.asarray(p.TRANSITION), jnp.asarray(p.EMISSION)


def sweep_marginals(key, move, state, read, num_sweeps):
    """`move(state, key, site, value)` is one MH move, and `read(state)` the hidden states."""
    keys, shape = jax.random.split(key, 3), (num_sweeps, len(SYMBOLS))
    sites, values = (
        jax.random.randint(keys[0], shape, 0, shape[1]),
        jax.random.randint(keys[1], shape, 0, p.STATES),
    )

    def sweep(state, rows):
        state, _ = jax.lax.scan(lambda state, row: (move(state, *row), None), state, rows)
        return state, read(state)

    _, draws = jax.lax.scan(sweep, state, (jax.random.split(keys[2], shape), sites, values))
    return jax.nn.one_hot(draws, p.STATES).mean(0)


def metropolis(key, log_ratio, new, old):
    accepted = jnp.log(jax.random.uniform(key)) < log_ratio
    return jax.tree.map(lambda a, b: jnp.where(accepted, a, b), new, old)
