"""Building kernels out of kernels.

A kernel is a function `(key, trace) -> (trace, accepted)` that leaves the posterior invariant. `accepted`
is a flag or a rate, or a vector with one for each move of a cycle.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial as Bound

from ppl.choices import ChoiceError
from ppl.data import takes_data
from ppl.errors import InputError
from ppl.generative import GenerativeFunction, run_model
from ppl.inference.execution import check_count, for_loop
from ppl.interpreter import Run
from ppl.jax_internals import staging, traced
from ppl.keys import Key, derive
from ppl.trace import Trace

Kernel = Callable[[Key, Trace], tuple[Trace, Any]]


def kernel(
    move: Callable[..., tuple[Trace, Any]], model: GenerativeFunction, *args: Any, **options: Any
) -> Kernel:
    """Bind a move such as `mh`: `kernel(mh, model, ["x"])` calls `mh(key, model, trace, ["x"])`.

    Unlike a lambda, an equal kernel built later reuses the compiled code.
    """
    return Bound(_bound, move, model, args, options)


def _bound(move: Any, model: Any, args: Any, options: Any, key: Key, trace: Trace) -> tuple[Trace, Any]:
    return move(key, model, trace, *args, **options)


def cycle(*kernels: Kernel) -> Kernel:
    """Apply each kernel in turn."""
    if not kernels:
        raise InputError("cycle needs at least one kernel")
    return Bound(_cycle, kernels)


@takes_data
def _cycle(kernels: Sequence[Kernel], key: Key, trace: Trace) -> tuple[Trace, Any]:
    rates = []
    for number, member in enumerate(kernels):
        trace, accepted = member(derive(key, "cycle", number), trace)
        rates.append(jnp.ravel(as_rate(accepted)))
    return trace, jnp.concatenate(rates)


def mixture(*kernels: Kernel, weights: Sequence[float] | None = None) -> Kernel:
    """Apply one kernel, picked at random. The weights must not depend on choices that kernels move."""
    odds = np.ones(len(kernels), np.float32) if weights is None else jnp.asarray(weights, float)
    if (
        not kernels
        or odds.shape != (len(kernels),)
        or not (traced(odds) or (odds.min() >= 0 and odds.sum() > 0))
    ):
        raise InputError(
            "mixture needs at least one kernel, and one weight for each, none negative and not all 0"
        )
    return Bound(_mixture, kernels, odds)


@takes_data
def _mixture(kernels: Sequence[Kernel], odds: Any, key: Key, trace: Trace) -> tuple[Trace, Any]:
    def apply(member: Kernel) -> tuple[Trace, Any]:
        new, accepted = member(derive(key, "move"), trace)
        return without_shared(new), as_rate(accepted).mean()

    pick = jax.random.categorical(derive(key, "mixture"), jnp.log(odds))
    if staging():
        new, rate = jax.lax.switch(pick, [lambda member=member: apply(member) for member in kernels])
    else:
        new, rate = apply(kernels[int(pick)])
    return with_shared(new, trace), rate


def repeat(kernel: Kernel, count: Any) -> Kernel:
    """Apply a kernel `count` times, in a loop. The count may be traced. `accepted` is the mean, or 0."""
    check_count("count", count, least=0)
    return Bound(_repeat, kernel, count)


@takes_data
def _repeat(kernel: Kernel, count: Any, key: Key, trace: Trace) -> tuple[Trace, Any]:
    def move(index: Any, state: Trace) -> tuple[Trace, Any]:
        new, accepted = kernel(derive(key, "repeat", index), with_shared(state, trace))
        return without_shared(new), as_rate(accepted)

    def step(index: Any, carry: tuple[Trace, Any]) -> tuple[Trace, Any]:
        state, rate = move(index, carry[0])
        return state, carry[1] + rate

    state, shape = without_shared(trace), ()
    if staging():
        move = jax.jit(move, inline=True)  # so that learning the shape of `accepted` costs no second tracing
        shape = jax.eval_shape(move, 0, state)[1].shape
    state, accepted = for_loop(count, step, (state, jnp.zeros(shape)))
    return with_shared(state, trace), accepted / jnp.maximum(count, 1)


def draw_proposal(proposal: GenerativeFunction, run: Run, args: tuple[Any, ...]) -> Trace:
    """A trace whose score is the log density of having drawn it."""
    trace = run_model(proposal, run, args)
    if factors := trace.sites.keys() - set(trace.addresses):
        raise ChoiceError(f"the proposal has a factor at {min(factors)!r}, which would not affect its draws")
    return trace


def as_rate(accepted: Any) -> jax.Array:
    return jnp.asarray(accepted, float)


def without_shared(trace: Trace) -> Trace:
    """The part of a trace that a kernel may change."""
    return trace.replace(args=(), powers={}, observed={}, moving=False)


def with_shared(state: Trace, source: Trace) -> Trace:
    return state.replace(
        args=source.args, powers=source.powers, observed=source.observed, moving=source.moving
    )
