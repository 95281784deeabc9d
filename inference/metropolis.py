"""Metropolis-Hastings moves. Each returns the next trace and whether the proposal was accepted."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from ppl import weights
from ppl.arrays import Flag, anywhere, both, choose, keep, negate, settle, spread
from ppl.choices import (
    ChoiceError,
    Choices,
    Entries,
    Partial,
    Selection,
    covered,
    read_choices,
    read_selection,
    within,
)
from ppl.data import takes_data
from ppl.density import Distribution, support_of
from ppl.density.supports import elementwise
from ppl.errors import InputError
from ppl.generative import Args, GenerativeFunction, run_model
from ppl.inference.failures import nan_sites, noted
from ppl.inference.jacobian import log_jacobian
from ppl.inference.kernels import draw_proposal, with_shared, without_shared
from ppl.inference.unconstrained import Space, continuous_choices
from ppl.interpreter import Run
from ppl.jax_internals import traced
from ppl.keys import Key, derive, normal, uniform
from ppl.observations import latent_part, lost, released
from ppl.trace import Trace, total

Involution = Callable[[Trace, Trace], tuple[Choices, Choices]]


@takes_data
def accept(key: Key, old: Trace, new: Trace, log_ratio: Any) -> tuple[Trace, jax.Array]:
    """Move to `new` with probability min(1, exp(log_ratio)). `key` must differ from the proposal's.

    A trace in which data has been switched off is never accepted.
    """
    log_ratio = keep(negate(lost(old, new)), log_ratio, -np.inf)
    if not traced(log_ratio) and np.isnan(log_ratio) and np.isfinite(old.score):
        sites = [address for address, broken in nan_sites(new).items() if broken]
        raise InputError(
            "the acceptance ratio is NaN" + (f": check the parameters of {sites[0]!r}" if sites else "")
        )
    accepted, before = _accepts(key, log_ratio), old.replace(starts=new.starts)
    trace = with_shared(choose(accepted, without_shared(new), without_shared(before)), old)
    return noted(trace, "nan_ratios", log_ratio != log_ratio, lambda: nan_sites(new)), accepted


def propose_update(
    key: Key, model: GenerativeFunction, trace: Trace, choices: Choices
) -> tuple[Trace, Any, Any]:
    """`update`, which a move may not use to change the data."""
    return model.update(derive(key, "update"), trace.replace(moving=True), choices)


@jax.jit
def _accepts(key: Key, log_ratio: Any) -> jax.Array:
    return jnp.log(uniform(key)) < log_ratio


@takes_data
def mh(key: Key, model: GenerativeFunction, trace: Trace, selection: Selection) -> tuple[Trace, jax.Array]:
    """Propose to redraw the selected choices from the model."""
    new, weight = model.regenerate(derive(key, "propose"), trace, selection)
    return accept(derive(key, "accept"), trace, new, weight)


@takes_data
def proposal_mh(
    key: Key, model: GenerativeFunction, trace: Trace, proposal: GenerativeFunction, proposal_args: Args = ()
) -> tuple[Trace, jax.Array]:
    """Propose the choices of `proposal(trace, *proposal_args)`, which uses the model's addresses.

    Choices that come into being and are not proposed are drawn from the model.
    """
    # Where an address is partly observed, the proposal is held to the data, and answers only for the rest.
    data = {
        a: Partial(datum.value, datum.mask) for a, datum in trace.observed.items() if datum.mask is not None
    }

    def latent(proposed: Trace) -> Trace:
        sites = dict(proposed.sites)
        for address in data.keys() & sites.keys():
            site, free = sites[address], negate(trace.is_data(address))
            sites[address] = site._replace(
                logp=keep(free, site.logp), mask=spread(both(site.live, free), site.logp.shape)
            )
        return proposed.replace(sites=sites)

    forward = latent(draw_proposal(proposal, Run(derive(key, "propose"), data=data), (trace, *proposal_args)))
    new, weight, discard = propose_update(key, model, trace, forward.choices)
    # The reverse proposal is offered every old value, and takes those that it would have to propose.
    offer = Run(derive(key, "reverse"), old={a: site._replace(kind=None) for a, site in trace.sites.items()})
    reverse = latent(run_model(proposal, offer, (new, *proposal_args)))
    restores = read_choices(reverse.choices)
    log_ratio = _ratio(weight, forward.score, reverse.score + unproposed(trace, new, discard, restores))
    return accept(derive(key, "accept"), trace, new, log_ratio)


@takes_data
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
    forward = draw_proposal(proposal, Run(derive(key, "propose")), (trace, *proposal_args))
    changes, undo = involution(trace, forward)
    new, weight, discard = propose_update(key, model, trace, changes)
    rerun = Run(None, read_choices(undo))
    reverse = run_model(proposal, rerun, (new, *proposal_args))
    restores = read_choices(involution(new, reverse)[0])
    backward = weights.assess_weight(reverse, rerun.given) + unproposed(trace, new, discard, restores)
    if jacobian:
        backward += log_jacobian(involution, (trace, forward), (new, reverse), changes, restores)
    return accept(derive(key, "accept"), trace, new, _ratio(weight, forward.score, backward))


@takes_data
def random_walk_mh(
    key: Key, model: GenerativeFunction, trace: Trace, selection: Selection, scale: Any = 1.0
) -> tuple[Trace, jax.Array]:
    """Propose to add Gaussian noise to the selected choices. `scale` may be a mapping by address.

    Vectors and matrices with a constraint, such as simplexes, get a move of their own, in unconstrained space.
    """
    entries = latent_part(trace, read_selection(selection))
    trace, flags = released(trace, entries), continuous_choices(trace, entries)
    constrained = _constrained(model, trace, flags)
    accepted: Any = jnp.asarray(False)
    if constrained:
        space = Space(
            derive(key, "space"), model, trace, {address: flags[address] for address in constrained}
        )
        point = space.unravel(space.start)
        point = {a: u + _scale_of(a, scale) * normal(derive(key, a), u.shape) for a, u in point.items()}
        new, log_density = space.place(ravel_pytree(point)[0])
        trace, accepted = accept(
            derive(key, "constrained"), trace, new, log_density - space.place(space.start)[1]
        )
    if constrained and len(constrained) == len(flags):
        return trace, accepted
    new, also = symmetric_mh(
        key, model, trace, lambda key, trace: jitter(key, trace, entries, scale, constrained)
    )
    return new, accepted | also


def _constrained(model: GenerativeFunction, trace: Trace, flags: dict[str, Flag]) -> set[str]:
    """The addresses whose numbers are tied to each other."""
    vectors, found = {a for a in flags if trace[a].ndim > trace.sites[a].logp.ndim}, set()

    def note(address: str, distribution: Distribution, _: Flag) -> None:
        if address in vectors and getattr(elementwise(support_of(distribution)), "event_dim", 0) > 0:
            found.add(address)

    if vectors:
        run_model(model, Run(None, old=trace.sites, visitor=note), trace.args)
    return found


@takes_data
def symmetric_mh(
    key: Key, model: GenerativeFunction, trace: Trace, propose: Callable[[Key, Trace], Choices]
) -> tuple[Trace, jax.Array]:
    """Propose the choices `propose(key, trace)`, which must be just as likely to propose the way back."""
    forward = derive(key, "propose")
    new, weight, discard = propose_update(key, model, trace, propose(forward, trace))
    backward = unproposed(trace, new, discard, read_choices(propose(forward, new)))
    return accept(derive(key, "accept"), trace, new, _ratio(weight, 0.0, backward))


@takes_data
def surrogate_mh(
    key: Key, model: GenerativeFunction, trace: Trace, propose: Callable[[Key, Trace], tuple[Choices, Any]]
) -> tuple[Trace, jax.Array]:
    """Propose where a chain on a cheaper density has got to, and correct for the difference. The model runs once.

    `propose(key, trace)` returns the choices, and the cheaper log density there less that at the trace. Its chain must
    be reversible, as any number of repeats of one Metropolis move is, and must always propose the same addresses.
    """
    choices, surrogate_gain = propose(derive(key, "propose"), trace)
    new, weight, discard = propose_update(key, model, trace, choices)
    backward = unproposed(trace, new, discard, read_choices(choices))
    return accept(derive(key, "accept"), trace, new, _ratio(weight, surrogate_gain, backward))


def jitter(key: Key, trace: Trace, entries: Entries, scale: Any, apart_from: Any = ()) -> Entries:
    """The selected live choices, plus Gaussian noise."""
    moved = {}
    for address, where in continuous_choices(trace, entries).items():
        if address in apart_from:
            continue
        value, index = trace[address], ()
        if [prefix for prefix in entries if within(address, prefix)] == [address] and entries[address].index:
            index = entries[address].index  # keeping the index lets the update rerun one element only
            where = jnp.asarray(spread(where, trace.sites[address].logp.shape))[index]
            value = jnp.asarray(value)[index]
        noise = normal(derive(key, address), value.shape)
        moved[address] = Partial(value + _scale_of(address, scale) * noise, where, index)
    return moved


def _scale_of(address: str, scale: Any) -> Any:
    if isinstance(scale, Mapping) and address not in scale:
        raise ChoiceError(f"no scale is given for {address!r}")
    return scale[address] if isinstance(scale, Mapping) else scale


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
