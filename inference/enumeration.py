"""The exact posterior of a model whose latent choices are all discrete and finite."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import constraints

from ppl.arrays import Flag, both, either, negate, spread
from ppl.choices import ChoiceError, Choices, Entries, covered, read_choices
from ppl.data import takes_data
from ppl.density import Distribution, support_of
from ppl.errors import InputError
from ppl.generative import Args, GenerativeFunction, run_model
from ppl.host import run_together
from ppl.inference.execution import Mode, check_mode, gather
from ppl.inference.population import Health, Population, Shared, add_log_weights, build
from ppl.interpreter import Run
from ppl.jax_internals import traced
from ppl.trace import Site, Trace, total
from ppl.weights import generate_weight, impossible_if


@takes_data
def enumerate_posterior(
    model: GenerativeFunction,
    args: Args = (),
    observations: Choices | None = None,
    *,
    mode: Mode = "vmap",
    max_traces: int = 1_000_000,
) -> Population:
    """Every possible trace with its exact posterior weight, and the exact log evidence.

    The compiled modes try every combination of values, those of dead choices included. The eager mode follows
    the model's branches, and allows bounds that depend on earlier choices. Under `jit` or `grad`, or inside a
    compiled model, impossible traces stay in the result with a weight of 0.
    """
    check_mode(mode)
    search = _follow_branches if mode == "eager" else _try_combinations
    particles, shared, scores = search(model, args, read_choices(observations), max_traces, mode)
    if not traced(scores):
        possible = np.flatnonzero(np.asarray(scores) != -np.inf)
        if not len(possible):
            raise InputError("no trace of the model agrees with the observations and conditions")
        particles, scores = gather(mode, particles, possible), scores[possible]
    log_weights, evidence, health = add_log_weights(0.0, scores, Health.start(), False)
    return Population.start(particles, shared, log_weights, evidence, health, mode).check()


def finite_support(address: str, distribution: Distribution) -> range:
    """The values that any one element of a choice can take."""
    support = support_of(distribution)
    while isinstance(support, constraints.independent):
        support = support.base_constraint
    if isinstance(support, type(constraints.boolean)):
        return range(2)
    if not isinstance(support, constraints.integer_interval):
        raise ChoiceError(f"{address!r} cannot be enumerated: {type(distribution).__name__} is not finite")
    if traced(support.lower_bound, support.upper_bound):
        raise ChoiceError(
            f'the bounds of {address!r} are not constants, so enumerating it needs mode="eager"'
        )
    return range(int(np.min(support.lower_bound)), int(np.max(support.upper_bound)) + 1)


def _too_many(limit: int) -> InputError:
    return InputError(f"the model has more than max_traces={limit:,} combinations of choices")


def _score(trace: Trace, given: Entries, *penalties: Any) -> jax.Array:
    return total([trace.score], [generate_weight(trace, given), *penalties])


def _try_combinations(
    model: GenerativeFunction, args: Args, given: Entries, limit: int, mode: Mode
) -> tuple[Any, Shared, Any]:
    # Arguments stay constants, which can bound a support. NumPy's arrays cannot take a traced index.
    with jax.ensure_compile_time_eval():
        args = jax.tree.map(lambda leaf: jnp.asarray(leaf) if isinstance(leaf, np.ndarray) else leaf, args)
    supports: dict[str, range] = {}

    def note(address: str, distribution: Distribution, fresh: Flag) -> None:
        if fresh is not False:
            supports[address] = finite_support(address, distribution)

    key = jax.random.key(0)  # never decides a value
    layout = jax.eval_shape(lambda: run_model(model, Run(key, given, visitor=note), args).sites)
    sizes, fixed = {}, {}
    for address, values in supports.items():
        fixed[address] = covered(address, given.get(address), layout[address].logp.shape)
        known = not traced(fixed[address]) and fixed[address]
        sizes[address] = np.where(spread(known, layout[address].value.shape), 1, len(values))
    count = math.prod(int(size) for array in sizes.values() for size in array.flat)
    if count > limit:
        raise _too_many(limit)

    def make(number: jax.Array) -> tuple[Trace, Any]:
        digits, offered, stride = {}, {}, 1
        for address, size in sizes.items():
            strides = stride * (np.cumprod(size).reshape(size.shape) // size)
            digits[address], stride = number // strides % size, stride * int(size.prod())
            value, site = supports[address].start + digits[address], layout[address]
            offered[address] = Site(value, jnp.zeros(site.logp.shape), None, site.kind)
        trace = run_model(model, Run(None, given, offered), args)
        # Combinations that differ only in dead or given choices are one trace: keep the one where those digits are 0.
        repeats = [both(either(negate(trace.live(a)), fixed[a]), digit != 0) for a, digit in digits.items()]
        return trace, _score(
            trace, given, *(impossible_if(flag.any()) for flag in repeats if flag is not False)
        )

    particles, shared, scores = jax.jit(
        lambda: build(mode, make, (jnp.arange(count),), Shared.of(()), given)
    )()
    return particles, shared._replace(args=Shared.of(args).args), scores


class _Fork(BaseException):
    """The run has reached a choice that its path does not yet decide."""


def _follow_branches(
    model: GenerativeFunction, args: Args, given: Entries, limit: int, mode: Mode
) -> tuple[Any, Shared, Any]:
    def follow(path: tuple[int, ...]) -> Trace | range:
        decisions = iter(path)

        def decide(address: str, distribution: Distribution, fresh: Flag) -> Any:
            if fresh is False:
                return None
            values = finite_support(address, distribution)
            value = np.full(distribution.shape(), values.start)
            for place in np.argwhere(spread(fresh, value.shape)):
                if (decision := next(decisions, None)) is None:
                    raise _Fork(values)
                value[tuple(place)] = decision
            return value

        try:
            return run_model(model, Run(None, given, visitor=decide), args)
        except _Fork as fork:
            return fork.args[0]

    traces: list[Trace] = []
    paths: list[tuple[int, ...]] = [()]
    while paths:
        ends = run_together([lambda path=path: follow(path) for path in paths])  # type: ignore[misc]
        traces += [end for end in ends if isinstance(end, Trace)]
        if len(traces) + sum(len(end) for end in ends if isinstance(end, range)) > limit:
            raise _too_many(limit)
        forks = [(path, end) for path, end in zip(paths, ends, strict=True) if isinstance(end, range)]
        paths = [(*path, value) for path, values in forks for value in values]
    return build(mode, lambda trace: (trace, _score(trace, given)), (traces,), Shared.of(args), given)
