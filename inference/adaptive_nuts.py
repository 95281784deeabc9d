"""The No-U-Turn sampler with warm-up: for a whole model in one call, or tuned as a kernel for some choices."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import constraints

from ppl.arrays import Flag, stack
from ppl.choices import ChoiceError, Choices, Entries, Selection, read_choices
from ppl.data import takes_data
from ppl.density import Distribution, support_of
from ppl.density.supports import elementwise, unwrapped
from ppl.errors import InputError
from ppl.generative import Args, GenerativeFunction, run_model
from ppl.inference.chains import Chains, Draw, as_population, assemble, recorder, refuse_impossible
from ppl.inference.execution import Mode, check_count, compiled, each, scan, unzip, while_loop
from ppl.inference.failures import Failures
from ppl.inference.gradients import evaluator, nuts, space_of, with_failures
from ppl.inference.hamiltonian import Dynamics, Tuning, no_u_turn
from ppl.inference.kernels import Kernel, kernel
from ppl.inference.population import Health, Population, Shared, build
from ppl.inference.smc import uniform as equal_weights
from ppl.inference.unconstrained import Space, bijection
from ppl.interpreter import Run, current_run
from ppl.jax_internals import as_one_kernel, traced
from ppl.keys import Key, derive, derive_many, uniform
from ppl.loops import take
from ppl.trace import Trace, total
from ppl.weights import generate_weight

_TRIES = 100
_FORWARD_MODE_LIMIT = 200  # coordinates; forward mode costs a run of the model for each


class _Settings(NamedTuple):
    num_warmup: int
    num_draws: int
    target_acceptance: Any
    max_tree_depth: int
    mode: Mode
    forward_mode: bool = False


@takes_data
def run_nuts(
    key: Key,
    model: GenerativeFunction,
    args: Args = (),
    observations: Choices | None = None,
    *,
    num_chains: int = 4,
    num_draws: int = 1000,
    num_warmup: int = 1000,
    target_acceptance: float = 0.8,
    max_tree_depth: int = 10,
    mode: Mode = "sequential",
) -> Chains:
    """Chains over every latent choice, each started and tuned by itself. The choices must be continuous.

    A higher `target_acceptance` gives smaller steps, and fewer divergences.
    """
    counts = {"num_chains": num_chains, "num_draws": num_draws, "num_warmup": num_warmup}
    for name, count in (counts | {"max_tree_depth": max_tree_depth}).items():
        check_count(name, count)
    if not traced(target_acceptance) and not 0 < target_acceptance < 1:
        raise InputError(f"target_acceptance must be between 0 and 1, not {target_acceptance}")
    start = compiled(_starts, mode)(
        key, model, tuple(args), read_choices(observations), int(num_chains), mode
    )
    refuse_impossible(start)
    record = recorder(start, None, num_draws)
    settings = _Settings(int(num_warmup), int(num_draws), target_acceptance, int(max_tree_depth), mode)
    (final, draws, acceptance), _ = _with_clean_gradients(
        functools.partial(compiled(_chains, mode), key, model, start, record), settings
    )
    return assemble([draws], acceptance, final, jnp.asarray(num_warmup + num_draws))


@takes_data
def tune_nuts(
    key: Key,
    model: GenerativeFunction,
    trace: Trace,
    selection: Selection,
    num_warmup: int = 500,
    *,
    target_acceptance: float = 0.8,
    mode: Mode = "vmap",
) -> tuple[Trace, Kernel]:
    """Warm up from one trace. Returns the last trace, and a `nuts` kernel with the settings found."""
    check_count("num_warmup", num_warmup)
    refuse_impossible(as_population(trace, mode))
    (trace, tuning), settings = _with_clean_gradients(
        functools.partial(compiled(_warm_up, mode), key, model, trace, selection),
        _Settings(int(num_warmup), 0, target_acceptance, 10, mode),
    )
    return trace, kernel(
        nuts, model, selection, tuning.step_size, tuning.scale**2, forward_mode=settings.forward_mode
    )


def _with_clean_gradients(run: Callable[[_Settings], Any], settings: _Settings) -> tuple[Any, _Settings]:
    """Reverse mode lets a NaN out of the unused side of a `where`. Forward mode is slower, but does not."""
    result, nan = run(settings)
    if not traced(nan) and np.any(nan) and nan.shape[-1] <= _FORWARD_MODE_LIMIT:
        settings = settings._replace(forward_mode=True)
        result, _ = run(settings)
    return result, settings


def _starts(
    key: Key, model: GenerativeFunction, args: Args, given: Entries, count: int, mode: Mode
) -> Population:
    def attempt(key: Key, number: Any) -> tuple[Trace, Any]:
        def near_the_middle(address: str, distribution: Distribution, fresh: Flag) -> Any:
            if fresh is False:
                return None
            if getattr(support := support_of(distribution), "is_discrete", False):
                raise ChoiceError(
                    f"{address!r} is discrete, so NUTS cannot move it. Sum it out, or give run_chains a cycle of "
                    "gibbs and the kernel of tune_nuts"
                )
            key_of_run = current_run().key
            assert key_of_run is not None
            onto, inner = bijection(address, distribution), unwrapped(distribution)
            noise = uniform(derive(key_of_run, address), onto.inverse_shape(distribution.shape()))
            offset = (4 * noise - 2) * 1.05**number  # ever wider, in search of a possible trace
            if elementwise(support) is constraints.real and hasattr(inner, "loc"):
                return inner.loc + offset * jnp.minimum(getattr(inner, "scale", 1), 1)
            return onto(offset)

        trace = run_model(model, Run(derive(key, "start", number), given, visitor=near_the_middle), args)
        return trace, total([trace.score], [generate_weight(trace, given)])

    def search(key: Key) -> tuple[Trace, Any]:
        def again(state: tuple[Any, Any]) -> tuple[Any, Any]:
            return state[0] + 1, jnp.isfinite(attempt(key, state[0] + 1)[1])

        return attempt(
            key, while_loop(lambda s: ~s[1] & (s[0] < _TRIES), again, (jnp.asarray(-1), np.False_))[0]
        )

    particles, shared, _ = build(mode, search, (derive_many(key, "start", count),), Shared.of(args), given)
    return Population.start(
        particles, shared, equal_weights(count), jnp.full((), jnp.nan), Health.start(), mode
    )


def _sample(key: Key, space: Space, settings: _Settings) -> tuple[Tuning, Any, Any]:
    """The settings found, each step's position, acceptance and failures, and where a gradient was ever NaN."""
    evaluate = evaluator(space, settings.forward_mode)
    if not space.start.size:
        raise InputError("there is no latent choice to move")

    def step(state: tuple[Any, ...], index: Any) -> tuple[Any, Any]:
        point, tuning, nan = state
        dynamics = Dynamics(evaluate, space.active, tuning.step_size, tuning.scale)
        point, outcome = no_u_turn(derive(key, "draw", index), dynamics, point, settings.max_tree_depth)
        failures = with_failures(
            Trace((), None, {}, failures=Failures()), space, outcome, tuning.scale
        ).failures
        tuning = tuning.after(
            index, settings.num_warmup, point, outcome.acceptance, settings.target_acceptance
        )
        return (point, tuning, nan | outcome.nan_gradient), (point.position, outcome.acceptance, failures)

    first = (
        evaluate(space.start),
        Tuning.start(jnp.ones(()), jnp.ones_like(space.start)),
        space.start != space.start,
    )
    run = functools.partial(scan, settings.mode, step, first, settings.num_warmup + settings.num_draws)
    (_, tuning, nan), steps = as_one_kernel(run) if settings.mode == "sequential" else run()
    return tuning, stack(steps) if settings.mode == "eager" else steps, nan


def _warm_up(
    key: Key, model: GenerativeFunction, trace: Trace, selection: Selection, settings: _Settings
) -> Any:
    space = space_of(key, model, trace, selection)
    tuning, (positions, *_), nan = _sample(key, space, settings)
    return (space.place(positions[-1])[0], tuning), nan


def _chains(key: Key, model: GenerativeFunction, start: Population, record: Any, settings: _Settings) -> Any:
    shared, mode = start.shared, settings.mode

    def chain(key: Key, particle: Trace) -> tuple[Any, Any]:
        trace = shared.restore(particle)
        space = space_of(key, model, trace, [a for a in trace.addresses if trace.is_data(a) is not True])
        _, steps, nan = _sample(key, space, settings)
        positions, acceptance, failures = jax.tree.map(lambda leaf: leaf[settings.num_warmup :], steps)

        def draw(index: Any) -> Draw:
            return record(space.place(positions[index])[0].replace(failures=take(failures, index)))

        indices = np.arange(settings.num_draws)
        draws = list(map(draw, indices)) if mode == "eager" else jax.lax.map(draw, indices)
        return (shared.strip(space.place(positions[-1])[0]), draws), (acceptance.mean(), nan)

    ends, (acceptance, nan) = each(mode, chain, derive_many(key, "chain", len(start)), start.particles)
    particles, draws = unzip(mode, ends)
    return (start.replace(particles=particles), draws, acceptance), nan
