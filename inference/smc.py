"""Importance sampling, and sequential Monte Carlo on whole traces, one step at a time."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import both, keep, negate, wrap_text
from ppl.choices import ChoiceError, Choices, Entries, read_choices
from ppl.data import takes_data
from ppl.density import has_fixed_support
from ppl.generative import Args, GenerativeFunction, run_model
from ppl.inference.derivatives import derivative_only, not_differentiable, not_reparameterised, score_term
from ppl.inference.execution import Mode, branch, check_count, compiled, each, gather
from ppl.inference.failures import Failures
from ppl.inference.kernels import Kernel, as_rate, draw_proposal
from ppl.inference.population import Health, Population, Shared, add_log_weights, build
from ppl.inference.resampling import Resampler, effective_size, systematic
from ppl.interpreter import Run
from ppl.keys import Key, derive, derive_many
from ppl.observations import overwritten, switched_off
from ppl.trace import Trace, total
from ppl.weights import discarded, generate_weight, impossible_if, update_weight


@takes_data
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
    log_weights, evidence, health = compiled(add_log_weights)(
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
        trace, weight, score = weighed_trace(key, model, args, given, proposal, proposal_args)
        return trace, weight + score

    return build(mode, make, (derive_many(key, "importance", count),), Shared.of(args), given)


def weighed_trace(
    key: Key,
    model: GenerativeFunction,
    args: Args,
    given: Entries,
    proposal: GenerativeFunction | None,
    proposal_args: Args,
    detach: Callable[[Any], bool] = has_fixed_support,
    old: Trace | None = None,
) -> tuple[Trace, Any, Any]:
    """A particle, new or updated from `old`; its log weight; and the score-function term for its gradient.

    The model's own draws are differentiated through their density, which is right even if the model jumps at
    some value of them. Only those whose support moves with the parameters are reparameterised.
    """
    choices = dict(given)
    log_q: Any = 0.0
    score: Any = 0.0
    if proposal is not None:
        run = Run(derive(key, "propose"), detach=not_reparameterised)
        proposed = draw_proposal(proposal, run, proposal_args)
        if clash := proposed.choices.keys() & given.keys():
            raise ChoiceError(f"the proposal draws {min(clash)!r}, which is observed")
        choices = given | read_choices(proposed.choices)
        log_q, score = proposed.score, score_term(run, proposed)
        if old is not None:
            log_q -= impossible_if(overwritten(old, read_choices(proposed.choices)))
    run = Run(key, choices, {} if old is None else old.sites, detach=detach)
    if old is None:
        trace = run_model(model, run, args)
        return trace, generate_weight(trace, choices) - log_q, score + score_term(run, trace)
    trace = run_model(model, run, args, old)
    # A dropped latent choice is integrated out, so its density must not count against the particle.
    terms = [update_weight(old, trace, choices) - log_q]
    for address, entry in read_choices(discarded(old, trace, choices)).items():
        terms.append(keep(both(entry.where, negate(old.is_data(address))), old.logp(address)))
    return trace, total(terms, terms[:1]), score + score_term(run, trace, old)


@functools.partial(jax.jit, static_argnums=0, inline=True)
def uniform(count: int) -> jax.Array:
    return jnp.full(count, -np.log(count), float)


@takes_data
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


@takes_data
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
    return compiled(_reweight, population.mode)(key, model, population, args, *settings).check(
        population.health
    )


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
    after = before if args is None else before._replace(args=wrap_text(tuple(args)))

    def move(key: Key, particle: Trace) -> tuple[Trace, Any]:
        old = before.restore(particle)
        new, weight, score = weighed_trace(
            key, model, after.args, given, proposal, (old, *proposal_args), old=old
        )
        return new, (weight + score, sum(map(jnp.sum, switched_off(new, old).values())))

    batches = derive_many(key, "reweight", len(population)), population.particles
    particles, shared, (weights, lost) = build(population.mode, move, batches, after, given)
    # The new arguments may retire data for every particle. One that loses more than that is impossible.
    weights = keep(
        lost <= jnp.where(population.log_weights > -np.inf, lost, lost.max()).min(), weights, -np.inf
    )
    return population.replace(particles=particles, shared=shared).weighed_by(weights, nan_is_impossible)


@takes_data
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
    count, weights = len(log_weights), jnp.exp(jax.lax.stop_gradient(log_weights))
    ess = effective_size(weights)
    ancestors, after = branch(
        (ess > 0) & ((ess < ess_threshold * count) | (ess_threshold >= 1)),
        lambda: (resampler(key, weights).astype(jnp.int32), uniform(count)),
        lambda: (jnp.arange(count, dtype=jnp.int32), jax.lax.stop_gradient(log_weights)),
    )
    # Each copy keeps the derivative of its ancestor's weight (Scibior and Wood, 2021).
    return ancestors, after + derivative_only(log_weights[ancestors])


@takes_data
def rejuvenate(key: Key, population: Population, kernel: Kernel) -> Population:
    """Apply a kernel to every particle. The weights stay as they are."""
    moved = compiled(_rejuvenate, population.mode)(key, population, kernel)
    moved.health.report_moves(population.health)
    return moved


def _rejuvenate(key: Key, population: Population, kernel: Kernel) -> Population:
    def move(key: Key, particle: Trace) -> tuple[Trace, Any]:
        trace, accepted = kernel(key, population.shared.for_kernel(particle))
        return population.shared.strip(trace), (as_rate(accepted), trace.failures or Failures())

    log_weights, keys = (
        not_differentiable(population.log_weights),
        derive_many(key, "rejuvenate", len(population)),
    )
    particles, (rates, failures) = each(population.mode, move, keys, population.particles)
    health = population.health._replace(
        failures=population.health.failures.plus(failures, log_weights > -np.inf)
    )
    return population.replace(
        particles=particles, log_weights=log_weights, acceptance=rates.mean(), health=health
    )
