"""The particle filter, for a model `Scan(step)`. A step costs the same however long the series is."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import keep, stack
from ppl.choices import Choices, Entries, read_choices
from ppl.combinators import Scan, series
from ppl.data import takes_data
from ppl.errors import InputError
from ppl.generative import Args, GenerativeFunction, run_model
from ppl.inference.derivatives import not_differentiable
from ppl.inference.execution import Mode, check_count, compiled, each, gather, scan, unzip
from ppl.inference.kernels import Kernel
from ppl.inference.population import Health, Population, Shared, add_log_weights, build
from ppl.inference.resampling import Resampler, effective_size, systematic
from ppl.inference.smc import pick_ancestors, uniform, weighed_trace
from ppl.interpreter import Run
from ppl.keys import Key, derive, derive_many
from ppl.loops import element_of, fitted, stack_sites, take
from ppl.observations import marked
from ppl.trace import Site, Trace


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class FilterState:
    """The particles after some steps, with figures for the latest."""

    carry: Any  # one for each particle; a list in eager mode
    log_weights: jax.Array  # normalised
    log_evidence: jax.Array
    ess: jax.Array  # before resampling
    mean: Any  # the weighted mean of the step's output, before resampling
    health: Health
    mode: Mode = dataclasses.field(metadata={"static": True})


class FilterResult(NamedTuple):
    state: FilterState  # after the last step; `filter_step` can go on from it
    log_evidence: jax.Array
    ess: jax.Array  # one for each step
    means: Any  # one for each step
    population: Population | None  # whole traces of the model, if `history` was asked for


class _Settings(NamedTuple):
    proposal: GenerativeFunction | None
    kernel: Kernel | None
    ess_threshold: Any
    resampler: Resampler
    nan_is_impossible: bool


@takes_data
def filter_start(carry: Any, num_particles: int, *, mode: Mode = "vmap") -> FilterState:
    """Particles that have seen nothing, all with the same carry."""
    check_count("num_particles", num_particles)
    if mode == "eager":
        carries = [carry] * num_particles
    else:
        carries = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (num_particles, *np.shape(leaf))), carry)
    ess = jnp.full((), num_particles, float)
    return FilterState(carries, uniform(num_particles), jnp.zeros(()), ess, None, Health.start(), mode)


@takes_data
def filter_step(
    key: Key,
    step: GenerativeFunction,
    state: FilterState,
    args: Args,
    observations: Choices | None,
    *,
    proposal: GenerativeFunction | None = None,
    kernel: Kernel | None = None,
    ess_threshold: float = 0.5,
    resampler: Resampler = systematic,
    nan_is_impossible: bool = False,
) -> FilterState:
    """Take in one observation: run `step(carry, *args)` for each particle, weigh, resample and rejuvenate.

    `proposal(observations, carry, *args)` draws some of the step's choices. `kernel` moves traces of `step`.
    The step's number is mixed into `key`, so one key serves for a whole series.
    """
    settings = _Settings(proposal, kernel, ess_threshold, resampler, nan_is_impossible)
    after = compiled(_online, state.mode)(key, step, state, args, read_choices(observations), settings)
    after.health.report(state.health)
    return after


def _online(*args: Any) -> FilterState:
    return _advance(*args)[0]


def _advance(
    key: Key, step: GenerativeFunction, state: FilterState, args: Args, given: Entries, settings: _Settings
) -> tuple[FilterState, tuple[Any, Any]]:
    """The next state, and for the history each particle's ancestor and new sites."""
    key, mode, count = derive(key, "filter", state.health.step + 1), state.mode, len(state.log_weights)
    seen = {address: entry.value if entry.where is True else entry for address, entry in given.items()}

    def extend(key: Key, carry: Any) -> tuple[Trace, Any]:
        trace, weight, score = weighed_trace(
            key, step, (carry, *args), given, settings.proposal, (seen, carry, *args)
        )
        if type(trace.retval) is not tuple or len(trace.retval) != 2:
            raise InputError(f"the step {step!r} must return a pair (carry, output)")
        return trace.replace(args=(carry,)), (weight + score, trace.retval[1])

    def move(key: Key, particle: Trace) -> tuple[Any, Any]:
        if settings.kernel is not None:
            shared = Shared((*particle.args, *args), marked({}, given, particle.sites), {}, {})
            particle = settings.kernel(key, shared.for_kernel(particle))[0]
        return (particle.retval[0], particle.sites), particle.failures

    particles, (increments, outputs) = each(mode, extend, derive_many(key, "extend", count), state.carry)
    weighed, gain, health = add_log_weights(
        state.log_weights, increments, state.health, settings.nan_is_impossible
    )
    weights = jnp.exp(weighed)
    mean = jax.tree.map(lambda values: jnp.tensordot(weights, keep(weights > 0, values), 1), outputs)
    ancestors, log_weights = pick_ancestors(
        derive(key, "resample"), weighed, settings.ess_threshold, settings.resampler
    )
    moved, failures = each(mode, move, derive_many(key, "move", count), gather(mode, particles, ancestors))
    if failures is not None:
        log_weights = not_differentiable(log_weights)
        health = health._replace(failures=health.failures.plus(failures, log_weights > -np.inf))
    carry, sites = unzip(mode, moved)
    evidence = state.log_evidence + gain
    return FilterState(carry, log_weights, evidence, effective_size(weights), mean, health, mode), (
        ancestors,
        sites,
    )


@takes_data
def particle_filter(
    key: Key,
    model: Scan,
    args: Args,
    observations: Choices | None,
    num_particles: int,
    *,
    proposal: GenerativeFunction | None = None,
    kernel: Kernel | None = None,
    ess_threshold: float = 0.5,
    resampler: Resampler = systematic,
    history: bool = False,
    mode: Mode = "vmap",
    nan_is_impossible: bool = False,
) -> FilterResult:
    """`filter_step` over a whole series, for `model = Scan(step)` with `args = (carry, xs, *shared)`.

    With `history`, each particle's ancestors are followed back, once, to give whole traces of the model.
    """
    if not isinstance(model, Scan):
        raise InputError(f"particle_filter needs a model of the form Scan(step), not {model!r}; use smc_step")
    check_count("num_particles", num_particles)
    settings = _Settings(proposal, kernel, ess_threshold, resampler, nan_is_impossible)
    inputs = key, model, tuple(args), read_choices(observations), int(num_particles), settings, history, mode
    result = compiled(_filter, mode)(*inputs)
    result.state.health.report()
    return result


def _filter(
    key: Key,
    model: Scan,
    args: Args,
    given: Entries,
    count: int,
    settings: _Settings,
    history: bool,
    mode: Mode,
) -> FilterResult:
    carry, xs, *shared = args if len(args) > 1 else (*args, None)
    length, xs = model.unpack(*args)[0], series(xs)
    check_count("the number of steps", length)
    given = {address: fitted(address, entry, length) for address, entry in given.items()}

    def advance(state: FilterState, index: Any) -> tuple[FilterState, Any]:
        step_args = take(xs, index), *shared
        state, past = _advance(key, model.model, state, step_args, element_of(given, index), settings)
        return dataclasses.replace(state, mean=None), (state.ess, state.mean, past if history else None)

    state, steps = scan(mode, advance, filter_start(carry, count, mode=mode), length)
    if mode == "eager":
        steps = *stack([step[:2] for step in steps]), [step[2] for step in steps]
    ess, means, past = steps
    state, population = dataclasses.replace(state, mean=take(means, length - 1)), None
    if history:

        def rebuild(sites: dict[str, Site]) -> tuple[Trace, None]:
            return run_model(model, Run(None, old=sites), args), None

        lines = follow_back(mode, past, jnp.arange(count, dtype=jnp.int32))
        particles, common, _ = build(mode, rebuild, (lines,), Shared.of(args), given)
        population = Population.start(
            particles, common, state.log_weights, state.log_evidence, state.health, mode
        )
    return FilterResult(state, state.log_evidence, ess, means, population)


def follow_back(mode: Mode, past: Any, last: jax.Array) -> Any:
    """The sites of the particles `last` at every step, from each step's ancestors and sites."""

    def step(indices: Any, record: tuple[Any, Any]) -> tuple[Any, Any]:
        ancestors, sites = record
        return ancestors[indices].astype(indices.dtype), gather(mode, sites, indices)

    if mode != "eager":
        return jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), jax.lax.scan(step, last, past, reverse=True)[1])
    steps = []
    for record in reversed(past):
        last, sites = step(last, record)
        steps.append(sites)
    return [stack_sites(list(line)) for line in zip(*reversed(steps), strict=True)]
