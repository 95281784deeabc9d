"""SMC from the prior to the posterior, raising the power of the observations and factors from 0 to 1."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import keep, lead
from ppl.choices import ChoiceError, Choices, Entries, read_choices
from ppl.data import takes_data
from ppl.errors import InputError
from ppl.generative import Args, GenerativeFunction
from ppl.inference.derivatives import derivative_only
from ppl.inference.execution import Mode, check_count, compiled, scan, while_loop
from ppl.inference.kernels import Kernel
from ppl.inference.population import Health, Population
from ppl.inference.resampling import Resampler, effective_size, normalise, systematic
from ppl.inference.smc import draw_particles, rejuvenate, resample, uniform
from ppl.jax_internals import traced
from ppl.keys import Key, derive
from ppl.trace import Trace, total
from ppl.weights import generate_weight

Powers = dict[str, Any]


@takes_data
def tempered_smc(
    key: Key,
    model: GenerativeFunction,
    args: Args,
    observations: Choices | None,
    num_particles: int,
    kernel: Kernel,
    *,
    powers: Sequence[float] | jax.Array | np.ndarray | None = None,
    ess_target: float = 0.5,
    max_steps: int = 1000,
    resampler: Resampler = systematic,
    mode: Mode = "vmap",
    nan_is_impossible: bool = False,
) -> Population:
    """At each power of the likelihood: reweight, resample, and rejuvenate with `kernel`.

    `powers` must rise to 1. Without it, each step goes as far as leaves an ESS of `ess_target` times the
    number of particles, and it is an error (under your own `jit`, a NaN evidence) to need over `max_steps`.
    """
    check_count("num_particles", num_particles)
    if powers is not None and not traced(powers):
        powers = np.asarray(powers, float)
        if (
            powers.ndim != 1
            or not len(powers)
            or powers[-1] != 1
            or not (np.diff(powers, prepend=0) >= 0).all()
        ):
            raise InputError("powers must be a list of numbers that rises from 0 or more, and ends at 1")
    if not traced(ess_target) and not 0 < ess_target < 1:
        raise InputError(f"ess_target must be between 0 and 1, not {ess_target}")
    start = key, model, args, read_choices(observations), int(num_particles), mode
    moves = kernel, resampler, nan_is_impossible
    population, power = compiled(_temper, mode)(start, moves, powers, ess_target, max_steps)
    if not traced(power) and population.check().health.dead_step < 0 and power < 1:
        raise InputError(f"tempering reached a power of only {power:.3g} in max_steps={max_steps} steps")
    return population


def _temper(start: Args, moves: Args, powers: Any, ess_target: Any, max_steps: int) -> tuple[Population, Any]:
    key, population, tempered = start[0], *_from_prior(*start)

    args, population = population.shared.args, _given(population, ())

    def advance(population: Population, power: Any) -> Population:
        return _given(
            _advance(key, _given(population, args), _raised(tempered, lambda *_: power), *moves), ()
        )

    def adapt(state: tuple[Population, Any]) -> tuple[Population, Any]:
        population, power = state
        log_likelihoods = _gains(population, _raised(tempered, lambda *_: 0), _raised(tempered, lambda *_: 1))
        step = compiled(next_step)(log_likelihoods, 1 - power, ess_target)
        power = jnp.where(step == 1 - power, 1.0, power + step)
        return advance(population, power), power

    def unfinished(state: tuple[Population, Any]) -> Any:
        return (state[1] < 1) & (state[0].health.step < max_steps) & jnp.isfinite(state[0].log_evidence)

    if powers is not None:
        schedule = jnp.asarray(powers, float)
        population, _ = scan(
            population.mode, lambda p, i: (advance(p, schedule[i]), None), population, len(powers)
        )
        return _untempered(population, args), schedule[-1]
    population, power = while_loop(unfinished, adapt, (population, jnp.zeros(())))
    evidence = jnp.where((power < 1) & jnp.isfinite(population.log_evidence), np.nan, population.log_evidence)
    return _untempered(population.replace(log_evidence=evidence), args), power


def next_step(log_likelihoods: jax.Array, limit: Any, ess_target: Any) -> jax.Array:
    """The step up to `limit` at which weights exp(step * log likelihood) have the target ESS.

    Impossible particles are lost at any step, so the target is a share of the others.
    """
    possible = jnp.isfinite(log_likelihoods)

    def safe(step: Any) -> Any:
        weights, _ = normalise(jnp.where(possible, step * log_likelihoods, -jnp.inf))
        return effective_size(weights) >= ess_target * possible.sum()

    def halve(_: Any, bounds: tuple[Any, Any]) -> tuple[Any, Any]:
        middle = (bounds[0] + bounds[1]) / 2
        rises = safe(jnp.exp(middle))
        return jnp.where(rises, middle, bounds[0]), jnp.where(rises, bounds[1], middle)

    # The search is over the step's logarithm, as first steps can be tiny.
    low, _ = jax.lax.fori_loop(0, 22, halve, (jnp.log(limit) - 60, jnp.log(limit)))
    return jnp.where(safe(limit), limit, jnp.exp(low))


@takes_data
def data_tempered_smc(
    key: Key,
    model: GenerativeFunction,
    args: Args,
    observations: Choices | None,
    num_particles: int,
    kernel: Kernel,
    *,
    batch_size: int = 1,
    ess_threshold: float = 0.5,
    resampler: Resampler = systematic,
    mode: Mode = "vmap",
    nan_is_impossible: bool = False,
) -> Population:
    """Take in the observations and factors `batch_size` at a time, along their leading axes.

    Those without an axis count from the first step. Each step reweights, resamples if the ESS is low, and
    rejuvenates with `kernel`.
    """
    check_count("num_particles", num_particles)
    check_count("batch_size", batch_size)
    start = key, model, args, read_choices(observations), int(num_particles), mode
    moves = kernel, resampler, nan_is_impossible, ess_threshold
    return compiled(_temper_data, mode)(start, moves, int(batch_size)).check()


def _temper_data(start: Args, moves: Args, batch_size: int) -> Population:
    key, population, tempered = start[0], *_from_prior(*start)

    args, population = population.shared.args, _given(population, ())

    def first(count: Any) -> Powers:
        return _raised(tempered, lambda size: count > 0 if size is None else jnp.arange(size) < count)

    def advance(population: Population, index: Any) -> tuple[Population, None]:
        return _given(
            _advance(key, _given(population, args), first((index + 1) * batch_size), *moves), ()
        ), None

    length = max((size or 1 for size, _ in tempered.values()), default=1)
    return _untempered(
        scan(population.mode, advance, _with(population, first(0)), -(-length // batch_size))[0], args
    )


# For each site to temper: the length of its leading axis, if any, and where it is observed.
Tempered = dict[str, tuple[int | None, Any]]


def _from_prior(
    key: Key, model: GenerativeFunction, args: Args, given: Entries, count: int, mode: Mode
) -> tuple[Population, Tempered]:
    particles, shared, prior_weights = draw_particles(
        derive(key, "prior"), model, args, given, count, None, (), mode
    )
    population = Population.start(particles, shared, uniform(count), jnp.zeros(()), Health.start(), mode)
    tempered: Tempered = {}
    for trace in map(population.trace, range(count if mode == "eager" else 1)):
        for address, site in trace.sites.items():
            if site.value is None or address in given:
                observed = (
                    site.value is None
                    or shared.observed[address].mask is None
                    or shared.observed[address].mask
                )
                size = len(site.logp) if site.logp.ndim else None
                if tempered.setdefault(address, (size, observed))[0] != size:
                    raise ChoiceError(f"to be tempered, {address!r} must have one shape in all traces")
    population = _with(population, _raised(tempered, lambda _: 0))
    # This is 0, unless a particle has switched off a choice that is observed.
    weights = population.map(lambda trace: generate_weight(trace, given))
    return population.weighed_by(weights + derivative_only(prior_weights), False), tempered


def _raised(tempered: Tempered, power: Callable[[int | None], Any]) -> Powers:
    """The powers for all sites, from a function of a site's length. Latent elements keep a power of 1."""
    powers = {address: jnp.asarray(power(size), float) for address, (size, _) in tempered.items()}
    return {
        a: keep(observed, lead(powers[a], np.ndim(observed)), 1.0) for a, (_, observed) in tempered.items()
    }


def _with(population: Population, powers: Powers) -> Population:
    return population.replace(shared=population.shared._replace(powers=powers))


def _given(population: Population, args: Args) -> Population:
    """The arguments stay out of a loop's state, where a constant among them would be traced."""
    return population.replace(shared=population.shared._replace(args=args))


def _untempered(population: Population, args: Args) -> Population:
    return _given(_with(population, {}), args)


def _gains(population: Population, before: Powers, after: Powers) -> jax.Array:
    """How each particle's score changes with the powers."""
    rise = {address: after[address] - before[address] for address in after}

    def gain(trace: Trace) -> jax.Array:
        terms = [trace.replace(powers=rise).logp(address) for address in rise if address in trace.sites]
        return total(terms, terms)

    return population.map(gain)


def _advance(
    key: Key,
    population: Population,
    powers: Powers,
    kernel: Kernel,
    resampler: Resampler,
    nan_is_impossible: bool,
    ess_threshold: Any = 1.0,
) -> Population:
    key, gains = (
        derive(key, "temper", population.health.step),
        _gains(population, population.shared.powers, powers),
    )
    population = _with(population, powers).weighed_by(gains, nan_is_impossible)
    population = resample(derive(key, "resample"), population, ess_threshold, resampler)
    return rejuvenate(derive(key, "rejuvenate"), population, kernel)
