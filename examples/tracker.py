"""Tracking a moving target online, from a sensor that sometimes reports clutter."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from ppl import Scan, gen, sample
from ppl.inference import filter_start, filter_step


@gen
def frame(state, _):
    position, velocity = state
    velocity = sample("velocity", dist.Normal(velocity, 0.1))
    position = position + velocity
    clutter = sample("clutter", dist.Bernoulli(0.2))
    sample("blip", dist.Normal(position, jnp.where(clutter, 10.0, 0.5)))
    return (position, velocity), position


if __name__ == "__main__":
    world_key, filter_key = jax.random.split(jax.random.key(0))
    at_rest = jnp.zeros(2), jnp.zeros(2)
    world = Scan(frame, length=60).simulate(world_key, (at_rest,))
    state, estimates = filter_start(at_rest, 2000), []
    for blip in world["blip"]:
        state = filter_step(filter_key, frame, state, (None,), {"blip": blip})
        estimates.append(state.mean)
    for name, guesses in (("sensor", world["blip"]), ("filter", np.array(estimates))):
        print(f"{name} error: {np.linalg.norm(guesses - world.retval[1], axis=1).mean():.2f}")
