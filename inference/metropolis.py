"""Metropolis-Hastings moves. Each returns the next trace and whether the proposal was accepted."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl import weights
from ppl.arrays import Flag, anywhere, both, choose, is_float, keep, negate, settle, spread, traced
from ppl.choices import (
    ChoiceError,
    Choices,
    Partial,
    Selection,
    check_selection,
    covered,
    read_choices,
    read_selection,
    selected,
    within,
)
from ppl.errors import InputError
from ppl.generative import Args, GenerativeFunction, run_model
from ppl.inference.jacobian import log_jacobian
from ppl.inference.kernels import draw_proposal, with_shared, without_shared
from ppl.interpreter import Run
from ppl.keys import Key, derive, normal, uniform
from ppl.trace import Trace, total

Involution = Callable[[Trace, Trace], tuple[Choices, Choices]]


def accept(key: Key, old: Trace, new: Trace, log_ratio: Any) -> tuple[Trace, jax.Array]:
    """Move to `new` with probability min(1, exp(log_ratio)). `key` must differ from the proposal's."""
    if not traced(log_ratio) and np.isnan(log_ratio) and np.isfinite(old.score):
        sites = [address for address, site in new.sites.items() if np.isnan(site.logp).any()]
        raise InputError(
            "the acceptance ratio is NaN" + (f": check the parameters of {sites[0]!r}" if sites else "")
        )
    accepted = _accepts(key, log_ratio)
    return with_shared(choose(accepted, without_shared(new), without_shared(old)), old), accepted


@jax.jit
def _accepts(key: Key, log_ratio: Any) -> jax.Array:
    return jnp.log(uniform(key)) < log_ratio


def mh(key: Key, model: GenerativeFunction, trace: Trace, selection: Selection) -> tuple[Trace, jax.Array]:
    """Propose to redraw the selected choices from the model."""
    new, weight = model.regenerate(derive(key, "propose"), trace, selection)
    return accept(derive(key, "accept"), trace, new, weight)


def proposal_mh(
    key: Key, model: GenerativeFunction, trace: Trace, proposal: GenerativeFunction, proposal_args: Args = ()
) -> tuple[Trace, jax.Array]:
    """Propose the choices of `proposal(trace, *proposal_args)`, which uses the model's addresses.

    Choices that come into being and are not proposed are drawn from the model.
    """
    forward = draw_proposal(key, proposal, (trace, *proposal_args))
    new, weight, discard = model.update(derive(key, "update"), trace, forward.choices)
    # The reverse proposal is offered every old value, and takes those that it would have to propose.
    offer = Run(derive(key, "reverse"), old=trace.sites)
    reverse = run_model(proposal, offer, (new, *proposal_args))
    restores = read_choices(reverse.choices)
    log_ratio = _ratio(weight, forward.score, reverse.score + unproposed(trace, new, discard, restores))
    return accept(derive(key, "accept"), trace, new, log_ratio)


def involutive_mh(
    key: Key,
    model: GenerativeFunction,
    trace: Trace,
    proposal: GenerativeFunction,
    involution: Involution,
    proposal_args: Args = (),
    *,
    jacobian: bool = True,
) -> tuple[Trace, jax.Array]:
    """The most general move, reversible jump included. The model runs once.

    `proposal(trace, *proposal_args)` draws auxiliary choices. `involution(trace, auxiliary)` gets both
    traces, and returns the model choices to change and the auxiliary choices that would undo the change. The
    Jacobian of the continuous choices comes from autodiff; `jacobian=False` says that it is 1.
    """
    forward = draw_proposal(key, proposal, (trace, *proposal_args))
    changes, undo = involution(trace, forward)
    new, weight, discard = model.update(derive(key, "update"), trace, changes)
    rerun = Run(None, read_choices(undo))
    reverse = run_model(proposal, rerun, (new, *proposal_args))
    restores = read_choices(involution(new, reverse)[0])
    backward = weights.assess_weight(reverse, rerun.given) + unproposed(trace, new, discard, restores)
    if jacobian:
        backward += log_jacobian(involution, (trace, forward), (new, reverse), changes, restores)
    return accept(derive(key, "accept"), trace, new, _ratio(weight, forward.score, backward))


def random_walk_mh(
    key: Key, model: GenerativeFunction, trace: Trace, selection: Selection, scale: Any = 1.0
) -> tuple[Trace, jax.Array]:
    """Propose to add Gaussian noise to the selected choices. `scale` may be a mapping by address."""
    return symmetric_mh(key, model, trace, lambda key, trace: jitter(key, trace, selection, scale))


def symmetric_mh(
    key: Key, model: GenerativeFunction, trace: Trace, propose: Callable[[Key, Trace], Choices]
) -> tuple[Trace, jax.Array]:
    """Propose the choices `propose(key, trace)`, which must be just as likely to propose the way back."""
    forward = derive(key, "propose")
    new, weight, discard = model.update(derive(key, "update"), trace, propose(forward, trace))
    backward = unproposed(trace, new, discard, read_choices(propose(forward, new)))
    return accept(derive(key, "accept"), trace, new, _ratio(weight, 0.0, backward))


def jitter(key: Key, trace: Trace, selection: Selection, scale: Any) -> dict[str, Partial]:
    """The selected live choices, plus Gaussian noise."""
    entries, moved = read_selection(selection), {}
    for address, where in continuous_choices(trace, entries).items():
        value, index = trace[address], ()
        if [prefix for prefix in entries if within(address, prefix)] == [address] and entries[address].index:
            index = entries[address].index  # keeping the index lets the update rerun one element only
            where = jnp.asarray(spread(where, trace.sites[address].logp.shape))[index]
            value = jnp.asarray(value)[index]
        if isinstance(scale, Mapping) and address not in scale:
            raise ChoiceError(f"no scale is given for {address!r}")
        noise = normal(derive(key, address), value.shape)
        step = scale[address] if isinstance(scale, Mapping) else scale
        moved[address] = Partial(value + step * noise, where, index)
    return moved


def continuous_choices(trace: Trace, selection: dict[str, Partial]) -> dict[str, Flag]:
    """Where each selected choice is both selected and live."""
    check_selection(selection, trace.addresses)
    flags = {a: selected(a, selection, trace.sites[a].logp.shape) for a in trace.addresses}
    flags = {a: both(flag, trace.live(a)) for a, flag in flags.items() if flag is not False}
    for address in flags:
        if not is_float(trace[address]):
            raise ChoiceError(f"{address!r} is not continuous; move it with mh or gibbs")
    return flags


def _ratio(weight: Any, forward: Any, backward: Any) -> jax.Array:
    return total([weight, backward - forward], [weight, backward, forward])


def unproposed(old: Trace, new: Trace, discard: Choices, restores: dict[str, Partial]) -> jax.Array:
    """The log density with which the reverse move restores the discarded choices that it does not propose.

    The model redraws those that had ceased to exist. One that was overwritten cannot come back.
    """
    terms, gone = [], read_choices(discard)
    for address, entry in gone.items():
        shape = old.sites[address].logp.shape
        left = settle(both(entry.where, negate(covered(address, restores.get(address), shape))))
        if left is not False:
            stuck = weights.live_in(new, address, old)
            if stuck is True and address not in restores:
                raise ChoiceError(f"the move changes {address!r}, but the reverse move never proposes it")
            terms.append(keep(left, keep(negate(stuck), old.logp(address), -np.inf)))
    for address, entry in restores.items():  # and a choice that this move left alone must not be proposed
        extra = entry.where
        if address in gone:
            extra = both(covered(address, entry, old.sites[address].logp.shape), negate(gone[address].where))
        terms.append(weights.impossible_if(anywhere(extra)))
    return total(terms, terms)
