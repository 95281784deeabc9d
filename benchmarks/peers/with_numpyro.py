"""NumPyro has no SMC. It scores the whole model for each single-site move."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.infer.util import log_density

from peers.common import EMISSION, SYMBOLS, TRANSITION, metropolis, sized, sweep_marginals


def hidden_markov(z):
    numpyro.sample("z", dist.Categorical(TRANSITION[jnp.append(0, z[:-1])]), obs=z)
    numpyro.sample("y", dist.Categorical(EMISSION[z]), obs=SYMBOLS)


@sized
def single_site(key, _, num_sweeps):
    def scored(z):
        return z, log_density(hidden_markov, (z,), {}, {})[0]

    def move(state, key, site, value):
        new = scored(state[0].at[site].set(value))
        return metropolis(key, new[1] - state[1], new, state)

    return sweep_marginals(key, move, scored(SYMBOLS), lambda state: state[0], num_sweeps)


TASKS = {"single-site": single_site}
