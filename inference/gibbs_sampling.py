"""Gibbs sampling of one discrete choice, by trying each of its values."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl.arrays import stack
from ppl.choices import ChoiceError, at, read_choices
from ppl.data import takes_data
from ppl.density import Distribution
from ppl.generative import GenerativeFunction, run_model
from ppl.host import run_together
from ppl.inference.enumeration import finite_support
from ppl.inference.execution import for_loop
from ppl.inference.kernels import with_shared, without_shared
from ppl.inference.metropolis import accept, propose_update, unproposed
from ppl.interpreter import Run
from ppl.jax_internals import staging
from ppl.keys import Key, derive
from ppl.observations import released
from ppl.trace import Trace, total
from ppl.weights import restructured


@takes_data
def gibbs(
    key: Key, model: GenerativeFunction, trace: Trace, address: str, index: Any = (), values: Any = None
) -> tuple[Trace, jax.Array]:
    """Draw a choice from its exact conditional distribution.

    `index` picks one element of a choice that has several. Without it, each is drawn in turn. `values` lists
    all that the choice can be, if its distribution has no constant bounds. Where a value would add or remove
    other choices, the move is instead an MH step that proposes the values uniformly.
    """
    trace = released(trace, [address])
    index = index if isinstance(index, tuple) else (index,)
    shape = trace[address].shape[: trace.sites[address].logp.ndim]
    values = jnp.asarray(_support(model, trace, address) if values is None else values)
    if index or not shape:
        if len(index) != len(shape):
            raise ChoiceError(f"{address!r} has elements of shape {shape}, so it needs {len(shape)} indices")
        return _one_element(key, model, trace, address, index, values)

    def element(number: Any, carry: tuple[Trace, Any]) -> tuple[Trace, Any]:
        place = (jnp if staging() else np).unravel_index(number, shape)
        new, accepted = _one_element(
            derive(key, "element", number), model, with_shared(carry[0], trace), address, place, values
        )
        return without_shared(new), carry[1] + accepted / np.prod(shape)

    state, rate = for_loop(int(np.prod(shape)), element, (without_shared(trace), jnp.zeros(())))
    return with_shared(state, trace), rate


def _one_element(
    key: Key, model: GenerativeFunction, trace: Trace, address: str, index: tuple[Any, ...], values: jax.Array
) -> tuple[Trace, jax.Array]:
    def attempt(value: Any) -> tuple[Trace, Any, Any]:
        return propose_update(key, model, trace, {address: at(index, value)})

    def weigh(value: Any) -> tuple[Any, Any]:
        new, weight, _ = attempt(value)
        return weight, restructured(trace, new)

    if staging():
        weights, changes = jax.vmap(weigh)(values)
    else:
        weights, changes = stack(run_together([functools.partial(weigh, value) for value in values]))
    exact = ~changes.any()
    value = values[jax.random.categorical(derive(key, "pick"), jnp.where(exact, weights, 0.0))]
    new, weight, discard = attempt(value)
    back = unproposed(trace, new, discard, read_choices({address: at(index, value)}))
    log_ratio = jnp.where(exact & (weight > -np.inf), 0.0, total([weight, back], [weight, back]))
    return accept(derive(key, "accept"), trace, new, log_ratio)


def _support(model: GenerativeFunction, trace: Trace, address: str) -> np.ndarray:
    found: set[int] = set()

    def note(site: str, distribution: Distribution, _: Any) -> None:
        if site == address:
            if distribution.event_shape:
                raise ChoiceError(f"{address!r} is one vector, not independent elements; pass values=")
            found.update(finite_support(address, distribution))

    run_model(model, Run(None, old=trace.sites, visitor=note), trace.args)
    return np.array(sorted(found))
