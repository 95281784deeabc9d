"""How many clusters are there? Reversible jump on a mixture with up to six components."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from ppl import Mask, Partial, Vmap, call, gen, sample
from ppl.inference import cycle, importance, involutive_mh, kernel, random_walk_mh, run_chains

SLOTS = np.arange(6)


@gen
def component():
    return sample("mean", dist.Normal(0.0, 5.0))


@gen
def mixture(num_points):
    count = sample("count", dist.DiscreteUniform(1, len(SLOTS)))
    means = call("components", Vmap(Mask(component)), count > SLOTS)
    shares = dist.Categorical(logits=jnp.where(count > SLOTS, 0.0, -jnp.inf))
    sample("points", dist.MixtureSameFamily(shares, dist.Normal(means, 0.5)).expand((num_points,)))


@gen
def birth_or_death(trace):
    birth = sample("birth", dist.Bernoulli(0.5))
    sample("slot", dist.DiscreteUniform(0, trace["count"] - 1 + birth))
    call("new", Mask(component), birth)


def insert_or_remove(trace, move):
    """A birth opens a gap at the slot for the new mean. A death there closes it again."""
    birth, slot, means = move["birth"] == 1, move["slot"], trace["components/mean"]
    inserted = jnp.where(slot == SLOTS, move["new/mean"], means[SLOTS - (slot < SLOTS)])
    removed = means[jnp.minimum(SLOTS + (slot <= SLOTS), SLOTS[-1])]
    count = trace["count"] + jnp.where(birth, 1, -1)
    changes = {"count": count, "components/mean": Partial(jnp.where(birth, inserted, removed), count > SLOTS)}
    return changes, {"birth": ~birth, "slot": slot, "new/mean": Partial(means[slot], ~birth)}


jump = kernel(involutive_mh, mixture, birth_or_death, insert_or_remove, jacobian=False)
moves = cycle(jump, kernel(random_walk_mh, mixture, "components", 0.1))

if __name__ == "__main__":
    points = np.random.default_rng(0).normal(np.repeat([-4.0, 0.0, 3.0], 20), 0.5)
    start_key, run_key = jax.random.split(jax.random.key(0))
    starts = importance(start_key, mixture, (len(points),), {"points": points}, 8)
    # The components can swap places, so only their number is compared between chains.
    chains = run_chains(run_key, moves, starts, 3000, burn_in=1000, record=lambda t: {"count": t["count"]})
    for count in SLOTS + 1:
        print(f"{count} components: {np.mean(chains['count'] == count):.2f}")
