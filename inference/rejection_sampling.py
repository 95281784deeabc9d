"""Exact posterior samples by rejection."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.choices import Choices, read_choices
from ppl.data import takes_data
from ppl.errors import InputError
from ppl.generative import Args, GenerativeFunction
from ppl.inference.execution import Mode, check_count, compiled, gather
from ppl.inference.population import Health, Population
from ppl.inference.smc import draw_particles, uniform
from ppl.jax_internals import traced
from ppl.keys import Key, derive


@takes_data
def rejection(
    key: Key,
    model: GenerativeFunction,
    args: Args,
    observations: Choices | None,
    num_samples: int,
    *,
    log_bound: float = 0.0,
    proposal: GenerativeFunction | None = None,
    proposal_args: Args = (),
    batch_size: int | None = None,
    max_tries: int = 1_000_000,
    mode: Mode = "vmap",
) -> Population:
    """Independent posterior samples. A try with log weight w is kept with probability exp(w - log_bound).

    The default bound suits conditions and discrete observations. It is an error for a weight to exceed the
    bound, or for `max_tries` not to be enough. Tries are made `batch_size` at a time (default `num_samples`).
    """
    batch_size = num_samples if batch_size is None else batch_size
    for name, count in (("num_samples", num_samples), ("batch_size", batch_size), ("max_tries", max_tries)):
        check_count(name, count)
    settings = model, args, read_choices(observations), int(batch_size), proposal, proposal_args, mode
    batches: list[Any] = []
    found, tries, mass = 0, 0, 0.0
    while found < num_samples:
        if tries >= max_tries:
            raise InputError(
                f"only {found} of {tries:,} tries were accepted; raise max_tries, or use SMC or MCMC"
            )
        particles, shared, scores = compiled(draw_particles, mode)(
            derive(key, "try", len(batches)), *settings
        )
        if traced(scores):
            raise InputError("rejection can be neither compiled nor differentiated; use importance")
        weights = np.asarray(scores, float)
        if not weights.max() <= log_bound + 1e-5:
            raise InputError(
                f"a try has log weight {weights.max():.4g}, which log_bound={log_bound} does not bound"
            )
        chances = np.exp(weights - log_bound)
        kept = np.flatnonzero(jax.random.uniform(derive(key, "keep", len(batches)), chances.shape) < chances)
        batches.append(gather(mode, particles, kept[: num_samples - found]))
        found, tries, mass = found + len(kept), tries + batch_size, mass + chances.sum()
    if mode == "eager":
        particles = [particle for batch in batches for particle in batch]
    else:
        particles = jax.tree.map(lambda *parts: jnp.asarray(np.concatenate(parts)), *batches)
    evidence = jnp.asarray(np.log(mass / tries) + log_bound, float)
    return Population.start(particles, shared, uniform(num_samples), evidence, Health.start(), mode)
