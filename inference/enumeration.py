"""The exact posterior of a model whose latent choices are all discrete and finite."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import constraints

from ppl.arrays import Flag, both, negate, spread, traced
from ppl.choices import ChoiceError, Choices, covered, read_choices
from ppl.density import Distribution, support_of
from ppl.errors import InputError
from ppl.generative import Args, GenerativeFunction, run_model
from ppl.host import run_together
from ppl.inference.execution import Mode, check_mode, gather
from ppl.inference.population import Health, Population, Shared, build, reweigh
from ppl.interpreter import Run
from ppl.trace import Site, Trace, total
from ppl.weights import Entries, generate_weight, impossible_if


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
    the model's branches, and allows bounds that depend on earlier choices.
    """
    check_mode(mode)
    search = _follow_branches if mode == "eager" else _try_combinations
    particles, shared, scores = search(model, args, read_choices(observations), max_traces, mode)
    possible = np.flatnonzero(np.asarray(scores) != -np.inf)
    if not len(possible):
        raise InputError("no trace of the model agrees with the observations and conditions")
    log_weights, evidence, health = reweigh(0.0, scores[possible], Health.start(), False)
    particles = gather(mode, particles, possible)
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
    args = jax.tree.map(lambda leaf: jnp.asarray(leaf) if isinstance(leaf, np.ndarray) else leaf, args)
    supports: dict[str, range] = {}

    def note(address: str, distribution: Distribution, fresh: Flag) -> None:
        if fresh is not False:
            supports[address] = finite_support(address, distribution)

    key = jax.random.key(0)  # never decides a value
    layout = jax.eval_shape(lambda: run_model(model, Run(key, given, visitor=note), args).sites)
    sizes = {}
    for address, values in supports.items():
        fixed = covered(address, given.get(address), layout[address].logp.shape)
        sizes[address] = np.where(spread(fixed, layout[address].value.shape), 1, len(values))
    count = math.prod(int(size) for array in sizes.values() for size in array.flat)
    if count > limit:
        raise _too_many(limit)

    def make(number: jax.Array) -> tuple[Trace, Any]:
        digits, offered, stride = {}, {}, 1
        for address, size in sizes.items():
            strides = stride * (np.cumprod(size).reshape(size.shape) // size)
            digits[address], stride = number // strides % size, stride * int(size.prod())
            offered[address] = Site(
                supports[address].start + digits[address], jnp.zeros(layout[address].logp.shape)
            )
        trace = run_model(model, Run(None, given, offered), args)
        # Combinations that differ only in dead choices are one trace: keep the one where those digits are 0.
        repeats = [both(negate(trace.live(a)), digit != 0) for a, digit in digits.items()]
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
