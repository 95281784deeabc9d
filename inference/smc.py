"""Importance sampling, and sequential Monte Carlo on whole traces, one step at a time."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import both, keep, negate, wrap_text
from ppl.choices import ChoiceError, Choices, protect, read_choices
from ppl.generative import Args, GenerativeFunction
from ppl.inference.execution import Mode, branch, check_count, compiled, each, gather
from ppl.inference.kernels import Kernel, as_rate, draw_proposal
from ppl.inference.population import Health, Population, Shared, build, reweigh
from ppl.inference.resampling import Resampler, effective_size, systematic
from ppl.keys import Key, derive, derive_many
from ppl.trace import Trace, total
from ppl.weights import Entries


def importance(
    key: Key,
    model: GenerativeFunction,
    args: Args,
    observations: Choices | None,
    num_particles: int,
    *,
    proposal: GenerativeFunction | None = None,
    proposal_args: Args = (),
    mode: Mode = "vmap",
    nan_is_impossible: bool = False,
) -> Population:
    """Weighted samples of the posterior, and the start of SMC.

    `proposal(*proposal_args)` draws some choices at the model's addresses, and the model draws the rest.
    """
    check_count("num_particles", num_particles)
    settings = model, args, read_choices(observations), int(num_particles), proposal, proposal_args, mode
    particles, shared, weights = compiled(draw_particles, mode)(key, *settings)
    log_weights, evidence, health = compiled(reweigh)(
        uniform(num_particles), weights, Health.start(), nan_is_impossible
    )
    return Population.start(particles, shared, log_weights, evidence, health, mode).check()


def draw_particles(
    key: Key,
    model: GenerativeFunction,
    args: Args,
    given: Entries,
    count: int,
    proposal: GenerativeFunction | None,
    proposal_args: Args,
    mode: Mode,
) -> tuple[Any, Shared, jax.Array]:
    def make(key: Key) -> tuple[Trace, Any]:
        choices, log_q = propose(key, proposal, proposal_args, given)
        trace, weight = model.generate(key, args, choices)
        return trace, weight - log_q

    return build(mode, make, (derive_many(key, "importance", count),), Shared.of(args), given)


def propose(key: Key, proposal: GenerativeFunction | None, args: Args, given: Entries) -> tuple[Entries, Any]:
    """The observations together with a proposal's choices, and the log density of proposing them."""
    if proposal is None:
        return given, 0.0
    proposed = draw_proposal(key, proposal, args)
    if clash := proposed.choices.keys() & given.keys():
        raise ChoiceError(f"the proposal draws {min(clash)!r}, which is observed")
    return given | read_choices(proposed.choices), proposed.score


def uniform(count: int) -> jax.Array:
    return jnp.full(count, -np.log(count), float)


def smc_step(
    key: Key,
    model: GenerativeFunction,
    population: Population,
    args: Args | None = None,
    observations: Choices | None = None,
    *,
    kernel: Kernel | None = None,
    proposal: GenerativeFunction | None = None,
    proposal_args: Args = (),
    ess_threshold: float = 0.5,
    resampler: Resampler = systematic,
    nan_is_impossible: bool = False,
) -> Population:
    """Move a population to new arguments, new observations or both: `reweight`, `resample`, `rejuvenate`."""
    population = reweight(
        derive(key, "reweight"),
        model,
        population,
        args,
        observations,
        proposal=proposal,
        proposal_args=proposal_args,
        nan_is_impossible=nan_is_impossible,
    )
    population = resample(derive(key, "resample"), population, ess_threshold, resampler)
    return population if kernel is None else rejuvenate(derive(key, "rejuvenate"), population, kernel)


def reweight(
    key: Key,
    model: GenerativeFunction,
    population: Population,
    args: Args | None = None,
    observations: Choices | None = None,
    *,
    proposal: GenerativeFunction | None = None,
    proposal_args: Args = (),
    nan_is_impossible: bool = False,
) -> Population:
    """Update every particle, and weigh it by the update.

    Earlier observations stay unless they are given again. New choices come from
    `proposal(trace, *proposal_args)`, or else from the model.
    """
    settings = read_choices(observations), proposal, proposal_args, nan_is_impossible
    return compiled(_reweight, population.mode)(key, model, population, args, *settings).check()


def _reweight(
    key: Key,
    model: GenerativeFunction,
    population: Population,
    args: Args | None,
    given: Entries,
    proposal: GenerativeFunction | None,
    proposal_args: Args,
    nan_is_impossible: bool,
) -> Population:
    before = population.shared

    def move(key: Key, particle: Trace) -> tuple[Trace, Any]:
        old = before.restore(particle)
        choices, log_q = propose(key, proposal, (old, *proposal_args), given)
        protect(before.fully_observed(), {a: entry for a, entry in choices.items() if a not in given})
        new, weight, discard = model.update(key, old, choices, args)
        # A dropped latent choice is integrated out, so its density must not count against the particle.
        terms = [weight - log_q]
        for address, entry in read_choices(discard).items():
            latent = both(entry.where, negate(before.observed.get(address, False)))
            terms.append(keep(latent, old.logp(address)))
        return new, total(terms, [weight])

    batches = derive_many(key, "reweight", len(population)), population.particles
    after = before if args is None else before._replace(args=wrap_text(tuple(args)))
    particles, shared, weights = build(population.mode, move, batches, after, given)
    return reweighted(population.replace(particles=particles, shared=shared), weights, nan_is_impossible)


def reweighted(population: Population, increments: Any, nan_is_impossible: bool) -> Population:
    log_weights, gain, health = reweigh(
        population.log_weights, increments, population.health, nan_is_impossible
    )
    return population.replace(
        log_weights=log_weights, log_evidence=population.log_evidence + gain, health=health
    )


def resample(
    key: Key, population: Population, ess_threshold: float = 1.0, resampler: Resampler = systematic
) -> Population:
    """Resample if the ESS is below `ess_threshold` times the number of particles: 1 is always, 0 never."""
    return compiled(_resample, population.mode)(key, population, ess_threshold, resampler)


def _resample(key: Key, population: Population, ess_threshold: Any, resampler: Resampler) -> Population:
    ancestors, log_weights = pick_ancestors(key, population.log_weights, ess_threshold, resampler)
    particles = gather(population.mode, population.particles, ancestors)
    return population.replace(particles=particles, log_weights=log_weights)


def pick_ancestors(key: Key, log_weights: Any, ess_threshold: Any, resampler: Resampler) -> tuple[Any, Any]:
    """Ancestors and their normalised log weights. A population without valid weights is left alone."""
    count, weights = len(log_weights), jnp.exp(log_weights)
    ess = effective_size(weights)
    return branch(
        (ess > 0) & ((ess < ess_threshold * count) | (ess_threshold >= 1)),
        lambda: (resampler(key, weights).astype(jnp.int32), uniform(count)),
        lambda: (jnp.arange(count, dtype=jnp.int32), log_weights),
    )


def rejuvenate(key: Key, population: Population, kernel: Kernel) -> Population:
    """Apply a kernel to every particle. The weights stay as they are."""
    return compiled(_rejuvenate, population.mode)(key, population, kernel)


def _rejuvenate(key: Key, population: Population, kernel: Kernel) -> Population:
    def move(key: Key, particle: Trace) -> tuple[Trace, Any]:
        trace, accepted = kernel(key, population.shared.for_kernel(particle))
        return population.shared.strip(trace), as_rate(accepted)

    keys = derive_many(key, "rejuvenate", len(population))
    particles, rates = each(population.mode, move, keys, population.particles)
    return population.replace(particles=particles, acceptance=rates.mean())
