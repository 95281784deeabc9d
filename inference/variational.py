"""Variational inference, with a generative function as the guide."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ppl.arrays import is_array, stack
from ppl.choices import Choices, Entries, read_choices
from ppl.data import takes_data
from ppl.errors import InputError
from ppl.generative import Args, GenerativeFunction
from ppl.inference.derivatives import not_reparameterised
from ppl.inference.execution import Mode, check_count, compiled, each, scan
from ppl.inference.failures import address_of, blamed
from ppl.inference.smc import weighed_trace
from ppl.jax_internals import traced
from ppl.keys import Key, derive, derive_many


class GuideFit(NamedTuple):
    parameters: Any
    elbo: jax.Array  # an estimate at each step


@takes_data
def fit_guide(
    key: Key,
    model: GenerativeFunction,
    args: Args,
    observations: Choices | None,
    guide: GenerativeFunction,
    parameters: Any,
    num_steps: int = 2000,
    *,
    optimizer: optax.GradientTransformation | None = None,
    num_particles: int = 16,
    mode: Mode = "vmap",
) -> GuideFit:
    """Raise the evidence lower bound of `guide(parameters, *args)`, which draws at the model's addresses.

    Draws are reparameterised where their distribution allows. The others, such as discrete ones, get a
    score-function term, with the other particles' mean as its baseline. The default optimizer is Adam, with a
    rate that falls from 0.05.
    """
    check_count("num_steps", num_steps)
    check_count("num_particles", num_particles, 2)
    parameters = jax.tree.map(lambda leaf: jnp.asarray(leaf, float) if is_array(leaf) else leaf, parameters)
    target = model, tuple(args), read_choices(observations), guide
    settings = int(num_steps), optimizer, int(num_particles), mode
    parameters, elbo, culprits = compiled(_fit, mode)(key, *target, parameters, *settings)
    if not traced(elbo) and not (finite := np.isfinite(elbo)).all():
        step = int(np.argmin(finite))
        where = f" at {address!r}" if (address := address_of(culprits[step])) else ""
        raise InputError(
            f"the bound or its gradient is not finite at step {step}{where}. The guide must keep to the model's "
            "support, and constrain its own parameters, as with jnp.exp for a scale"
        )
    return GuideFit(parameters, elbo)


def _fit(
    key: Key,
    model: GenerativeFunction,
    args: Args,
    given: Entries,
    guide: GenerativeFunction,
    parameters: Any,
    num_steps: int,
    optimizer: Any,
    count: int,
    mode: Mode,
) -> tuple[Any, ...]:
    optimizer = optimizer or optax.adam(optax.cosine_decay_schedule(0.05, num_steps, 0.002))

    def loss(parameters: Any, key: Key) -> tuple[Any, Any]:
        def particle(key: Key) -> tuple[None, Any]:
            trace, weight, score = weighed_trace(
                key, model, args, given, guide, (parameters, *args), not_reparameterised
            )
            suspects = {address: ~jnp.isfinite(site.logp).all() for address, site in trace.sites.items()}
            return None, (weight, score + jnp.zeros(()), blamed(suspects))

        weights, scores, culprits = each(mode, particle, derive_many(key, "particle", count))[1]
        advantage = jax.lax.stop_gradient(weights - weights.mean()) * count / (count - 1)
        return -(weights + advantage * scores).mean(), (weights.mean(), culprits.max())

    def step(state: tuple[Any, Any], index: Any) -> tuple[Any, Any]:
        gradient, (elbo, culprit) = jax.grad(loss, has_aux=True)(state[0], derive(key, "step", index))
        updates, progress = optimizer.update(gradient, state[1], state[0])
        broken = 0 * sum(leaf.sum() for leaf in jax.tree.leaves(gradient))
        return (optax.apply_updates(state[0], updates), progress), (elbo + broken, culprit)

    (parameters, _), history = scan(mode, step, (parameters, optimizer.init(parameters)), num_steps)
    return parameters, *(stack(history) if mode == "eager" else history)
